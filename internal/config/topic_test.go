package config

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/version"
)

func entryNamed(entries []Entry, name string) Entry {
	return entries[slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })]
}

func TestTopicDefaults(t *testing.T) {
	assert.Equal(t, Topic{
		SegmentBytes: 1 << 30, SegmentMs: 168 * hourMs, IndexIntervalBytes: 4096, RetentionMs: 168 * hourMs, RetentionBytes: -1,
		DeleteRetentionMs: 24 * hourMs, MaxCompactionLagMs: math.MaxInt64, FlushMessages: 1, FlushMs: math.MaxInt64,
		Delete: true, MinDirtyRatio: 0.5, MaxMessageBytes: 1048588, Compression: "producer",
		TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: hourMs,
		MaxDecompressedMessageBytes: math.MaxInt32 - 8, gzipLevel: -1, lz4Level: 9, zstdLevel: 3,
		LocalRetentionMs: -2, LocalRetentionBytes: -2, Backup: true,
	}, mustLoad(t, Sources{}).Topic(nil))
}

func TestEveryOverrideReachesItsField(t *testing.T) {
	overrides, err := CheckTopic(map[string]string{
		"segment.bytes": "2048", "segment.ms": "2", "segment.jitter.ms": "3", "index.interval.bytes": "4", "retention.ms": "5",
		"retention.bytes": "6", "delete.retention.ms": "7", "min.compaction.lag.ms": "8", "max.compaction.lag.ms": "9",
		"flush.messages": "10", "flush.ms": " +011 ", "cleanup.policy": "Compact, compact", "min.cleanable.dirty.ratio": "0.250",
		"min.insync.replicas": "12", "max.message.bytes": "13", "compression.type": "ZSTD", "message.timestamp.type": "logappendtime",
		"message.timestamp.before.max.ms": "14", "message.timestamp.after.max.ms": "15", "unclean.leader.election.enable": "TRUE",
		"remote.storage.enable": "False", "preallocate": "true", DeadLetterQueueKey: "true", "max.decompressed.message.bytes": "16",
		"compression.gzip.level": "1", "compression.lz4.level": "17", "compression.zstd.level": "-18", "local.retention.ms": "19",
		"local.retention.bytes": "20", "remote.log.copy.disable": "true", "remote.log.delete.on.disable": "true", BackupKey: "false",
	})
	require.NoError(t, err)
	assert.Subset(t, overrides, map[string]string{"flush.ms": "11", "cleanup.policy": "compact", "message.timestamp.type": "LogAppendTime"})
	s := mustLoad(t, Sources{})
	topic := s.Topic(overrides)
	assert.Equal(t, Topic{2048, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, false, true, 0.25, 12, 13, "zstd", true, 14, 15, true, true, false, true, true, 19, 20, false, false, false, 16, 1, 17, -18}, topic)
	assert.Equal(t, -18, topic.CompressionLevel())
	topic = s.Topic(overridesIn("segment.bytes=2048 internal.segment.bytes=4096 cleanup.policy="))
	assert.Equal(t, []any{int64(4096), false, false}, []any{topic.SegmentBytes, topic.Delete, topic.Compact})
}

func TestNumbersAreSpelledAsInJava(t *testing.T) {
	for text, want := range map[string]string{"1": "1.0", "0": "0.0", ".250f": "0.25", "0.001": "0.001", "0.0001": "1.0E-4", "12345678": "1.2345678E7", noRateLimit: noRateLimit} {
		_, normal, ok := number.parse(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, normal)
	}
}

func TestRefusedOverrides(t *testing.T) {
	for want, overrides := range map[string]map[string]string{
		`unknown topic setting "retension.ms"; the nearest known one is retention.ms`: {"retension.ms": "1"},
		`a topic overrides it with retention.ms`:                                      {"log.retention.hours": "1"},
		`retention.ms="7d": it must be a whole number, -1 or more`:                    {"retention.ms": "7d"},
		`each item delete or compact`:                                                 {"cleanup.policy": "shred"},
		`use message.timestamp.before.max.ms`:                                         {"message.timestamp.difference.max.ms": "1"},
		`min.compaction.lag.ms=2 must not be above max.compaction.lag.ms=1`:           {"min.compaction.lag.ms": "2", "max.compaction.lag.ms": "1"},
		`xxx"...; no known one`:                                                       {strings.Repeat("x", 1<<20): "1"},
	} {
		_, err := CheckTopic(overrides)
		assert.ErrorIs(t, err, kerr.InvalidConfig)
		assert.ErrorContains(t, err, want)
	}
}

// Tools copy a topic by creating one with everything that was described.
func TestDescribedTopicCanBeCreated(t *testing.T) {
	for level := version.MinLevel; level <= version.MaxLevel; level++ {
		described := map[string]string{}
		for _, entry := range mustLoad(t, Sources{}).AtLevel(level).DescribeTopic(nil) {
			assert.Equal(t, kmsg.ConfigSourceDefaultConfig, entry.Source)
			assert.NotZero(t, entry.Type)
			described[entry.Name] = entry.Value
		}
		normalised, err := CheckTopic(described)
		require.NoError(t, err)
		assert.Equal(t, described, normalised)
		assert.Contains(t, described, "compression.zstd.level")
		assert.NoError(t, CheckLevel(OfTopic, normalised, level))
	}
}

func TestWhatABrokersFileSetsIsDescribedAtEveryLevel(t *testing.T) {
	s := loadLines(t, "compression.zstd.level=6 max.decompressed.message.bytes=1000 log.retention.bytes=-2").AtLevel(version.MinLevel)
	described := map[string]string{}
	for _, entry := range s.DescribeTopic(nil) {
		described[entry.Name] = entry.Value
	}
	assert.Subset(t, described, overridesIn("compression.zstd.level=6 max.decompressed.message.bytes=1000 retention.bytes=-2"))
	assert.NotContains(t, described, DeadLetterQueueKey)
}

func TestABrokerKeepsItsFilesAddressesIfTheDynamicOnesAdmitNoClient(t *testing.T) {
	const list = "max.connections.per.ip.overrides"
	s := loadLines(t, "max.connections.per.ip=0 "+list+"=10.0.0.1:5")
	for dynamic, want := range map[string]string{"": "10.0.0.1:5", "10.0.0.2:0": "10.0.0.1:5", "10.0.0.2:1": "10.0.0.2:1"} {
		assert.Equal(t, want, entryNamed(s.WithDynamic(map[string]string{list: dynamic}, nil).DescribeBroker(), list).Value)
	}
	_, err := Load(Sources{Overrides: overridesIn("max.connections.per.ip=0")})
	assert.ErrorContains(t, err, "would keep every client out")
}

func TestLayers(t *testing.T) {
	static := loadLines(t, "log.retention.hours=1")
	s := static.WithDynamic(map[string]string{"log.retention.ms": "30", "num.partitions": "9"}, map[string]string{"log.retention.ms": "20"})
	assert.EqualValues(t, 20, s.Topic(nil).RetentionMs)
	assert.EqualValues(t, 1, NumPartitions.Get(s), "this one is not dynamic")
	assert.EqualValues(t, hourMs, static.Topic(nil).RetentionMs)
	assert.EqualValues(t, hourMs, s.WithDynamic(nil, nil).Topic(nil).RetentionMs)

	entry := entryNamed(s.DescribeTopic(map[string]string{"retention.ms": "10"}), "retention.ms")
	assert.Equal(t, "10", entry.Value)
	assert.Equal(t, kmsg.ConfigSourceDynamicTopicConfig, entry.Source)
	assert.Equal(t, []Synonym{
		{"retention.ms", "10", kmsg.ConfigSourceDynamicTopicConfig},
		{"log.retention.ms", "20", kmsg.ConfigSourceDynamicBrokerConfig},
		{"log.retention.ms", "30", kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{"log.retention.hours", "1", kmsg.ConfigSourceStaticBrokerConfig},
		{"log.retention.ms", "604800000", kmsg.ConfigSourceDefaultConfig},
	}, entry.Synonyms)
}

func TestDescribeBroker(t *testing.T) {
	entries := loadLines(t, "log.retention.minutes=90 node.id=3").DescribeBroker()
	for name, want := range map[string]string{"log.retention.ms": "5400000", "log.retention.minutes": "90", "log.roll.hours": "168", "broker.id": "3"} {
		assert.Equal(t, want, entryNamed(entries, name).Value, name)
	}
	assert.True(t, entryNamed(entries, "log.retention.hours").Null)
	assert.True(t, entryNamed(entries, "metadata.log.dir").Null)
	assert.True(t, entryNamed(entries, "broker.id").ReadOnly)
	assert.Equal(t, kmsg.ConfigSourceStaticBrokerConfig, entryNamed(entries, "broker.id").Source)
}
