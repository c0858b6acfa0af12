package config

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
