package config

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
)

// AtLevel returns the settings with the defaults of a cluster level. Load gives those of the highest.
func (s *Settings) AtLevel(level int32) *Settings {
	if level == s.level {
		return s
	}
	next := *s
	next.level = level
	next.evaluate()
	return &next
}

// defaultOf is the value of a setting that no source gives.
func (s *Settings) defaultOf(row *setting) string {
	if s.level < version.LevelSyncByDefault && row == flushMessages.setting {
		return noLimit
	}
	return row.fallback
}

// added marks a setting that can be overridden only from version.LevelAddedSettings on.
func (k Key[T]) added() Key[T] { return k.addedValues(func(T) bool { return true }) }

// addedValues is added for some of a setting's values.
func (k Key[T]) addedValues(isAdded func(T) bool) Key[T] {
	k.isAdded = func(value any) bool { return isAdded(value.(T)) }
	return k
}

// addedUnless is added for all values but the one that earlier binaries accept too.
func (k Key[T]) addedUnless(earlier T) Key[T] {
	return k.addedValues(func(value T) bool { return any(value) != any(earlier) })
}

// addedForBrokers marks a setting that earlier binaries know only as a topic's.
func (k Key[T]) addedForBrokers() Key[T] {
	k.brokerKeyIsAdded = true
	return k
}

// existsAt reports whether every binary that supports a cluster level understands text as an override.
func (row *setting) existsAt(level int32, scope Scope, text string) bool {
	switch {
	case level >= version.LevelAddedSettings:
		return true
	case scope == OfGroup, scope == OfBroker && row.brokerKeyIsAdded:
		return false
	case row.isAdded == nil:
		return true
	}
	value, _, ok := row.parse(text)
	return !ok || !row.isAdded(value)
}

// CheckLevel refuses the overrides, already in their normal spelling, that a cluster's level does not allow yet.
// A broker on an earlier binary would ignore them, and might then delete records that a topic is meant to keep.
func CheckLevel(scope Scope, overrides map[string]string, level int32) error {
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		if !scope.rows()[key].existsAt(level, scope, overrides[key]) {
			return kafkaerr.New(kerr.InvalidConfig, "%s=%s needs cluster level %d, and the cluster is at level %d; run 'ikada cluster upgrade finalize'",
				key, quote(overrides[key]), version.LevelAddedSettings, level)
		}
	}
	return nil
}
