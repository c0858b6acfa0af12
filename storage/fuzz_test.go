package storage

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
)

// FuzzRecovery overwrites or cuts one of a log's files: a segment, an index or its state. The log
// must open, and serve in order only batches that were written to it.
func FuzzRecovery(f *testing.F) {
	for file := range uint8(12) {
		f.Add(file, uint16(8), []byte{0xff, 0xff, 0xff, 0x7f}, file%2 == 0, file%3 == 0)
	}
	f.Fuzz(func(t *testing.T, file uint8, position uint16, data []byte, cut, flushed bool) {
		log := newFixture(t, plain(5*filledSize))
		log.fill(13)
		log.AdvanceHighWatermark(log.LogEndOffset())
		written, dir := log.batches(), log.Dir()
		if flushed {
			log.stop()
		} else {
			defer func(abandoned *LogManager) { _ = abandoned.Close(0) }(log.manager)
			log.options.FS = log.memory().Kill()
		}
		names := log.names(dir)
		log.edit(dir+"/"+names[int(file)%len(names)], func(old []byte) []byte {
			at := int(position) % (len(old) + 1)
			if cut {
				old = old[:at]
			}
			return slices.Concat(old[:at], data, old[min(len(old), at+len(data)):])
		})
		manager, err := Open(log.options)
		require.NoError(t, err)
		defer func() { _ = manager.Close(0) }()
		for _, reopened := range manager.Logs() {
			require.NoError(t, reopened.Configure(log.config))
			for offset := reopened.LogStartOffset(); offset < min(reopened.LogEndOffset(), int64(len(written))); offset++ {
				served, err := fetch(reopened, offset, reopened.LogEndOffset(), 1, true)
				if err == nil && len(served) > 0 {
					require.True(t, slices.ContainsFunc(written, func(b batch.Batch) bool { return slices.Equal(b, served[0]) }), "offset %d", offset)
					require.True(t, served[0].BaseOffset() == offset || log.corruptions.Load() > 0, "offset %d was skipped in silence", offset)
				}
			}
		}
	})
}
