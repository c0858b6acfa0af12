package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxUnknownKeys bounds the warnings about a file that is not a server.properties at all.
const maxUnknownKeys = 100

// checkKeys validates the value of each known key, and produces a notice, a warning or an error for
// each other key.
func (s *Settings) checkKeys() error {
	var errs []error
	ignored := map[relevance][]string{}
	unknownKeys := 0
	for depth, l := range s.layers {
		for _, key := range l.keys() {
			errs = append(errs, l.checkJAAS(key))
			if row, _ := findRow(key); row != nil {
				errs = append(errs, l.checkValue(row, key))
				continue
			}
			switch r := relevanceOf(key, l.values[key]); {
			case isProviderKey(key): // newProviders has checked it.
			case setsEndpointStores(key, l.values[key]): // resolveTokens reads it.
			case r == security:
				// The value may be a password, so it is not shown.
				errs = append(errs, fmt.Errorf("%s (%s) is a security setting that Ikada cannot honour; %s", quote(key), l.origin, securityAdvice(key)))
			case r != unknown:
				ignored[r] = append(ignored[r], key)
				s.ignore(key, l.sourceOf(key), ignoredReasons[r])
			case unknownKeys == maxUnknownKeys:
				return fmt.Errorf("more than %d unknown settings (%s)", maxUnknownKeys, l.origin)
			case depth == fromFile && !l.looksLikeSetting(key):
				unknownKeys++
				s.warnf("the line at %s is not a setting, and is ignored", l.sourceOf(key))
				s.ignore("", l.sourceOf(key), "the line is not a setting")
			default:
				unknownKeys++
				s.warnf("unknown setting %s (%s) is ignored; %s", quote(key), l.origin, brokerKeyAdvice(key))
				s.ignore(key, l.sourceOf(key), "unknown; "+brokerKeyAdvice(key))
			}
		}
	}
	if keys := ignored[meaningless]; keys != nil {
		s.notef("these Kafka settings have no meaning in Ikada and are ignored: %s", keyList(keys))
	}
	if keys := ignored[unsupported]; keys != nil {
		s.warnf("these Kafka settings have no effect, because Ikada lacks the feature: %s", keyList(keys))
	}
	return errors.Join(errs...)
}

var ignoredReasons = map[relevance]string{meaningless: "it has no meaning in Ikada", unsupported: "Ikada lacks the feature"}

func keyList(keys []string) string {
	slices.Sort(keys)
	return strings.Join(slices.Compact(keys), ", ")
}

func (l layer) checkValue(row *setting, key string) error {
	if !row.secret() && secretSetting.MatchString(l.values[key]) {
		return fmt.Errorf("invalid setting %s: its value has another setting in it, which is a secret; give each setting by itself", l.cite(key))
	}
	n := row.names[max(0, slices.IndexFunc(row.names, func(n name) bool { return n.key == key }))] // a listener's own key is none of them
	if _, _, ok := row.read(n, l.values[key]); ok {
		return nil
	}
	allowed := row.allowed
	if strings.Contains(l.values[key], "~") && strings.Contains(allowed, withoutQuotes) {
		allowed += ", and a ~ at its start must stand for a home directory that is known"
	}
	if n.unit > 0 {
		allowed += ", up to 2147483647"
	}
	if l.continued[key] { // The next line may be a secret.
		return fmt.Errorf("invalid setting %s (at %s, where a backslash joins the next line to it): it must be %s", key, l.sourceOf(key), allowed)
	}
	if err := storeAddressError(row, l.values[key]); err != nil {
		return fmt.Errorf("invalid setting %s: %w", l.cite(key), err)
	}
	return fmt.Errorf("invalid setting %s: it must be %s", l.cite(key), allowed)
}
