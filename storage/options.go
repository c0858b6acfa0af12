package storage

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/journal"
)

// Options configures a LogManager. Dirs, FS and Rand are required.
type Options struct {
	// Dirs are the log directories. Missing ones are created.
	Dirs []string
	// Identities describes them, by absolute path. OfflineDirs are the broker's other log directories,
	// which are never touched.
	Identities  map[string]DirIdentity
	OfflineDirs []DirStatus

	FS vfs.FS
	// Descriptors limits the files that are kept open, and FS must come from its method of that name.
	// If it is nil, the LogManager shares the process's descriptors with nothing.
	Descriptors *fdbudget.Account
	// Disks is the Watcher through which FS goes. Without one, no directory is reported as full or slow.
	Disks *diskwatch.Watcher
	// Rand names the directories of deleted logs, and gives segments their roll jitter.
	Rand   *env.Rand
	Logger *zap.Logger
	// Decompression is the broker's limit on memory for decompressing batches, which compaction and
	// lookups by timestamp share with the produce path. Nil is no limit.
	Decompression *batch.MemoryLimit

	// OnFailure is called once for each log directory that fails, on a goroutine of its own.
	// LogManager.Close waits for it, so it must not wait for Close.
	OnFailure func(*LogDir, error)
	// OnCorruption is called when corruption is found in a log after Open, or at a lower offset
	// than before. It runs on the goroutine that found it, with none of this package's locks held.
	OnCorruption func(*Log)

	// RetentionCheckInterval is the time between two checks of retention. It defaults to 5 minutes.
	RetentionCheckInterval time.Duration
	// ProducerExpiry is how long an idle producer is remembered. It defaults to a day.
	ProducerExpiry time.Duration
	// CleanerBackoff is the log cleaner's pause when no log needs compaction. It defaults to 15 seconds.
	CleanerBackoff time.Duration
	// CleanerBytesPerSecond limits what compaction reads and writes in all directories together.
	// Zero is no limit.
	CleanerBytesPerSecond float64
	// CleanerMemory limits the size of compaction's map of keys. It defaults to 128 MiB.
	CleanerMemory int64
	// ScrubBytesPerSecond is the rate at which stored batches are checksummed in the background, in
	// all directories together. With zero they are checked only when they are read.
	ScrubBytesPerSecond int64
	// DiskReserveBytes is the free space below which appends are refused. With zero it is derived
	// from the size of each file system.
	DiskReserveBytes int64
	// Ballast keeps files in each directory that are removed to make room when its disk is wholly full.
	Ballast bool

	// Only tests set the remaining fields.

	// checkpointBytes is how far a log may grow past its recovery point before it is checkpointed.
	// It defaults to 256 MiB.
	checkpointBytes int64
	// maxOpenFiles limits the files that are kept open, if it is below their share of Descriptors.
	maxOpenFiles int
	// bulkLogs is how many logs must need a sync for them to share that of their file system. It defaults to 2,048.
	bulkLogs int
	// maxLogSegments defaults to the constant of that name.
	maxLogSegments int
	// journalLimits are the sizes that the journals work with.
	journalLimits journal.Limits
	// scrubPause is the time between two passes of the scrubber over a log directory. It defaults to 6 hours.
	scrubPause time.Duration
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
	o.maxLogSegments = cmp.Or(o.maxLogSegments, maxLogSegments)
	o.checkpointBytes = cmp.Or(o.checkpointBytes, 256<<20)
	o.bulkLogs = cmp.Or(o.bulkLogs, 2048)
	o.scrubPause = cmp.Or(o.scrubPause, 6*time.Hour)
	if o.Descriptors == nil {
		o.Descriptors = fdbudget.Alone(o.FS.MaxOpenFiles())
		o.FS = o.Descriptors.FS(o.FS)
	}
	o.maxOpenFiles = cmp.Or(o.maxOpenFiles, o.Descriptors.MaxShares().LogFiles)
	return o
}

// newFileCache returns a cache that keeps to its share of the descriptors, and gives way in a shortage.
func (o *Options) newFileCache() *filecache.Cache {
	descriptors := o.Descriptors
	files := filecache.New(o.FS, func() int { return descriptors.Shares().LogFiles }, o.maxOpenFiles)
	descriptors.OnShortage(files.CloseAll)
	return files
}

func (o *Options) nowMs() int64 { return o.now().UnixMilli() }
