package config

import (
	"cmp"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Offloads reports whether the topic's old records leave the brokers.
func (t *Topic) Offloads() bool {
	return t.RemoteStorage && !t.RemoteCopyDisabled && !t.Compact && !t.Mirror
}

// Uploads reports whether the topic's records are copied to the store.
func (t *Topic) Uploads() bool { return t.Backup || t.Offloads() }

// LocalRetention returns how long, and how many, records stay on the brokers of a topic that Offloads. Below 0 there
// is no limit.
func (t *Topic) LocalRetention() (ms, bytes int64) {
	ms, bytes = t.LocalRetentionMs, t.LocalRetentionBytes
	if ms == sameAsRetention && t.Delete {
		ms = t.RetentionMs
	}
	if bytes == sameAsRetention && t.Delete {
		bytes = t.RetentionBytes
	}
	return ms, bytes
}

// CheckTiering refuses the settings of a tiered topic that contradict each other.
func (t *Topic) CheckTiering() error {
	if !t.RemoteStorage {
		return nil
	}
	if t.Compact {
		return kafkaerr.New(kerr.InvalidConfig, "a compacted topic cannot have %s=true, because compaction needs all of its records on the brokers; it is backed up without that", RemoteStorageKey)
	}
	return cmp.Or(checkLocalRetention("ms", t.LocalRetentionMs, t.RetentionMs), checkLocalRetention("bytes", t.LocalRetentionBytes, t.RetentionBytes))
}

func checkLocalRetention(unit string, local, whole int64) error {
	limit := local
	if local == -1 {
		limit = math.MaxInt64
	}
	if whole >= 0 && limit > whole {
		return kafkaerr.New(kerr.InvalidConfig, "local.retention.%s=%d keeps more than retention.%[1]s=%[3]d, which covers the brokers and the store together", unit, local, whole)
	}
	return nil
}
