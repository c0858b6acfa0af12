package config

import "github.com/ikada-io/ikada/internal/version"

// AtLevel returns the settings with the defaults of a cluster level. Load gives those of the highest.
func (s *Settings) AtLevel(level int32) *Settings {
	unsynced := level < version.LevelSyncByDefault
	if unsynced == s.unsyncedByDefault {
		return s
	}
	next := *s
	next.unsyncedByDefault = unsynced
	next.evaluate()
	return &next
}

// defaultOf is the value of a setting that no source gives.
func (s *Settings) defaultOf(row *setting) string {
	if s.unsyncedByDefault && row == flushMessages.setting {
		return noLimit
	}
	return row.fallback
}
