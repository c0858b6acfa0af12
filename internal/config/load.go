package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Load reads and checks the settings. Its error names every key with a wrong value.
func Load(from Sources) (*Settings, error) {
	layers, err := from.layers()
	if err != nil {
		return nil, err
	}
	s := &Settings{layers: layers, static: layers}
	if from.File != "" && len(layers[len(layers)-1].values) == 0 {
		s.warnf("%s has no settings", from.File)
	}
	if err := s.checkKeys(); err != nil {
		return nil, err
	}
	s.evaluate()
	if err := errors.Join(s.checkAgreement(), s.resolveNode()); err != nil {
		return nil, err
	}
	if err := s.resolveSecurity(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Settings) notef(format string, args ...any) {
	s.notices = append(s.notices, Notice{Text: fmt.Sprintf(format, args...)})
}

func (s *Settings) warnf(format string, args ...any) {
	s.notices = append(s.notices, Notice{Warning: true, Text: fmt.Sprintf(format, args...)})
}

// maxUnknownKeys bounds the warnings about a file that is not a server.properties at all.
const maxUnknownKeys = 100

var pemLine = regexp.MustCompile(`^[[:alnum:]+/]{60,76}$`)

// checkKeys gives every key its due: a check of its value, a notice, a warning or a refusal.
func (s *Settings) checkKeys() error {
	var errs []error
	idle := map[relevance][]string{}
	unknownKeys := 0
	for _, l := range s.layers {
		keys := slices.Sorted(maps.Keys(l.values))
		if slices.ContainsFunc(keys, pemLine.MatchString) { // which may be part of a private key, and so is not shown
			return fmt.Errorf("a line (%s) looks like PEM text, not a setting; end each line of a value but the last with \\n\\, or name a file", l.origin)
		}
		for _, key := range keys {
			if row, _ := findRow(key); row != nil {
				errs = append(errs, l.checkValue(row, key))
				continue
			}
			switch r := relevanceOf(key, l.values[key]); r {
			case security:
				// The value may be a password, so it is not shown.
				errs = append(errs, fmt.Errorf("%s (%s) is a security setting that Ikada cannot honour; %s", quote(key), l.origin, securityAdvice(key)))
			case unknown:
				if unknownKeys++; unknownKeys > maxUnknownKeys {
					return fmt.Errorf("more than %d unknown settings, such as %s (%s)", maxUnknownKeys, quote(key), l.origin)
				}
				s.warnf("unknown setting %s (%s) is ignored; %s", quote(key), l.origin, brokerKeyAdvice(key))
			default:
				idle[r] = append(idle[r], key)
			}
		}
	}
	if keys := idle[meaningless]; keys != nil {
		s.notef("these Kafka settings have no meaning in Ikada and are ignored: %s", keyList(keys))
	}
	if keys := idle[unbuilt]; keys != nil {
		s.warnf("these Kafka settings have no effect, because Ikada lacks the feature: %s", keyList(keys))
	}
	return errors.Join(errs...)
}

func keyList(keys []string) string {
	slices.Sort(keys)
	return strings.Join(slices.Compact(keys), ", ")
}

func (l layer) checkValue(row *setting, key string) error {
	n := row.names[max(0, slices.IndexFunc(row.names, func(n name) bool { return n.key == key }))] // a listener's own key is none of them
	if _, _, ok := row.read(n, l.values[key]); ok {
		return nil
	}
	allowed := row.allowed
	if n.unit > 0 {
		allowed += ", up to 2147483647"
	}
	return fmt.Errorf("invalid setting %s: it must be %s", l.cite(key), allowed)
}

// checkAgreement refuses values that are valid alone and contradict each other.
func (s *Settings) checkAgreement() error {
	var errs []error
	for _, ordered := range [][2]Key[time.Duration]{
		{BrokerHeartbeatInterval, BrokerSessionTimeout},
		{ConsumerGroupHeartbeatInterval, ConsumerGroupSessionTimeout},
		{ReplicaFetchWaitMax, ReplicaLagTimeMax},
		{GroupMinSessionTimeout, GroupMaxSessionTimeout},
	} {
		if ordered[0].Get(s) > ordered[1].Get(s) {
			errs = append(errs, s.outOfOrder(ordered[0].setting, ordered[1].setting))
		}
	}
	if minCompactionLag.Get(s) > maxCompactionLag.Get(s) {
		errs = append(errs, s.outOfOrder(minCompactionLag.setting, maxCompactionLag.setting))
	}
	strongest, _ := s.given(brokerID.setting)
	for o := range s.occurrences(brokerID.setting) {
		if l := s.layers[o.depth]; o.depth == strongest.depth && o.value != strongest.value {
			errs = append(errs, fmt.Errorf("%s and %s must be equal", l.cite(strongest.name.key), l.cite(o.name.key)))
		}
	}
	return errors.Join(errs...)
}

func (s *Settings) outOfOrder(smaller, larger *setting) error {
	return fmt.Errorf("%s must not be above %s", s.cite(smaller), s.cite(larger))
}
