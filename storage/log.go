package storage

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

var errClosed = kafkaerr.New(kerr.NotLeaderForPartition, "the partition's log is closed on this broker")

// Log is one partition's records on this broker. It corresponds to Kafka's UnifiedLog.
//
// Its offsets keep the invariant
//
//	LogStartOffset <= LastStableOffset <= HighWatermark <= LogEndOffset
//
// which is checked at every change. A change that would break it fails the log directory.
//
// Log itself only takes the locks, checks that the log is usable and reports failures. The state
// and the steps that change it are in localLog.
type Log struct {
	// location changes under all three locks, when the log moves to another directory.
	location atomic.Pointer[location]
	// lastSize is the last result of Size.
	lastSize atomic.Int64
	config   atomic.Pointer[Config]
	// watched means that the directory's checkpointer has the log on its list.
	watched atomic.Bool
	// closed is set under all three locks, so holding any of them keeps the log open.
	closed atomic.Bool

	// These are set before the log is in use.
	linked           bool // the log's directory is a symbolic link, which only an operator makes
	unidentified     bool // the directory names no topic ID, so nothing in it is read or changed
	flushedAllAtOpen bool // see FlushedAllAcknowledged
	// unloaded is set only for a result of TakeUnloaded.
	unloaded *unclaimedDir
	// forgotten means that the log's name is free again. LogManager.mu guards it.
	forgotten bool

	// The three locks are taken in this order.

	// checkpointMu is held across syncs, and by whatever replaces the checkpoint or removes a segment.
	checkpointMu sync.Mutex
	// layoutMu is shared by readers that use the disk, and exclusive while segments are truncated,
	// replaced or removed.
	layoutMu sync.RWMutex
	// mu guards local, except for its atomic fields. An append or a read at the tail takes only mu.
	mu    sync.Mutex
	local localLog
	claim claim
}

// location is where a log's files are.
type location struct {
	logDir *LogDir
	path   string
}

// newLog returns a log without segments. Loading or creating it gives it some.
func newLog(d *LogDir, id ID, dir string) *Log {
	l := new(Log)
	l.location.Store(&location{d, dir})
	l.config.Store(unconfigured)
	l.local.init(id, logFiles{dir: dir, shared: d.shared}, d.options, func() { l.LogDir().checkpointer.watch(l) })
	l.local.dirJournal, l.local.journalLog = &d.journal, journaledLog{l}
	return l
}

// ID names the log's partition.
func (l *Log) ID() ID { return l.local.id }

// LogDir returns the log directory that holds the log, which a move changes.
func (l *Log) LogDir() *LogDir { return l.location.Load().logDir }

// Dir returns the path of the log's own directory.
func (l *Log) Dir() string { return l.location.Load().path }

// Size returns the bytes of batches in all segments. While the disk hangs it may repeat its last result.
func (l *Log) Size() int64 {
	if l.lockUnlessHung() {
		segments := l.local.segments.list
		l.mu.Unlock()
		l.lastSize.Store(segments.Size())
	}
	return l.lastSize.Load()
}

// LogStartOffset returns the first offset that can be read. It is always durable.
func (l *Log) LogStartOffset() int64 { return l.local.offsets.LogStart() }

// LogEndOffset returns the offset that the next record gets.
func (l *Log) LogEndOffset() int64 { return l.local.offsets.LogEnd() }

// HighWatermark returns the offset below which records are known to be committed. Retention and
// compaction stay below it. It is saved with the next checkpoint, so it may be lower after a crash.
func (l *Log) HighWatermark() int64 { return l.local.offsets.HighWatermark() }

// AdvanceHighWatermark raises the high watermark, and ignores a lower value. An offset beyond the
// log end breaks the invariant, so a follower passes the lower of its log end and its leader's high
// watermark, and does not truncate meanwhile.
func (l *Log) AdvanceHighWatermark(offset int64) {
	if offset > l.HighWatermark() {
		l.failIfBroken(l.local.offsets.AdvanceHighWatermark(offset))
		l.LogDir().checkpointer.watch(l)
	}
}

// LastStableOffset returns the offset below which every transaction is decided, and has its marker
// below the high watermark (KIP-98).
func (l *Log) LastStableOffset() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	offsets := &l.local.offsets
	l.failIfBroken(offsets.SetLastStable(l.local.producers.LastStableOffset(offsets.HighWatermark())))
	return offsets.LastStable()
}

// Configure puts a topic's settings in force. Retention and compaction leave a loaded log alone
// until then. It takes a checkpoint if flush.messages changes to or from 1.
func (l *Log) Configure(config Config) error {
	l.config.Store(l.LogDir().shareConfig(config))
	if c := l.LogDir().checkpointer; l.watched.Load() {
		c.onFlushMs(config.FlushMs)
	} else if l.local.dirty.unsaved(l.HighWatermark()) {
		c.watch(l)
	}
	flushesAll := config.FlushMessages == 1
	l.mu.Lock()
	flushes := &l.local.flushes
	changed, unsynced := flushes.beforeEveryAck != flushesAll, flushes.checkpointUnsynced
	mayBeFirst := l.LogEndOffset() == 0 && flushes.dirChanged && !flushes.neverCheckpointed.Load()
	flushes.checkpointUnsynced = false
	l.mu.Unlock()
	switch {
	case changed:
		return l.updateAndCheckpoint(func() { flushes.beforeEveryAck = flushesAll })
	case unsynced && (!flushesAll || mayBeFirst):
		// A power cut could otherwise bring back a checkpoint that says that every write is flushed, or the empty
		// log.state of a new log that has taken batches since.
		l.checkpointMu.Lock()
		defer l.checkpointMu.Unlock()
		return l.fail(l.local.files.syncDir())
	}
	return nil
}

// view is a snapshot of a log, for work that is done without mu.
type view struct {
	segments       segment.List
	epochs         epochs.Snapshot
	logStart       int64
	requestedStart int64
	progress       compaction.Progress
	// truncations differs from that of a later view if the log has been truncated in between.
	truncations int64
	location    *location
	// stateLost means that the corruption mark is stateLost.
	stateLost bool
	// corrupt means that the log has any corruption mark.
	corrupt bool
}

func (l *Log) view() view {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &l.local
	return view{
		s.segments.list, s.epochSnapshot(), s.offsets.LogStart(), s.requestedStart, s.cleaning.progress,
		s.segments.truncations, l.location.Load(), s.corruption.isStateLost(), s.corruption.offset.Load() != none,
	}
}

// writable returns the reason why the log must not be changed, or nil.
func (l *Log) writable() error {
	if l.closed.Load() {
		return errClosed
	}
	if l.unidentified {
		return kafkaerr.New(kerr.KafkaStorageError, "the directory %s names no topic ID", l.Dir())
	}
	return l.LogDir().Failure()
}

// fail fails the log's directory if err is not nil, and returns the error for clients.
func (l *Log) fail(err error) error {
	if err == nil {
		return nil
	}
	return l.LogDir().fail(fmt.Errorf("log %s: %w", l.ID().dirName(), err))
}

// failIfBroken is fail for methods that return no error. The directory reports the failure.
func (l *Log) failIfBroken(err error) { _ = l.fail(err) }

// update runs a change under mu, if the log is writable. An error of the change fails the directory.
func (l *Log) update(change func(*localLog) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	defer l.updateClaim()
	return l.fail(change(&l.local))
}

// exclusively runs a change under all three locks, if the log is writable.
func (l *Log) exclusively(change func() error) error {
	defer l.lockAll()()
	if err := l.writable(); err != nil {
		return err
	}
	return change()
}

func (l *Log) lockAll() (unlock func()) {
	l.checkpointMu.Lock()
	l.layoutMu.Lock()
	l.mu.Lock()
	return func() {
		l.mu.Unlock()
		l.layoutMu.Unlock()
		l.checkpointMu.Unlock()
	}
}

// close makes the log durable, unless its directory has failed, and ends all use of its files.
func (l *Log) close() error {
	defer l.lockAll()()
	if l.closed.Swap(true) {
		return nil
	}
	defer l.local.segments.retire()
	if err := l.LogDir().Failure(); err != nil {
		return err
	}
	return l.fail(l.local.saveForClose())
}

// abandon ends all use of the log's files without saving anything. It reports whether the log was
// still open.
func (l *Log) abandon() bool {
	defer l.lockAll()()
	l.local.segments.retire()
	if stream := l.local.anyStream(); stream != nil {
		stream.Release()
	}
	return !l.closed.Swap(true)
}
