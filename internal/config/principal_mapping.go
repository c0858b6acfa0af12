package config

import (
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Mapping is ssl.principal.mapping.rules.
type Mapping []mappingRule

type mappingRule struct {
	pattern               *regexp.Regexp
	replacement, caseFlag string
}

// Apply gives the user's name for a certificate's subject, or false if no rule matches.
func (m Mapping) Apply(subject string) (string, bool) {
	for _, rule := range m {
		match := rule.pattern.FindStringSubmatchIndex(subject)
		if match == nil {
			continue
		}
		name := string(rule.pattern.ExpandString(nil, rule.replacement, subject, match))
		switch rule.caseFlag {
		case "L":
			name = strings.ToLower(name)
		case "U":
			name = strings.ToUpper(name)
		}
		return name, name != ""
	}
	return "", false
}

var (
	nextRule = regexp.MustCompile(`^\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])+)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)`)
	// In Java's replacements a backslash escapes, and a group's number ends where its digits do.
	javaSpecial = regexp.MustCompile(`\\.|\$\d+`)
)

var mappingRules = kind[Mapping]{kmsg.ConfigTypeString, "a comma-separated list of DEFAULT and RULE:PATTERN/REPLACEMENT/, which may end in L or U; patterns are RE2",
	func(text string) (rules Mapping, normal string, ok bool) {
		for rest := text; rest != ""; {
			parts := nextRule.FindStringSubmatch(rest)
			if parts == nil {
				return nil, "", false
			}
			if rest = rest[len(parts[0]):]; parts[1] == "" {
				parts[1], parts[2] = "(?s).*", "$0"
			}
			// Compiled alone, an unbalanced pattern cannot pair up with the brackets around it.
			_, err := regexp.Compile(parts[1])
			pattern, wholeErr := regexp.Compile(`^(?:` + parts[1] + `)$`)
			if err != nil || wholeErr != nil {
				return nil, "", false
			}
			rules = append(rules, mappingRule{pattern, javaSpecial.ReplaceAllStringFunc(parts[2], goReplacement), parts[3]})
		}
		return rules, text, rules != nil
	}}

func goReplacement(special string) string {
	if special[0] == '$' {
		return "${" + special[1:] + "}"
	}
	return strings.ReplaceAll(special[1:], "$", "$$")
}
