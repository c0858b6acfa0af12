package launch

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/jaas"
)

const (
	plainUsersKey = "plain.sasl.jaas.config"
	serverSection = "KafkaServer"
)

var (
	loginFileOption = regexp.MustCompile(`-Djava\.security\.auth\.login\.config==?["']?(?:file:)?([^\s"']+)`)
	// loginToken matches a comment, a quoted value, a word or a mark. A comment may begin right after a word.
	loginToken = regexp.MustCompile(`//[^\n]*|/\*(?s:.*?)\*/|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'|(?:[^\s{};="'/]|/[^\s{};="'/*])+|\S`)
)

// readLoginFile takes the PLAIN users from the JAAS file that KAFKA_OPTS names. As in Kafka, a listener's JAAS setting
// comes first, then the section LISTENER.KafkaServer, and then KafkaServer.
func (n *node) readLoginFile() error {
	var path string
	for _, entry := range n.sources.Environment {
		if options, found := strings.CutPrefix(entry, "KAFKA_OPTS="); found {
			for _, match := range loginFileOption.FindAllStringSubmatch(options, -1) {
				path = match[1]
			}
		}
	}
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("cannot read the JAAS file that KAFKA_OPTS names: %w", err)
	}
	modules, err := plainModules(string(text))
	if err != nil {
		return fmt.Errorf("invalid JAAS file %s: %w", path, err)
	}
	for section, module := range modules {
		key := plainUsersKey
		if listener, found := strings.CutSuffix(section, "."+serverSection); found && n.hasListener(listener) {
			key = "listener.name." + strings.ToLower(listener) + "." + key
		} else if section != serverSection {
			continue
		}
		// A variable spells each _ of a listener's name as a dot.
		if n.given[key] == "" && n.given[strings.ReplaceAll(key, "_", ".")] == "" {
			n.set(key, module)
		}
	}
	return nil
}

func (n *node) hasListener(name string) bool {
	return slices.ContainsFunc(append(n.list("listeners"), n.list("advertised.listeners")...), func(listener string) bool {
		return strings.HasPrefix(strings.ToUpper(listener), strings.ToUpper(name)+"://")
	})
}

// plainModules returns the PlainLoginModule entry of each section, on one line. A section without one gets an entry
// without users, which still hides those of KafkaServer. The errors quote nothing, because any text may be a password.
func plainModules(text string) (map[string]string, error) {
	tokens := slices.DeleteFunc(loginToken.FindAllString(strings.TrimPrefix(text, "\uFEFF"), -1), func(token string) bool {
		return strings.HasPrefix(token, "//") || strings.HasPrefix(token, "/*")
	})
	modules := map[string]string{}
	for number := 1; number == 1 || len(tokens) > 0; number++ {
		end := slices.Index(tokens, "}")
		if end < 2 || tokens[1] != "{" || end > 2 && tokens[end-1] != ";" || end+1 == len(tokens) || tokens[end+1] != ";" {
			return nil, fmt.Errorf("its section number %d must have the form NAME { MODULE required OPTIONS; }; with both semicolons", number)
		}
		modules[tokens[0]] = jaas.PlainLoginModule + " required;"
		for entries := tokens[2:end]; len(entries) > 0; {
			length := slices.Index(entries, ";")
			if entries[0] == jaas.PlainLoginModule {
				modules[tokens[0]] = strings.Join(entries[:length], " ") + ";"
			}
			entries = entries[length+1:]
		}
		tokens = tokens[end+2:]
	}
	return modules, nil
}
