package storage

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/journal"
	"github.com/ikada-io/ikada/storage/internal/offsets"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

const (
	// none is the value of an offset that is not set.
	none = -1
	// maxOffset is beyond the offsets that any log can reach. Offsets from it on are refused,
	// wherever they come from, so that no sum of offsets overflows.
	maxOffset = 1 << 62
)

// localLog is the state of one log, in parts, and the steps that change several parts together:
// appending, rolling, checkpointing and truncating. It has no locks, and knows only the journal of its LogDir.
// Its owner is the loader at first, and then the Log, which holds Log.mu for it.
type localLog struct {
	id    ID
	files logFiles

	offsets    offsets.Tracker
	segments   logSegments
	epochs     epochCache
	producers  producers.StateManager
	flushes    flushState
	dirty      dirtyState
	corruption corruptionMark
	cleaning   cleaningState
	journalState

	// requestedStart is the log start offset that DeleteBeforeAsync has asked for.
	requestedStart int64
	// movedAt is described at checkpointState.MovedAt.
	movedAt int64
	// jitterSeed determines the roll jitter of each segment.
	jitterSeed uint64
}

// init prepares an empty localLog. onDirty is called whenever the log has something new to save.
func (l *localLog) init(id ID, files logFiles, options *Options, onDirty func()) {
	l.id, l.files, l.jitterSeed = id, files, options.Rand.Uint64()
	l.dirty.now, l.dirty.onChange = options.now, onDirty
	l.epochs.set(nil)
	l.corruption.clear()
	l.cleaning.cleanedOffset.Store(none)
}

// logSegments is a log's list of segments, with what is needed to tell that it has changed.
type logSegments struct {
	// list is never empty once the log is in use. Its elements are never overwritten, so a copy of
	// the slice is a snapshot.
	list segment.List
	// tail locates the newest batches of the active segment without the disk.
	tail segment.Tail
	// truncations counts the truncations, so that work done without the locks can tell that it is stale.
	truncations int64
	// version rises whenever segments are replaced or removed, under Log.layoutMu.
	version atomic.Int64
}

func (s *logSegments) active() *segment.Segment { return s.list.Active() }

// add makes next the active segment.
func (s *logSegments) add(next *segment.Segment) {
	s.list = append(s.list, next)
	s.tail.Clear()
}

// replace puts other segments, or none, in the place of list[from:to].
func (s *logSegments) replace(from, to int, with ...*segment.Segment) {
	s.list = slices.Concat(s.list[:from], with, s.list[to:])
	s.version.Add(1)
}

// retire ends the use of all the segments' files.
func (s *logSegments) retire() {
	s.tail = segment.Tail{}
	for _, each := range s.list {
		each.Retire()
	}
}

// spaceReserver lets an append preallocate, as far as the disk has room.
type spaceReserver func(active *segment.Segment, size int) error

// append writes batches that have been checked, with one system call for each segment that they go to.
func (l *localLog) append(data []byte, config *Config, now int64, preallocate spaceReserver) error {
	size := int64(len(data))
	for len(data) > 0 {
		if err := l.rollFor(data, config, now); err != nil {
			return err
		}
		length := fittingLength(data, l.segments.active().Info(), config)
		if err := preallocate(l.segments.active(), length); err != nil {
			return err
		}
		if err := l.appendToActive(data[:length], config, now); err != nil {
			return err
		}
		data = data[length:]
	}
	l.flushes.onAppend(l.offsets.LogEnd(), config.FlushMessages, now)
	l.dirty.onAppend(size, now)

	return nil
}

// fittingLength returns the length of the leading batches that fit into a segment. The first batch
// always counts.
func fittingLength(data []byte, s segment.Info, config *Config) int {
	length := batch.Batch(data).Size()
	for length < len(data) {
		b := batch.Batch(data[length:])
		if s.Size+int64(length+b.Size()) > config.segmentBytes() || b.LastOffset()-s.BaseOffset > math.MaxInt32 {
			break
		}
		length += b.Size()
	}
	return length
}

func (l *localLog) appendToActive(data []byte, config *Config, now int64) error {
	active, history := l.segments.active(), l.epochs.current.Load()
	at := segment.Cursor{Position: active.Info().Size, Offset: l.offsets.LogEnd()}
	if err := active.Append(data, config.IndexIntervalBytes, now); err != nil {
		return err
	}
	for rest := data; len(rest) > 0; {
		b := batch.Batch(rest)
		if b.BaseOffset() != at.Offset {
			l.flushes.gapEnd.Store(b.LastOffset() + 1)
			l.requireCheckpoint()
			l.dirty.urgent.Store(true)
		}
		l.segments.tail.Add(at, b)
		if err := l.applyBatch(b[:b.Size()], now); err != nil {
			return err
		}
		at, rest = segment.Cursor{Position: at.Position + int64(b.Size()), Offset: b.LastOffset() + 1}, rest[b.Size():]
	}
	// The epochs go into the journal first, because recovery accepts only the batches that agree with them.
	if l.epochs.current.Load() != history {
		if err := l.saveEpochs(); err != nil {
			return err
		}
	}
	if err := l.storeEpochNote(); err != nil {
		return err
	}
	if stream := l.stream.Load(); stream != nil {
		stream.Append(data, journal.End{Offset: at.Offset, Segment: active.BaseOffset(), Position: at.Position})
	}
	return nil
}

// applyBatch updates the epochs, the producers and the log end for a batch that is in the active
// segment. It changes nothing if the batch's leader epoch is out of order.
func (l *localLog) applyBatch(b batch.Batch, now int64) error {
	if !l.epochs.observe(b, l.offsets.LogEnd()) {
		return fmt.Errorf("leader epoch %d at offset %d follows a newer one", b.LeaderEpoch(), b.BaseOffset())
	}
	if txn, aborted := l.producers.Update(b, now); aborted {
		l.segments.active().TxnIndex().Add(txn)
	}
	if b.Control() {
		l.flushes.markerEnd.Store(b.LastOffset() + 1)
		// Nobody may ask a follower for its last stable offset, which would also do this.
		l.producers.OnHighWatermark(l.offsets.HighWatermark())
	}
	return l.offsets.AdvanceLogEnd(b.LastOffset() + 1)
}

// rollFor rolls the active segment if it cannot take the batch. A batch that starts below the log
// end always starts a segment, since only a segment's first batch may overlap the one before.
func (l *localLog) rollFor(b batch.Batch, config *Config, now int64) error {
	active := l.segments.active().Info()
	beyondIndex := func() bool { return b.LastOffset()-l.segments.active().BaseOffset() > math.MaxInt32 }
	full := active.Size+int64(b.Size()) > config.segmentBytes()
	if active.Size > 0 && (full || l.rollDueByAge(active, config, now) || beyondIndex() || b.BaseOffset() < l.offsets.LogEnd()) {
		if err := l.roll(); err != nil {
			return err
		}
	}
	if !beyondIndex() {
		return nil
	}
	return l.addSegment(b.BaseOffset()) // Compaction left a gap that is wider than an index can span.
}

// rollDueByAge applies segment.ms, less a jitter that is fixed for each segment.
func (l *localLog) rollDueByAge(active segment.Info, config *Config, now int64) bool {
	if active.Size == 0 || config.SegmentMs == 0 {
		return false
	}
	age := config.SegmentMs
	if spread := min(config.SegmentJitterMs, age); spread > 0 {
		age -= int64(rand.NewPCG(l.jitterSeed, uint64(active.BaseOffset)).Uint64() % uint64(spread))
	}
	return now-active.FirstWrite >= age
}

// rollIf rolls the active segment if it is not empty and meets the condition.
func (l *localLog) rollIf(due func(active segment.Info) bool) error {
	if active := l.segments.active().Info(); active.Size == 0 || !due(active) {
		return nil
	}
	return l.roll()
}

// roll starts a new active segment. The old one is synced later, by a checkpoint or a flush.
func (l *localLog) roll() error {
	if err := l.segments.active().ReleaseBuffers(); err != nil {
		return err
	}
	// No flush syncs a segment without new batches, so a power cut could bring back what was cut off.
	if l.flushes.cutUnsynced {
		l.flushes.cutUnsynced = false
		if err := l.segments.active().Sync(); err != nil {
			return err
		}
	}
	// Before the first checkpoint, a power cut could keep the new segment and lose the empty
	// log.state. Loading would then take a torn tail of the first segment for corruption, unless the
	// journal restores that file.
	if len(l.segments.list) == 1 && l.flushes.recoveryPoint.Load() == 0 && !l.creationJournaled {
		if err := l.files.syncDir(); err != nil {
			return err
		}
	}
	l.dirty.urgent.Store(true)
	return l.addSegment(l.offsets.LogEnd())
}

// addSegment creates an empty segment, and makes it the active one.
func (l *localLog) addSegment(base int64) error {
	s, err := l.files.startSegment(base, l.producers.SnapshotBelow(base))
	if err == nil {
		err = s.CreateFile()
	}
	if err != nil {
		return err
	}
	l.segments.add(s)
	l.flushes.dirChanged = true
	l.dirty.mark()
	return nil
}

// releaseIdle gives up the memory and the preallocated space that only a busy log needs.
func (l *localLog) releaseIdle() error {
	l.segments.tail = segment.Tail{}
	l.dirty.lastAppend.Store(0)
	return l.segments.active().ReleaseBuffers()
}
