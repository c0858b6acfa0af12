package config

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	minSegmentBytes = 1024
	noLimit         = "9223372036854775807"
	noRateLimit     = "1.7976931348623157E308"
	minuteMs        = int64(time.Minute / time.Millisecond)
	hourMs          = int64(time.Hour / time.Millisecond)
)

// DeadLetterQueueKey is the name of the setting behind Topic.DeadLetterQueue.
const DeadLetterQueueKey = "errors.deadletterqueue.group.enable"

// perTopic adds a setting that topics override under topicName, with a broker-level default under key
// unless that is empty.
func perTopic[T any](topicName, key string, k kind[T], fallback string, assign func(*Topic, T), doc string, synonyms ...name) Key[T] {
	row := &setting{
		section: sectionTopic, topicName: topicName, fallback: fallback, doc: doc, assign: func(t *Topic, value any) { assign(t, value.(T)) },
	}
	if key != "" {
		row.names = append([]name{{key: key}}, synonyms...)
	}
	return register(row, k)
}

// ignoredForTopics adds a Kafka topic setting that changes nothing a client can see.
func ignoredForTopics[T any](topicName string, k kind[T], fallback, cause string) Key[T] {
	return register(&setting{section: sectionTopicIgnored, topicName: topicName, fallback: fallback, doc: cause}, k)
}

var (
	_ = perTopic("cleanup.policy", "log.cleanup.policy", listOf(oneOf("delete", "compact")), "delete",
		func(t *Topic, v []string) {
			t.Delete, t.Compact = slices.Contains(v, "delete"), slices.Contains(v, "compact")
		},
		"Whether old segments are deleted, compacted to the last record of each key, or both. If it is empty, records are kept for ever.").
		addedValues(func(v []string) bool { return len(v) == 0 })
	_ = perTopic("retention.ms", "log.retention.ms", long(-1), "604800000",
		func(t *Topic, v int64) { t.RetentionMs = v },
		"How long records are kept under the delete policy. With -1 there is no limit.",
		name{"log.retention.minutes", minuteMs}, name{"log.retention.hours", hourMs})
	_ = perTopic("retention.bytes", "log.retention.bytes", long(math.MinInt64).where("a whole number", func(int64) bool { return true }), "-1",
		func(t *Topic, v int64) { t.RetentionBytes = v },
		"How large a partition may grow under the delete policy. Below 0 there is no limit.").addedValues(func(v int64) bool { return v < -1 })
	_ = perTopic("segment.bytes", "log.segment.bytes", size(minSegmentBytes), "1073741824",
		func(t *Topic, v int64) { t.SegmentBytes = v },
		"The size at which a new segment is started.")
	_ = perTopic("segment.ms", "log.roll.ms", long(1), "604800000",
		func(t *Topic, v int64) { t.SegmentMs = v },
		"The age at which a new segment is started.", name{"log.roll.hours", hourMs})
	_ = perTopic("segment.jitter.ms", "log.roll.jitter.ms", long(0), "0",
		func(t *Topic, v int64) { t.SegmentJitterMs = v },
		"The maximum random amount that is subtracted from segment.ms, so that partitions do not all roll at once.", name{"log.roll.jitter.hours", hourMs})
	_ = perTopic("index.interval.bytes", "log.index.interval.bytes", size(0), "4096",
		func(t *Topic, v int64) { t.IndexIntervalBytes = v },
		"The bytes of log between two index entries.")
	_ = perTopic("delete.retention.ms", "log.cleaner.delete.retention.ms", long(0), "86400000",
		func(t *Topic, v int64) { t.DeleteRetentionMs = v },
		"How long compaction keeps a tombstone.")
	_ = perTopic("min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio",
		number.where("a number from 0 to 1", func(n float64) bool { return n >= 0 && n <= 1 }), "0.5",
		func(t *Topic, v float64) { t.MinDirtyRatio = v },
		"The share of a log that must be new before it is compacted.")
	minCompactionLag = perTopic("min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms", long(0), "0",
		func(t *Topic, v int64) { t.MinCompactionLagMs = v },
		"How long a record is safe from compaction.")
	maxCompactionLag = perTopic("max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms", long(1), noLimit,
		func(t *Topic, v int64) { t.MaxCompactionLagMs = v },
		"How long a record may wait for compaction, whatever the dirty ratio.")
	flushMessages = perTopic("flush.messages", "log.flush.interval.messages", long(1), "1",
		func(t *Topic, v int64) { t.FlushMessages = v },
		"How many records may be appended before the log is synced to disk. With 1, nothing is acknowledged or shown to a consumer until it is on disk. Below cluster level 3 the default is no limit.")
	_ = perTopic("flush.ms", "log.flush.interval.ms", long(0), noLimit,
		func(t *Topic, v int64) { t.FlushMs = v },
		"How long a record may wait before the log is synced to disk. It matters only if flush.messages is above 1.")
	minInsyncReplicas = perTopic("min.insync.replicas", "min.insync.replicas", integer(1), "2",
		func(t *Topic, v int32) { t.MinInsyncReplicas = v },
		"The fewest in-sync replicas with which a partition takes acks=all writes. If it is unset, it is 2 with three or more replicas and 1 with fewer.")
	uncleanLeaderElection = perTopic("unclean.leader.election.enable", "unclean.leader.election.enable", boolean, "false",
		func(t *Topic, v bool) { t.UncleanLeaderElection = v },
		"Whether a replica that may lack acknowledged records is elected when no other is left.")
	_ = perTopic("max.message.bytes", "message.max.bytes", integer(0), "1048588",
		func(t *Topic, v int32) { t.MaxMessageBytes = v },
		"The largest record batch that is accepted, after compression.")
	_ = perTopic("max.decompressed.message.bytes", "max.decompressed.message.bytes", whole[int32](kmsg.ConfigTypeInt, 1, math.MaxInt32-8), "2147483639",
		func(t *Topic, v int32) { t.MaxDecompressedMessageBytes = v },
		"The largest record that is accepted in a compressed batch, after decompression. Whatever it is, a whole batch may decompress to at most 128 MiB.").added()
	_ = perTopic("compression.type", "compression.type", oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"), "producer",
		func(t *Topic, v string) { t.Compression = v },
		"The codec in which batches are stored. With producer they stay as they were sent.")
	_ = perTopic("message.timestamp.type", "log.message.timestamp.type", oneOf("CreateTime", "LogAppendTime"), "CreateTime",
		func(t *Topic, v string) { t.LogAppendTime = v == "LogAppendTime" },
		"Whether a record carries the producer's time or the broker's.")
	_ = perTopic("message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms", long(0), noLimit,
		func(t *Topic, v int64) { t.TimestampBeforeMaxMs = v },
		"How far a producer's timestamp may lie behind the broker's clock.")
	_ = perTopic("message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms", long(0), "3600000",
		func(t *Topic, v int64) { t.TimestampAfterMaxMs = v },
		"How far a producer's timestamp may lie ahead of the broker's clock.")
	_ = perTopic(DeadLetterQueueKey, "", boolean, "false",
		func(t *Topic, v bool) { t.DeadLetterQueue = v },
		"Whether share groups may use the topic as their dead-letter topic.").added()
)

// The levels apply where the broker compresses, which is when a batch arrives in another codec than compression.type.
var (
	_ = perTopic("compression.gzip.level", "compression.gzip.level",
		integer(-1).where("-1, or a whole number from 1 to 9", func(n int32) bool { return n != 0 && n <= 9 }), "-1",
		func(t *Topic, v int32) { t.gzipLevel = v },
		"The level at which the broker compresses if compression.type is gzip. -1 is the codec's default.").addedUnless(-1).addedForBrokers()
	_ = perTopic("compression.lz4.level", "compression.lz4.level", whole[int32](kmsg.ConfigTypeInt, 1, 17), "9",
		func(t *Topic, v int32) { t.lz4Level = v },
		"The same for lz4. As in Kafka, 9 picks the fast compressor, and any other level the thorough one.").addedUnless(9).addedForBrokers()
	_ = perTopic("compression.zstd.level", "compression.zstd.level", whole[int32](kmsg.ConfigTypeInt, -131072, 22), "3",
		func(t *Topic, v int32) { t.zstdLevel = v },
		"The same for zstd, which has four steps here: up to 2, 3 to 5, 6 to 9, and 10 or more.").addedUnless(3).addedForBrokers()
)

// internalSegmentBytes is a setting that Kafka has for its own tests, and describes only if it is set.
var internalSegmentBytes = register(&setting{
	section: sectionTopic, topicName: "internal.segment.bytes", doc: "Takes the place of segment.bytes. A value below 1024 counts as that.",
}, size(math.MinInt32)).added()

const copiedInTime = "Every record is copied within cluster.remote.interval.ms"

var (
	_ = ignoredForTopics("remote.copy.lag.ms", long(-1), "0", copiedInTime).added()
	_ = ignoredForTopics("remote.copy.lag.bytes", long(-1), "-1", copiedInTime).added()
	_ = ignoredForTopics("segment.index.bytes", size(4), "10485760", "Index files grow as needed")
	_ = ignoredForTopics("preallocate", boolean, "false", "Ikada decides by itself when to reserve disk space")
	_ = ignoredForTopics("file.delete.delay.ms", long(0), "60000", "A deleted segment stays readable for as long as a fetch uses it")
)
