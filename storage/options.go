package storage

import (
	"cmp"
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs"
)

// Options configures a Store. Only Dirs is required.
type Options struct {
	// Dirs are the data directories. Missing ones are created.
	Dirs   []string
	Logger *zap.Logger
	// OnFailure is told of the first failed write or sync, after which every write fails. It runs
	// on a goroutine of its own.
	OnFailure func(*LogDir, error)
	// OnCorruption is told when damage is found in a log after Open. None of the store's locks is held.
	OnCorruption func(*Log)

	// RetentionCheckInterval defaults to 5 minutes.
	RetentionCheckInterval time.Duration
	// ProducerExpiry is how long an idle producer is remembered. It defaults to a day.
	ProducerExpiry time.Duration
	// CleanerBackoff is the pause when no log needs compaction. It defaults to 15 seconds.
	CleanerBackoff time.Duration
	// CleanerBytesPerSecond bounds what compaction reads and writes. 0 is no bound.
	CleanerBytesPerSecond float64
	// CleanerMemory bounds compaction's table of keys. It defaults to 128 MiB.
	CleanerMemory int64
	// ScrubBytesPerSecond is the pace at which stored batches are checksummed in the background.
	// With 0 they are checked only when read.
	ScrubBytesPerSecond int64
	// DiskReserveBytes is the free space below which appends are refused. With 0 it follows from
	// the size of each file system.
	DiskReserveBytes int64
	// checkpointBytes is how much a log may grow past its recovery point before that is moved; all
	// logs together may grow four times as much. It defaults to 256 MiB.
	checkpointBytes int64
	// maxOpenFiles bounds the files kept open. It defaults to a quarter of the process's limit.
	maxOpenFiles int

	// FS and Rand are required.
	FS   vfs.FS
	Rand *env.Rand
	// now defaults to time.Now.
	now func() time.Time
}

func (o Options) withDefaults() Options {
	if o.Logger == nil {
		o.Logger = zap.NewNop()
	}
	if o.now == nil {
		o.now = time.Now
	}
	o.RetentionCheckInterval = cmp.Or(o.RetentionCheckInterval, 5*time.Minute)
	o.ProducerExpiry = cmp.Or(o.ProducerExpiry, 24*time.Hour)
	o.CleanerBackoff = cmp.Or(o.CleanerBackoff, 15*time.Second)
	o.CleanerMemory = cmp.Or(o.CleanerMemory, 128<<20)
	o.checkpointBytes = cmp.Or(o.checkpointBytes, 256<<20)
	o.maxOpenFiles = cmp.Or(o.maxOpenFiles, min(o.FS.MaxOpenFiles()/4, 1<<16))
	return o
}

// ID names a partition.
type ID struct {
	TopicID   [16]byte
	Topic     string
	Partition int32
}

// Config is the settings of a log's topic, named as in Kafka.
type Config struct {
	// SegmentBytes and SegmentMs roll the active segment; 0 is no limit, but a segment never passes
	// 2 GiB. Its age counts from its first append, by the broker's clock.
	SegmentBytes, SegmentMs, SegmentJitterMs int64
	IndexIntervalBytes                       int64

	// Delete turns on RetentionMs and RetentionBytes, for which -1 is no limit.
	Delete                      bool
	RetentionMs, RetentionBytes int64

	// Compact turns on the settings that follow it.
	Compact                                bool
	MinDirtyRatio                          float64
	DeleteRetentionMs                      int64
	MinCompactionLagMs, MaxCompactionLagMs int64

	// FlushMessages above 1 has an append flush the log once that many offsets are unflushed. With 1
	// the caller promises to call Flush before it acknowledges anything.
	FlushMessages int64
	// FlushMs is how long an append may stay unflushed. 0 is as short a time as can be kept.
	FlushMs int64

	// UsesReserve lets appends go on a while longer on a nearly full disk.
	UsesReserve bool
}

// segmentBytes is bounded by the 32-bit positions in the offset index.
func (c *Config) segmentBytes() int64 {
	return min(cmp.Or(c.SegmentBytes, math.MaxInt32), math.MaxInt32)
}

// unconfigured is in force from Open until Configure: it deletes nothing.
var unconfigured = &Config{SegmentBytes: 1 << 30, IndexIntervalBytes: 4096, FlushMs: math.MaxInt64}
