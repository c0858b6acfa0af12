package storage

import (
	"cmp"
	"math"
)

// Config holds the settings of a log's topic, named as in Kafka.
type Config struct {
	// SegmentBytes and SegmentMs say when the active segment is rolled. Zero is no limit, but a
	// segment never exceeds 2 GiB. Its age counts from its first append, by the broker's clock.
	SegmentBytes, SegmentMs, SegmentJitterMs int64
	IndexIntervalBytes                       int64

	// Delete is cleanup.policy=delete. It enables RetentionMs and RetentionBytes, where -1 is no limit.
	Delete                      bool
	RetentionMs, RetentionBytes int64

	// Compact is cleanup.policy=compact. It enables the four settings that follow.
	Compact                                bool
	MinDirtyRatio                          float64
	DeleteRetentionMs                      int64
	MinCompactionLagMs, MaxCompactionLagMs int64

	// FlushMessages is flush.messages. Above 1, Log.FlushDue turns true once that many offsets are
	// unflushed. With 1 the caller promises to flush before it acknowledges anything.
	FlushMessages int64
	// FlushMs is how long an append may stay unflushed. Zero means as short a time as possible.
	FlushMs int64

	// UsesReserve lets appends use half of the disk's reserve. It is for the internal topics, which
	// consumers need in order to go on while the disk is nearly full.
	UsesReserve bool
	// Mirror means that the log takes no client's writes, and so needs to know only the open transactions.
	Mirror bool
}

// segmentBytes returns SegmentBytes within the 32-bit positions of the offset index.
func (c *Config) segmentBytes() int64 {
	return min(cmp.Or(c.SegmentBytes, math.MaxInt32), math.MaxInt32)
}

// unconfigured holds the settings that are in force from Open until Configure. They delete nothing.
var unconfigured = &Config{SegmentBytes: 1 << 30, IndexIntervalBytes: 4096, FlushMs: math.MaxInt64}

// shareConfig returns a Config that must not be changed. Logs are configured a topic at a time, so most get the
// same one as the log before.
func (d *LogDir) shareConfig(config Config) *Config {
	if last := d.lastConfig.Load(); last != nil && *last == config {
		return last
	}
	shared := new(config)
	d.lastConfig.Store(shared)
	return shared
}
