package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/version"
)

// Load reads and checks the settings. Its error names every key with a wrong value.
func Load(from Sources) (*Settings, error) {
	s := new(Settings)
	if err := s.load(from); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Settings) load(from Sources) (err error) {
	if s.layers, err = from.layers(); err != nil {
		return err
	}
	s.static, s.superseded, s.level = s.layers, map[*setting]*setting{}, version.MaxLevel
	if from.File != "" && len(s.layers[fromFile].values) == 0 {
		s.warnf("%s has no settings", from.File)
	}
	if err := s.dropRunOnSecrets(); err != nil {
		return err
	}
	s.ignoreRepeatedLines()
	s.skipUnrelatedVariables()
	if err := s.checkEmptyVariables(); err != nil {
		return err
	}
	if err := resolvePlaceholders(s.layers, from.Environment, isReadByBroker); err != nil {
		return err
	}
	if err := s.checkKeys(); err != nil {
		return err
	}
	s.followKafkaImages()
	s.dropContradictedImageDefaults()
	s.evaluate()
	return errors.Join(s.checkSynonyms(), s.checkAgreement(), s.resolveNode(), s.checkRemoteStore())
}

// isReadByBroker says whether a key's value matters, if only to decide that the start is refused.
func isReadByBroker(key string) bool {
	row, _ := findRow(key)
	return row != nil || key == zookeeperConnect || strings.HasSuffix(key, jaasKey)
}

func (s *Settings) notef(format string, args ...any) {
	s.notices = append(s.notices, Notice{Text: fmt.Sprintf(format, args...)})
}

func (s *Settings) warnf(format string, args ...any) {
	s.notices = append(s.notices, Notice{Warning: true, Text: fmt.Sprintf(format, args...)})
}

// maxUnknownKeys bounds the warnings about a file that is not a server.properties at all.
const maxUnknownKeys = 100

// checkKeys validates the value of each known key, and produces a notice, a warning or an error for
// each other key.
func (s *Settings) checkKeys() error {
	var errs []error
	idle := map[relevance][]string{}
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
				idle[r] = append(idle[r], key)
				s.ignore(key, l.sourceOf(key), idleReasons[r])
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
	if keys := idle[meaningless]; keys != nil {
		s.notef("these Kafka settings have no meaning in Ikada and are ignored: %s", keyList(keys))
	}
	if keys := idle[unbuilt]; keys != nil {
		s.warnf("these Kafka settings have no effect, because Ikada lacks the feature: %s", keyList(keys))
	}
	return errors.Join(errs...)
}

var idleReasons = map[relevance]string{meaningless: "it has no meaning in Ikada", unbuilt: "Ikada lacks the feature"}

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

// checkAgreement refuses values that are valid alone and contradict each other.
func (s *Settings) checkAgreement() error {
	var errs []error
	pairs := [][2]Key[time.Duration]{
		{BrokerHeartbeatInterval, BrokerSessionTimeout},
		{ReplicaFetchWaitMax, ReplicaLagTimeMax},
		{GroupMinSessionTimeout, GroupMaxSessionTimeout},
	}
	for _, keys := range memberships {
		pairs = append(pairs, [2]Key[time.Duration]{keys.heartbeatInterval, keys.sessionTimeout})
	}
	for _, row := range table {
		if row.least != nil && row.most != nil && s.crossedBound(row, s.values[row.least.index]) != nil {
			errs = append(errs, s.outOfOrder(row.least, row.most))
		}
	}
	for _, ordered := range pairs {
		if ordered[0].Get(s) > ordered[1].Get(s) {
			errs = append(errs, s.outOfOrder(ordered[0].setting, ordered[1].setting))
		}
	}
	if minCompactionLag.Get(s) > maxCompactionLag.Get(s) {
		errs = append(errs, s.outOfOrder(minCompactionLag.setting, maxCompactionLag.setting))
	}
	if !s.admitsClients() {
		errs = append(errs, fmt.Errorf("%s would keep every client out; give some address a limit above 0 in %s",
			s.cite(MaxConnectionsPerIP.setting), MaxConnectionsOverrides.key()))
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
