package storage

import (
	"hash/maphash"
	"math"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// rollFor makes the active segment one that can take the batch. Only a segment's first batch may
// start below the end of the one before.
func (l *Log) rollFor(b batch.Batch, config *Config, now int64) error {
	active := l.active().Info()
	tooFar := func() bool { return b.LastOffset()-l.active().BaseOffset() > math.MaxInt32 }
	if active.Size > 0 && (active.Size+int64(b.Size()) > config.segmentBytes() || l.aged(active, config, now) || tooFar() || b.BaseOffset() < l.LogEndOffset()) {
		if err := l.roll(); err != nil {
			return err
		}
	}
	if !tooFar() {
		return nil
	}
	return l.addSegment(b.BaseOffset()) // compaction left a gap wider than an index can span
}

var jitterSeed = maphash.MakeSeed()

// aged applies a jitter that is fixed for each segment.
func (l *Log) aged(active segment.Info, config *Config, now int64) bool {
	if active.Size == 0 || config.SegmentMs == 0 {
		return false
	}
	age := config.SegmentMs
	if spread := min(config.SegmentJitterMs, age); spread > 0 {
		age -= int64(maphash.Comparable(jitterSeed, l.active()) % uint64(spread))
	}
	return now-active.FirstWrite >= age
}

// roll starts a new active segment. The old one is synced later, by the caretaker or a flush.
func (l *Log) roll() error {
	if err := l.active().ReleaseBuffers(); err != nil {
		return err
	}
	// Were a power cut to keep a later segment and lose the state file, a torn tail would pass for damage.
	if len(l.segments) == 1 && l.recoveryPoint.Load() == 0 {
		if err := l.manager.files.SyncDir(l.dir); err != nil {
			return err
		}
	}
	l.urgent = true
	return l.addSegment(l.LogEndOffset())
}

func (l *Log) addSegment(base int64) error {
	saved, err := l.snapshotProducers(base)
	if err != nil {
		return err
	}
	s := segment.Open(l.logDir.shared, l.dir, saved)
	if err := s.CreateFile(); err != nil {
		return err
	}
	l.segments = append(l.segments, s)
	l.tail.Clear()
	l.dirChanged = true
	l.touch()
	return nil
}

// snapshotProducers describes a new segment, and writes the producer state at its base, from which
// a truncation replays. The file is not synced: an earlier one can stand in for it.
func (l *Log) snapshotProducers(base int64) (segment.Checkpoint, error) {
	saved, snapshot := segment.Empty(base), l.producers.SnapshotBelow(base)
	if len(snapshot) == 0 {
		return saved, nil
	}
	saved.Info.HasProducers = true
	return saved, vfs.WriteFile(l.manager.files, l.producersPath(base), frame.Seal(producerSnapshot{snapshot}))
}

func (l *Log) producersPath(base int64) string {
	return l.path(segment.Name(base, segment.ProducersSuffix))
}

// removeSegments deletes the files of segments that the state file no longer lists.
func (l *Log) removeSegments(segments []*segment.Segment) error {
	for _, s := range segments {
		if err := s.Remove(); err != nil {
			return err
		}
		if err := l.manager.files.Remove(l.producersPath(s.BaseOffset())); err != nil {
			return err
		}
	}
	return nil
}
