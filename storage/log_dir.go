package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/segment"
	"github.com/ikada-io/ikada/storage/internal/workqueue"
)

// The files at the top of a log directory.
const (
	lockFile          = ".lock"
	cleanShutdownFile = "clean-stop"
)

// syncWorkers is how many logs of one directory are flushed at a time. The file system commits
// concurrent syncs together, so it is far above the number of cores.
const syncWorkers = 32

// cleanShutdownMarker is the content of cleanShutdownFile.
type cleanShutdownMarker struct {
	BrokerEpoch int64 `cbor:"1,keyasint"`
}

// LogDir is one log directory, usually one disk, with the logs in it. Its logs' flushes and
// background work run on goroutines of its own, so a slow disk does not hold up the others.
type LogDir struct {
	path     string
	options  *Options
	files    *filecache.Cache
	shared   *segment.Shared
	guard    *diskguard.Guard
	identity DirIdentity
	// cleanShutdownEpoch is the epoch in the marker that Open found, or 0 if there was none.
	cleanShutdownEpoch int64
	failure            atomic.Pointer[dirFailure]
	reads              readState
	// disk is nil without Options.Disks. full and reserveSpent are set by watchDisk.
	disk               *diskwatch.Disk
	full, reserveSpent atomic.Bool
	cordoned           atomic.Bool
	// lastConfig is the last result of shareConfig.
	lastConfig atomic.Pointer[Config]

	syncQueue    *workqueue.Queue[*Log]
	journal      dirJournal
	checkpointer *checkpointer
	deleter      *deleter
	background   sync.WaitGroup
	stop         context.CancelFunc // ends the background work; nil before start
	// These run only once, because Release may come before LogManager.Close.
	closeLogsOnce, closeLock func() error

	// placed counts the logs, including those that are being created. LogManager.mu guards it.
	placed int
	// refusedLogAt is when a log could last not be created here.
	refusedLogAt atomic.Int64
	// rolledSegments counts the segments of all logs, apart from the active ones, and producers counts the
	// producers that they know.
	rolledSegments, producers atomic.Int64

	mu   sync.Mutex
	logs map[*Log]struct{}
}

// dirFailure is the first failure of a log directory.
type dirFailure struct {
	// err is cause as clients see it.
	err, cause error
	// reported is closed once Options.OnFailure has returned.
	reported chan struct{}
}

// openLogDir creates the directory if it is missing, locks it and reads its clean-shutdown marker.
func openLogDir(path string, options *Options, files *filecache.Cache, replay *replayTotal) (*LogDir, error) {
	if err := vfs.EnsureDir(files, path); err != nil {
		return nil, &DirError{path, fmt.Errorf("creating the data directory %s: %w", path, err)}
	}
	lock, err := files.Lock(filepath.Join(path, lockFile))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("the data directory %s is in use by another process: stop that broker, or give this one a directory of its own", path)
	}
	if err != nil {
		return nil, &DirError{path, fmt.Errorf("locking the data directory %s: %w", path, err)}
	}
	var marker cleanShutdownMarker
	if err := readFramed(files, filepath.Join(path, cleanShutdownFile), &marker); isMissingOrCorrupt(err) {
		marker = cleanShutdownMarker{}
	} else if err != nil {
		return nil, &DirError{path, errors.Join(err, lock.Close())}
	}
	d := &LogDir{
		path: path, options: options, files: files, identity: options.Identities[path], cleanShutdownEpoch: marker.BrokerEpoch,
		guard:     diskguard.New(files, path, options.DiskReserveBytes, options.Logger),
		syncQueue: workqueue.New(syncWorkers, (*Log).syncFiles),
		disk:      options.Disks.Disk(path),
		deleter:   newDeleter(files, options.Logger),
		logs:      map[*Log]struct{}{},
	}
	d.closeLogsOnce, d.closeLock = sync.OnceValue(d.closeLogs), sync.OnceValue(lock.Close)
	d.ballast().freeIfNeededForStart()
	d.shared = &segment.Shared{Files: files, Logger: options.Logger, Fail: d.fail}
	d.journal.logDir = d
	d.checkpointer = newCheckpointer(options, d.guard, d.syncQueue, replay)
	return d, nil
}

// Failure returns the error that stopped all writing to the directory, or nil.
func (d *LogDir) Failure() error {
	if failure := d.failure.Load(); failure != nil {
		return failure.err
	}
	return nil
}

// fail stops all writing to the directory if cause is not nil, and returns the error for clients.
// After a failed write or sync the files' contents are unknown, and a retry could succeed without
// making them right. Callers hold locks, so the failure is reported on another goroutine.
func (d *LogDir) fail(cause error) error {
	if cause == nil {
		return nil
	}
	failure := &dirFailure{kafkaerr.New(kerr.KafkaStorageError, "the log directory %s has failed: %v", d.path, cause), cause, make(chan struct{})}
	if d.failure.CompareAndSwap(nil, failure) {
		go d.reportFailure(cause, failure.reported)
	}
	return d.Failure()
}

func (d *LogDir) reportFailure(cause error, reported chan<- struct{}) {
	defer close(reported)
	d.options.Logger.Error("a log directory has failed, so nothing more is written to it", zap.String("dir", d.path), zap.Error(cause))
	if d.options.OnFailure != nil {
		d.options.OnFailure(d, fmt.Errorf("the log directory %s has failed: %w", d.path, cause))
	}
}

// DirUsage is the size of the file system that holds a log directory. Both numbers are -1 if it
// cannot be measured.
type DirUsage struct {
	Path                    string
	TotalBytes, UsableBytes int64
}

func (d *LogDir) usage() DirUsage {
	if d.disk.Hung() {
		return DirUsage{d.path, -1, -1}
	}
	space, err := d.files.Space(d.path)
	if err != nil {
		return DirUsage{d.path, -1, -1}
	}
	return DirUsage{d.path, space.Total, space.Usable}
}

func (d *LogDir) addLog(l *Log) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.logs[l] = struct{}{}
}

func (d *LogDir) removeLog(l *Log) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.logs, l)
}

func (d *LogDir) appendLogs(logs []*Log) []*Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.AppendSeq(slices.Grow(logs, len(d.logs)), maps.Keys(d.logs))
}

func (d *LogDir) sortedLogs() []*Log { return sortedByPath(d.appendLogs(nil)) }

// start runs the directory's background work until ctx ends. All directories share scrubRate.
func (d *LogDir) start(ctx context.Context, scrubRate *rate.Limiter, impairmentChanged *notify.Signal) {
	ctx, d.stop = context.WithCancel(ctx)
	d.watchDisk(ctx, impairmentChanged)
	d.background.Go(func() { d.checkpointer.run(ctx) })
	d.background.Go(func() { d.journal.run(ctx) })
	d.background.Go(func() { d.deleter.run(ctx) })
	d.background.Go(func() { runRetention(ctx, d.options, d.sortedLogs) })
	if d.options.Ballast {
		d.background.Go(func() { d.ballast().run(ctx) })
	}
	if d.options.ScrubBytesPerSecond > 0 {
		d.background.Go(func() { runScrubber(ctx, d.options, newThrottle(ctx, scrubRate), d.sortedLogs) })
	}
}

// closeLogs waits for the background work, whose context has ended, and closes every log. When it
// returns, every request for a flush or for a new log start offset has been answered.
func (d *LogDir) closeLogs() error {
	d.background.Wait()
	d.checkpointer.drain()
	logs := d.sortedLogs()
	d.checkpointInBulk(logs)
	var closing errgroup.Group
	closing.SetLimit(syncWorkers)
	for _, l := range logs {
		closing.Go(l.close)
	}
	err := closing.Wait()
	d.checkpointer.drain()
	d.syncQueue.Wait()
	return cmp.Or(err, d.journal.close(), d.Failure())
}

// unlock gives the directory up, once any failure has been reported.
func (d *LogDir) unlock() error {
	if failure := d.failure.Load(); failure != nil {
		<-failure.reported
	}
	return d.closeLock()
}

func (d *LogDir) writeCleanShutdownMarker(brokerEpoch int64) error {
	return vfs.ReplaceFile(d.files, filepath.Join(d.path, cleanShutdownFile), frame.Seal(cleanShutdownMarker{brokerEpoch}))
}

func (d *LogDir) removeCleanShutdownMarker() error {
	if err := d.files.Remove(filepath.Join(d.path, cleanShutdownFile)); err != nil {
		return d.fail(err)
	}
	return d.fail(d.files.SyncDir(d.path))
}
