package storage

import (
	"cmp"

	"go.uber.org/zap"
)

// Each segment takes about a kilobyte of memory, and a place in every checkpoint of its log. A log
// that has maxLogSegments, or whose directory has maxDirSegments besides the active ones, therefore
// treats segment.bytes and segment.ms as no lower than these minimums.
const (
	maxLogSegments, maxDirSegments = 20_000, 500_000

	limitedSegmentBytes = 16 << 20
	limitedSegmentMs    = 24 * 60 * 60 * 1000
)

// limitRolls returns the settings by which an append rolls segments. The caller holds mu.
func (l *Log) limitRolls(config *Config) *Config {
	tooMany := len(l.local.segments.list) >= l.LogDir().options.maxLogSegments || l.LogDir().rolledSegments.Load() >= maxDirSegments
	// The jitter could otherwise bring the age close to zero again.
	minAge := cmp.Or(config.SegmentMs, limitedSegmentMs+config.SegmentJitterMs) - config.SegmentJitterMs
	if !tooMany || config.segmentBytes() >= limitedSegmentBytes && minAge >= limitedSegmentMs {
		return config
	}
	if !l.claim.rollsLimited {
		l.claim.rollsLimited = true
		l.LogDir().options.Logger.Warn("there are too many segments, so this log rolls only after 16 MiB or a day; raise segment.bytes or segment.ms, or lower the retention",
			zap.String("log", l.Dir()), zap.Int("segments", len(l.local.segments.list)), zap.Int64("segments_in_directory", l.LogDir().rolledSegments.Load()))
	}
	limited := *config
	limited.SegmentBytes = max(config.segmentBytes(), limitedSegmentBytes)
	if minAge < limitedSegmentMs {
		limited.SegmentMs, limited.SegmentJitterMs = max(config.SegmentMs, limitedSegmentMs), 0
	}
	return &limited
}
