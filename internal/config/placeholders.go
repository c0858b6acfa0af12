package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	// providerPlaceholder is ${PROVIDER:REFERENCE}, as in Kafka.
	providerPlaceholder = regexp.MustCompile(`\$\{([^{}:]*):([^{}]*)\}`)
	// otherPlaceholder is what a shell, Kubernetes or a template should have replaced: ${NAME}, an
	// unfinished ${env:, $(NAME), {{ name }}, and $NAME or %NAME% as a whole value or part of a path or address.
	otherPlaceholder = regexp.MustCompile(`\$\{[^}]*\}|\$\{\w+:|\$\(\w+\)|\{\{.*\}\}|(^|[/,:"])(\$[A-Z][A-Z0-9_]+|%[A-Z][A-Z0-9_]+%)($|[/,:"])`)
)

const placeholderForms = "${env:NAME}, ${file:PATH:KEY} or ${directory:PATH:FILE}"

// resolvePlaceholders replaces the placeholders in the values of the keys that are used. A
// placeholder that stayed would become a password or a directory's name, so any other is refused.
func resolvePlaceholders(layers []layer, environment []string, used func(key string) bool) error {
	providers, err := newProviders(layers, environment)
	if err != nil {
		return err
	}
	var errs []error
	overridden := map[string]bool{}
	for _, l := range layers {
		for _, key := range l.keys() {
			if !used(key) {
				continue
			}
			value, err := resolveValue(key, l.values[key], providers)
			switch {
			case err == nil:
				l.set(key, value)
			case overridden[key]: // The value is not needed, so neither is the variable or the file that it names.
				delete(l.values, key)
			default:
				errs = append(errs, fmt.Errorf("invalid setting %s: %w", l.cite(key), err))
			}
			overridden[key] = true
		}
	}
	return errors.Join(errs...)
}

// resolveValue does not look for placeholders in what a provider returns, so a password may hold any text.
// Its errors quote only what follows a provider's name, since the rest may be a password.
func resolveValue(key, value string, providers map[string]provider) (string, error) {
	// In a mapping rule, ${name} and $NAME refer to a group of the pattern.
	if row, _ := findRow(key); row != principalMapping.setting && otherPlaceholder.MatchString(providerPlaceholder.ReplaceAllString(value, "x")) {
		return "", errors.New("it has a placeholder that Ikada does not resolve; write the value itself, or " + placeholderForms)
	}
	var errs []error
	resolved := providerPlaceholder.ReplaceAllStringFunc(value, func(placeholder string) string {
		parts := providerPlaceholder.FindStringSubmatch(placeholder)
		lookUp, found := providers[normalKey(parts[1])]
		if !found {
			errs = append(errs, fmt.Errorf("its placeholder names no provider in %s; without that setting, write %s", providersKey, placeholderForms))
			return ""
		}
		text, err := lookUp(parts[2])
		if err == nil && (!utf8.ValidString(text) || strings.ContainsRune(text, utf8.RuneError)) {
			err = errors.New("what its placeholder names is not UTF-8")
		}
		if text = strings.TrimSpace(text); err == nil && text == "" {
			err = fmt.Errorf("its placeholder %s resolves to empty text; give that a value, or remove the placeholder", quote(placeholder))
		}
		errs = append(errs, err)
		return text
	})
	return resolved, errors.Join(errs...)
}
