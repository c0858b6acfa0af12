package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/storage/internal/segment"
)

func TestRetentionWaitsForRecordsWhoseTimestampsCannotBeRead(t *testing.T) {
	t.Parallel()
	const retentionMs = 1000
	for name, c := range map[string]struct {
		keptBytes int
		stateLost bool
	}{
		"a flushed segment is emptied":               {0, false},
		"a flushed segment keeps only an old record": {filledSize, false},
		"a segment is emptied, with log.state lost":  {0, true},
		"a segment is short, with log.state lost":    {filledSize, true},
	} {
		t.Run(name, func(t *testing.T) {
			config := plain(10 * filledSize)
			config.Delete, config.RetentionMs = true, retentionMs
			f := newFixture(t, config, withJournal)
			f.fill(1)
			require.NoError(t, f.Flush())
			f.clock.Add(2 * retentionMs)
			f.fill(14)
			require.NoError(t, f.Flush())
			f.edit(f.file(0, segment.LogSuffix), func(data []byte) []byte { return data[:c.keptBytes] })
			if c.stateLost {
				f.remove(f.path(stateFile))
			}
			f.awaitJournals()
			f.openOn(f.memory().Kill())
			f.AdvanceHighWatermark(15)

			require.NoError(t, f.applyRetention())
			require.Zero(t, f.LogStartOffset())
			require.Zero(t, f.FirstRetainedOffset(retentionMs, -1, 15))
			_, corrupt := f.FirstCorruptOffset()
			require.True(t, corrupt)

			f.clock.Add(retentionMs + 1)
			require.NoError(t, f.applyRetention())
			require.EqualValues(t, 15, f.LogStartOffset())
		})
	}
}
