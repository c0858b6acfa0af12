package storage

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/journal"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// replayWriteBytes is how many bytes of adjacent entries are gathered for one write to a segment.
const replayWriteBytes = 1 << 20

var (
	errFlushedLost = errors.New("batches that were flushed are missing or corrupt")
	errEntriesLost = errors.New("some of the log's entries in the journal are lost")
)

// journaledState is what a log's entries in the journal say, apart from their batches.
type journaledState struct {
	// flushed is how far the log had been flushed, which a flushNote may say instead. It is zero if that
	// is not beyond the checkpoint.
	flushed journal.End
	note    epochNote
	// untrusted means that entries may be lost, and incomplete that some certainly are.
	untrusted, incomplete bool
}

// durableBytes returns how much of a segment has been synced, or written again from the journal.
func (s *journaledState) durableBytes(base int64) int64 {
	switch {
	case base < s.flushed.Segment:
		return math.MaxInt64
	case base == s.flushed.Segment:
		return s.flushed.Position
	}
	return 0
}

// replayJournal resumes the log's stream, and writes the batches that follow the checkpoint to their
// segments. It writes them whatever the files seem to hold, because the page cache may show bytes that a
// failed sync never stored. The loader then reads them like any other batches past the recovery point.
func (r *loader) replayJournal(saved *checkpointState) error {
	l, at, recovery := r.log, saved.Journal, r.log.dirJournal.recovery
	if at == nil {
		r.adoptFormerStream()
		return nil
	}
	var (
		stream   *journal.Stream
		entries  []journal.RecoveredEntry
		complete bool
	)
	if recovery != nil && recovery.ID() == at.JournalID && at.DirName == l.id.dirName() {
		stream, entries, complete = recovery.Claim(at.Key, at.Sequence, l.journalLog)
	}
	if stream == nil {
		return r.resumeWithoutJournal(at)
	}
	l.creationJournaled = l.flushes.neverSynced
	if saved.FlushesAll {
		l.stream.Store(stream)
	} else {
		l.leaving.Store(stream)
	}
	r.journaled.incomplete = !complete || recovery.Dropped(at.Key)
	r.journaled.untrusted = r.journaled.incomplete || recovery.Corrupt(at.Key)
	if recovery.IsHeld(at.Key) {
		r.heldKey, r.repaired = &at.Key, true
	}
	if stream.NeedsCheckpoint() {
		l.dirty.mark()
	}

	w := segmentWriter{files: r.files}
	var newestEpochs *journal.RecoveredEntry
	for i := range entries {
		e := &entries[i]
		switch e.Kind {
		case journal.Epochs:
			newestEpochs = e
		case journal.Batches:
			if err := w.add(e); err != nil {
				return err
			}
		}
		if e.Flushed && e.End.Offset > max(r.journaled.flushed.Offset, saved.recoveryPoint()) {
			r.journaled.flushed = e.End
		}
	}
	if err := w.flush(); err != nil || newestEpochs == nil {
		return err
	}
	payload, err := newestEpochs.AppendPayload(nil)
	if err != nil {
		return err
	}
	return frame.Open(payload, &r.journaled.note)
}

// adoptFormerStream is for a log that had left the journal with its first checkpoint, and crashed before the
// journal knew. Its next checkpoint or its deletion cancels the stream, which would otherwise create the log again
// once that is gone.
func (r *loader) adoptFormerStream() {
	l, j := r.log, r.log.dirJournal
	key, found := j.checkpointed[logAt{r.files.dir, l.id.TopicID}]
	if !found || j.recovery == nil || j.recovery.IsHeld(key) {
		return
	}
	if stream, _, _ := j.recovery.Claim(key, 0, l.journalLog); stream != nil {
		l.leaving.Store(stream)
		l.dirty.mark()
	}
}

// resumeWithoutJournal deals with a log that has been moved by hand, or whose journal has been removed. The
// clean-shutdown marker of its present directory says nothing of what it has left in another's journal.
func (r *loader) resumeWithoutJournal(at *journalPosition) error {
	own, found := r.log.dirJournal, false
	for _, d := range own.allDirs {
		left := d.journal.recovery
		if left == nil || left.ID() != at.JournalID {
			continue
		}
		if found = true; &d.journal == own || at.DirName != r.log.id.dirName() {
			continue
		}
		if left.HasFlushedAfter(at.Key, at.Sequence) {
			return fmt.Errorf("its latest records are in the journal of the directory that it was moved from; stop the broker, and move it back to %s", d.path)
		}
		// The next checkpoint no longer names that journal, which is about to drop the log's older entries.
		r.journaled.incomplete, r.repaired = left.Dropped(at.Key), true
	}
	if comesFromAbsentDir := !found && (own.recovery != nil || len(own.logDir.options.OfflineDirs) > 0); comesFromAbsentDir && r.cleanShutdown {
		if own.started.Load() {
			return errors.New("it has been moved here from a directory that is absent, and may lack its latest records; restart the broker to load it")
		}
		// The marker goes before the log's next checkpoint, which no longer shows where the log came from.
		if err := own.logDir.removeCleanShutdownMarker(); err != nil {
			return err
		}
		r.cleanShutdown = false
		own.markerWithdrawn.Store(true)
	}
	if r.journaled.untrusted = !r.cleanShutdown || r.journaled.incomplete; r.journaled.untrusted {
		r.files.shared.Logger.Error("the journal with the log's latest records is missing, and no clean stop is known, "+
			"so the log is not trusted to have all that it acknowledged", zap.String("log", r.files.dir))
	}
	return nil
}

// unclaimStream gives the stream back after the log has failed to load.
func (r *loader) unclaimStream() {
	if stream, recovery := r.log.anyStream(), r.log.dirJournal.recovery; stream != nil && recovery != nil {
		recovery.Unclaim(stream)
	}
}

// segmentWriter writes the batches of journal entries to their places.
type segmentWriter struct {
	files logFiles
	// pending is the bytes that have not been written yet. They end at end.
	pending []byte
	end     journal.End
}

func (w *segmentWriter) add(e *journal.RecoveredEntry) (err error) {
	if e.End.Segment != w.end.Segment || e.End.Position-int64(e.Size) != w.end.Position || len(w.pending) >= replayWriteBytes {
		if err := w.flush(); err != nil {
			return err
		}
	}
	w.end = e.End
	w.pending, err = e.AppendPayload(w.pending)
	return err
}

func (w *segmentWriter) flush() error {
	data := w.pending
	if w.pending = w.pending[:0]; len(data) == 0 {
		return nil
	}
	return vfs.With(w.files.fs(), w.files.path(segment.Name(w.end.Segment, segment.LogSuffix)), vfs.Ensure, func(f vfs.File) error {
		_, err := f.WriteAt(data, w.end.Position-int64(len(data)))
		return err
	})
}

// keepFlushed follows the replay of the active segment. If that has stopped short of what was flushed, the
// rest is corrupt and not torn. The segment then keeps its bytes and its offsets, so that it can be
// repaired, and so that no offset is given to another record.
func (r *loader) keepFlushed(later *[]int64) error {
	l, flushed, active := r.log, r.journaled.flushed, r.log.segments.active()
	end, base := l.offsets.LogEnd(), active.BaseOffset()
	if end >= flushed.Offset {
		return nil
	}
	size, next := flushed.Position, flushed.Offset
	if base < flushed.Segment {
		if len(*later) == 0 || (*later)[0] > flushed.Segment {
			*later, r.sizes[flushed.Segment] = slices.Insert(*later, 0, flushed.Segment), 0
			if err := ensureFile(r.files.fs(), r.files.path(segment.Name(flushed.Segment, segment.LogSuffix))); err != nil {
				return err
			}
		}
		if size, next = r.sizes[base], (*later)[0]; next <= end {
			return nil
		}
	}
	l.markCorrupt(end, errFlushedLost)
	r.mayHaveLostFlushed()
	for l.offsets.LogEnd() < next {
		end := segment.Cursor{Position: max(size, active.Info().Size+1), Offset: next}
		if _, err := r.replayPastCorruption(end, epochs.Snapshot{History: *r.expected, End: next}); err != nil {
			return err
		}
	}
	return nil
}

// finishJournalReplay follows the replay of the last segment.
func (r *loader) finishJournalReplay() {
	l := r.log
	l.flushes.flushed.Store(max(l.flushes.flushed.Load(), r.journaled.flushed.Offset))
	if r.journaled.incomplete {
		l.markCorrupt(l.offsets.LogEnd(), errEntriesLost)
	}
}
