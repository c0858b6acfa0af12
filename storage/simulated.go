//go:build sim

package storage

// This file is how test/sim looks into a log. No other build has it. The simulation runs one goroutine at a
// time, so these read without the locks, which a paused or dead broker may hold for ever.

// SegmentFile is where one segment's batches are.
type SegmentFile struct {
	Path       string
	BaseOffset int64
}

// PeekSegments lists the log's segments. Unless settled is set, their files are just being replaced or removed.
func (l *Log) PeekSegments() (files []SegmentFile, settled bool) {
	if settled = l.layoutMu.TryRLock(); settled {
		l.layoutMu.RUnlock()
	}
	files = make([]SegmentFile, len(l.local.segments.list))
	for i, s := range l.local.segments.list {
		files[i] = SegmentFile{s.File().Path(), s.BaseOffset()}
	}
	return files, settled
}
