package storage

import (
	"errors"
	"path/filepath"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

var errClosed = kafkaerr.New(kerr.NotLeaderForPartition, "the partition's log is closed on this broker")

// none is the value of an offset that is not set.
const none = -1

// Log is one partition's records. Start <= Committed <= End, and Flushed <= End.
type Log struct {
	manager          *LogManager
	logDir           *LogDir
	id               ID
	dir              string
	flushedAllAtOpen bool // as found at Open
	// linked means that dir is a symbolic link, which only an operator makes.
	linked bool
	// unidentified means that the directory names no topic ID, so nothing in it is read or changed.
	unidentified bool

	config             atomic.Pointer[Config]
	history            atomic.Pointer[epochs.History] // changed under mu
	start, end         atomic.Int64                   // changed under mu
	flushed, committed atomic.Int64
	abortedTo          atomic.Int64 // follows the last abort marker that this process has taken in
	skippedTo          atomic.Int64 // follows the last batch that did not start at the log's end
	recoveryPoint      atomic.Int64 // changed under saving
	cleaned, damage    atomic.Int64 // changed under saving, or none
	flushDueAt         atomic.Int64 // the log end when flush.messages was last reached
	keepsTombstones    atomic.Bool
	layouts            atomic.Int64 // counts the times that segments were replaced or removed, under layout
	care               care

	// The three locks are taken in this order.
	//
	// saving is held across syncs, and by whatever changes the state file or removes a segment.
	checkpointMu sync.Mutex
	// layoutMu is shared by readers that use the disk, and exclusive while segments are cut or retired.
	layoutMu sync.RWMutex
	// mu guards the rest. It is all that an append or a read at the tail takes.
	mu sync.Mutex

	// segments is never empty, and the last is the active one. Each covers the offsets up to the
	// next one's base. Elements are never overwritten, so a copy of the slice is a snapshot.
	segments  []*segment.Segment
	tail      segment.Tail
	producers producers.StateManager
	progress  compaction.Progress
	// truncations counts truncations, so that work done without the locks can tell that it is stale.
	truncations    int64
	requestedStart int64 // for DeleteBeforeAsync
	epochNotes     int64 // how many have been written
	flushesAll     bool
	closed         bool // set under all three locks

	dirtyState
}

func (m *LogManager) newLog(home *LogDir, id ID, dir string) *Log {
	l := &Log{manager: m, logDir: home, id: id, dir: dir}
	l.config.Store(unconfigured)
	l.setEpochs(nil)
	l.cleaned.Store(none)
	l.damage.Store(none)
	return l
}

// ID names the log's partition.
func (l *Log) ID() ID { return l.id }

// LogDir returns the log directory that holds the log.
func (l *Log) LogDir() *LogDir { return l.logDir }

// Dir is the log's own directory.
func (l *Log) Dir() string { return l.dir }

// LogStartOffset is the first offset that can be read.
func (l *Log) LogStartOffset() int64 { return l.start.Load() }

// LogEndOffset is the offset that the next record gets.
func (l *Log) LogEndOffset() int64 { return l.end.Load() }

// FlushedOffset is the offset below which everything is known to be on the disk.
func (l *Log) FlushedOffset() int64 { return l.flushed.Load() }

// Size is the bytes of batches in all segments.
func (l *Log) Size() (size int64) {
	for _, s := range l.view().segments {
		size += s.Info().Size
	}
	return size
}

// AdvanceHighWatermark raises the offset below which retention and compaction may work. It is saved lazily.
func (l *Log) AdvanceHighWatermark(highWatermark int64) {
	if raise(&l.committed, min(highWatermark, l.LogEndOffset())) {
		l.wake()
	}
}

// HighWatermark is the highest offset given to Commit, within Start and End.
func (l *Log) HighWatermark() int64 {
	return min(max(l.committed.Load(), l.LogStartOffset()), l.LogEndOffset())
}

// Configure puts a topic's settings in force. Retention and compaction leave a log alone until then.
func (l *Log) Configure(config Config) error {
	l.config.Store(&config)
	flushesAll := config.FlushMessages == 1
	l.mu.Lock()
	changed := l.flushesAll != flushesAll
	l.mu.Unlock()
	if l.care.awake.Load() && config.FlushMs < checkpointerInterval.Milliseconds() {
		notify.Poke(l.manager.attention)
	}
	if !changed {
		return nil
	}
	return l.updateAndCheckpoint(func() { l.flushesAll = flushesAll })
}

// FlushedAllAcknowledged reports whether Open found the log undamaged and with no tail to cut, and
// run with a FlushMessages of 1 ever since it was last flushed whole.
func (l *Log) FlushedAllAcknowledged() bool { return l.flushedAllAtOpen }

// CleanedOffset is at or past each offset at which compaction removed a tombstone or marker, or -1.
func (l *Log) CleanedOffset() int64 { return l.cleaned.Load() }

// RaiseCleanedOffset durably records that the log's source removed a tombstone at offset.
func (l *Log) RaiseCleanedOffset(offset int64) error {
	if offset <= l.CleanedOffset() {
		return nil
	}
	return l.updateAndCheckpoint(func() { raise(&l.cleaned, offset) })
}

// KeepTombstones suspends, or resumes, the expiry of tombstones and markers. Compaction goes on.
func (l *Log) KeepTombstones(keep bool) { l.keepsTombstones.Store(keep) }

// view is the log at one moment, for work done without mu.
type view struct {
	segments    []*segment.Segment
	history     epochs.Snapshot
	progress    compaction.Progress
	start       int64
	truncations int64
	closed      bool
}

func (l *Log) view() view {
	l.mu.Lock()
	defer l.mu.Unlock()
	return view{l.segments, l.known(), l.progress, l.LogStartOffset(), l.truncations, l.closed}
}

// segmentIndexFor is the index of the segment that covers offset.
func segmentIndexFor(segments []*segment.Segment, offset int64) int {
	return max(0, sort.Search(len(segments), func(i int) bool { return segments[i].BaseOffset() > offset })-1)
}

func segmentInfos(segments []*segment.Segment) []segment.Info {
	infos := make([]segment.Info, len(segments))
	for i, s := range segments {
		infos[i] = s.Info()
	}
	return infos
}

func (l *Log) active() *segment.Segment { return l.segments[len(l.segments)-1] }

func (l *Log) path(name string) string { return filepath.Join(l.dir, name) }

// writable needs any one of the locks.
func (l *Log) writable() error {
	if l.closed {
		return errClosed
	}
	if l.unidentified {
		return kafkaerr.New(kerr.KafkaStorageError, "the directory %s names no topic ID", l.dir)
	}
	return l.logDir.Failure()
}

// exclusively runs change under all three locks, if the log is writable.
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

// close saves what is unsaved and shuts the log.
func (l *Log) close() error {
	defer l.lockAll()()
	if l.closed {
		return nil
	}
	defer l.shutLocked()
	if err := l.logDir.Failure(); err != nil {
		return err
	}
	err := l.active().ReleaseBuffers()
	if l.unsaved() {
		err = errors.Join(err, l.saveLocked())
	} else if l.dirChanged {
		err = errors.Join(err, l.finishFlush(l.beginFlush()))
	}
	return l.logDir.fail(err)
}

// shut ends all use of the log's directory, and reports whether it was still open.
func (l *Log) shut() bool {
	defer l.lockAll()()
	wasOpen := !l.closed
	l.shutLocked()
	return wasOpen
}

func (l *Log) shutLocked() {
	l.closed, l.tail = true, segment.Tail{}
	for _, s := range l.segments {
		s.Retire()
	}
}

// raise reports whether value was above the variable.
func raise(variable *atomic.Int64, value int64) bool {
	for old := variable.Load(); old < value; old = variable.Load() {
		if variable.CompareAndSwap(old, value) {
			return true
		}
	}
	return false
}
