package storage

import (
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// This file has what a log offers to tiered storage, which keeps the log's older records somewhere else.

// Memory holds whole batches that have been checked, such as a part of a remote segment.
type Memory interface {
	// Bytes must stay the same until Release.
	Bytes() []byte
	Release()
}

// SliceOf returns a Slice of the bytes from one position to another, which are the batches below the offset next.
// The Slice releases memory, and so must not be empty.
func SliceOf(memory Memory, from, to int, next int64) Slice {
	return Slice{memory: memory, extent: segment.Extent{From: int64(from), To: int64(to), NextOffset: next}}
}

// InMemory returns the batches if they are not in a file, and nil otherwise. They are valid until Release.
func (s Slice) InMemory() []byte {
	if s.memory == nil {
		return nil
	}
	return s.memory.Bytes()[s.extent.From:s.extent.To]
}

// FirstRetainedOffset returns where the log would start under a retention by time and by size, for each of which a
// negative value is no limit. It is not beyond limit.
func (l *Log) FirstRetainedOffset(retentionMs, retentionBytes, limit int64) int64 {
	config := Config{RetentionMs: retentionMs, RetentionBytes: retentionBytes}
	return l.view().firstRetainedOffset(&config, min(limit, l.LastStableOffset()), l.LogDir().options.nowMs())
}

// SizeFrom returns the bytes of the segments that begin at or after an offset, and whether a closed segment has any
// batch from there on.
func (l *Log) SizeFrom(offset int64) (bytes int64, closed bool) {
	segments := l.view().segments
	for _, s := range segments.From(offset) {
		if info := s.Info(); info.BaseOffset >= offset {
			bytes += info.Size
		}
	}
	return bytes, segments.Active().BaseOffset() > offset
}
