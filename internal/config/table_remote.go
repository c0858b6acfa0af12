package config

import (
	"cmp"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// The settings of backups and tiering.
var (
	RemoteInterval = define(sectionRemote, "cluster.remote.interval.ms", longMillis(100), "300000",
		"How old a record, a group's offset or a change of metadata may get before it is in the store.")
	RemoteDeletedRetention = define(sectionRemote, "cluster.remote.deleted.retention.ms", longMillis(0), "604800000",
		"How long a deleted topic can be restored.")
	RemoteCacheBytes = define(sectionRemote, "cluster.remote.cache.bytes", long(16<<20), "268435456",
		"The memory in which a broker keeps what it has read from the store.")
	RemoteCopyRate = define(sectionRemote, "remote.log.manager.copy.max.bytes.per.second", long(1), noLimit,
		"The bytes per second that a broker uploads.")
	RemoteFetchRate = define(sectionRemote, "remote.log.manager.fetch.max.bytes.per.second", long(1), noLimit,
		"The bytes per second that a broker downloads.")
)

// These are the names of the topic settings that the controller and a restore look for.
const (
	RemoteStorageKey = "remote.storage.enable"
	BackupKey        = "remote.backup.enable"
)

// sameAsRetention, as a local retention, stands for the topic's whole retention.
const sameAsRetention = -2

var (
	_ = perTopic(BackupKey, "cluster.remote.backup.enable", boolean, "true",
		func(t *Topic, v bool) { t.Backup = v },
		"Whether the topic's records are backed up, if cluster.remote.url names a store. A tiered topic's are there in any case.").unknownToKafka()
	_ = perTopic(RemoteStorageKey, "", boolean, "false",
		func(t *Topic, v bool) { t.RemoteStorage = v },
		"Whether old records leave the brokers, and are read from the store.").addedUnless(false)
	_ = perTopic("local.retention.ms", "log.local.retention.ms", long(sameAsRetention), "-2",
		func(t *Topic, v int64) { t.LocalRetentionMs = v },
		"How long a tiered topic's records stay on the brokers. With -2 it is retention.ms.").addedUnless(sameAsRetention).addedForBrokers()
	_ = perTopic("local.retention.bytes", "log.local.retention.bytes", long(sameAsRetention), "-2",
		func(t *Topic, v int64) { t.LocalRetentionBytes = v },
		"How much of a tiered partition stays on the brokers. With -2 it is retention.bytes.").addedUnless(sameAsRetention).addedForBrokers()
	_ = perTopic("remote.log.copy.disable", "", boolean, "false",
		func(t *Topic, v bool) { t.RemoteCopyDisabled = v },
		"Whether a tiered topic keeps its newer records on the brokers. Those that have left are still read from the store.").addedUnless(false)
	_ = perTopic("remote.log.delete.on.disable", "", boolean, "false",
		func(t *Topic, v bool) { t.RemoteDeleteOnDisable = v },
		"Whether remote.storage.enable may be turned off, which deletes the records that are only in the store.").addedUnless(false)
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
