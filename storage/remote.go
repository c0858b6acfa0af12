package storage

// This file has what a log offers to tiered storage, which keeps the log's older records somewhere else.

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
