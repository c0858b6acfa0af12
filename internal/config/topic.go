package config

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Topic is the configuration in force for one topic. As in Kafka, a retention of -1 and a
// flush or lag bound of math.MaxInt64 mean no limit.
type Topic struct {
	SegmentBytes, SegmentMs, SegmentJitterMs, IndexIntervalBytes int64
	RetentionMs, RetentionBytes                                  int64
	DeleteRetentionMs, MinCompactionLagMs, MaxCompactionLagMs    int64
	FlushMessages, FlushMs                                       int64
	Delete, Compact                                              bool
	MinDirtyRatio                                                float64

	MinInsyncReplicas                         int32 // 0 if it is set nowhere
	MaxMessageBytes                           int32
	Compression                               string
	LogAppendTime                             bool
	TimestampBeforeMaxMs, TimestampAfterMaxMs int64
	UncleanLeaderElection                     bool
	// DeadLetterQueue means that share groups may use the topic as their dead-letter topic (KIP-1191).
	DeadLetterQueue bool
	// RemoteStorage lets records leave the brokers by LocalRetentionMs and LocalRetentionBytes, where -2 stands for
	// the topic's whole retention, unless RemoteCopyDisabled is set (KIP-405, KIP-950).
	RemoteStorage, RemoteCopyDisabled, RemoteDeleteOnDisable bool
	LocalRetentionMs, LocalRetentionBytes                    int64
	// Backup means that the topic is copied to the object store, if the cluster has one.
	Backup bool
	// Mirror and Tiered are no settings. Replication sets the first for a partition that a link or a restore writes
	// to, and the second for one whose older records may be only in an object store.
	Mirror, Tiered bool

	MaxDecompressedMessageBytes    int32
	gzipLevel, lz4Level, zstdLevel int32
}

// CompressionLevel is the level that goes with Compression, or 0 if that has none.
func (t *Topic) CompressionLevel() int {
	switch t.Compression {
	case "gzip":
		return int(t.gzipLevel)
	case "lz4":
		return int(t.lz4Level)
	case "zstd":
		return int(t.zstdLevel)
	}
	return 0
}

// Topic returns the broker's defaults with a topic's overrides applied. The overrides must have passed
// CheckTopic.
func (s *Settings) Topic(overrides map[string]string) Topic {
	topic := s.topic
	for key, text := range overrides {
		if row := byTopicName[key]; row != nil && row.assign != nil {
			if value, _, ok := row.parse(text); ok {
				row.assign(&topic, value)
			}
		}
	}
	if text, overridden := overrides[internalSegmentBytes.topicName]; overridden {
		if value, _, ok := internalSegmentBytes.parse(text); ok {
			topic.SegmentBytes = max(value.(int64), minSegmentBytes)
		}
	}
	return topic
}

// CheckTopic returns a topic's overrides in their normal spelling, or an INVALID_CONFIG refusal.
func CheckTopic(overrides map[string]string) (map[string]string, error) {
	normalised := make(map[string]string, len(overrides))
	lags := Topic{MaxCompactionLagMs: -1}
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		row := byTopicName[key]
		if row == nil {
			return nil, kafkaerr.New(kerr.InvalidConfig, "unknown topic setting %s; %s", quote(key), topicKeyAdvice(key))
		}
		value, normal, err := row.readOverride("topic", key, overrides[key])
		if err != nil {
			return nil, err
		}
		if row.assign != nil {
			row.assign(&lags, value)
		}
		normalised[key] = normal
	}
	if lags.MaxCompactionLagMs >= 0 && lags.MinCompactionLagMs > lags.MaxCompactionLagMs {
		return nil, kafkaerr.New(kerr.InvalidConfig, "min.compaction.lag.ms=%d must not be above max.compaction.lag.ms=%d", lags.MinCompactionLagMs, lags.MaxCompactionLagMs)
	}
	return normalised, nil
}

// retiredTopicKeys are the topic settings that Kafka 4 has dropped too, with the reason.
var retiredTopicKeys = map[string]string{
	"message.timestamp.difference.max.ms": "use message.timestamp.before.max.ms and message.timestamp.after.max.ms",
	"message.format.version":              "records are always stored in the format of Kafka 0.11 and later",
	"message.downconversion.enable":       "records are never converted to the formats before Kafka 0.11",
}

func topicKeyAdvice(key string) string {
	if advice, retired := retiredTopicKeys[key]; retired {
		return advice
	}
	if row := byKey[key]; row != nil && row.topicName != "" {
		return "it is a broker's setting, and a topic overrides it with " + row.topicName
	}
	return suggest(key, nearest(key, slices.Collect(maps.Keys(byTopicName))))
}
