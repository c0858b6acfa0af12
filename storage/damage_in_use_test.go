package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/storage/internal/segment"
)

// The bytes of a batch that its checksum does not cover, apart from the checksum itself.
const uncoveredBytes = 17

func TestDamageToAVerifiedBatchIsNotCopiedToAReader(t *testing.T) {
	t.Parallel()
	for position := range 3 * filledSize {
		for _, fromTail := range []bool{true, false} {
			f := newFixture(t, plain(1<<20))
			f.fill(3)
			if !fromTail {
				f.restart()
			}
			located, err := f.Read(0, f.LogEndOffset(), 1<<20, true)
			require.NoError(t, err)
			f.flip(f.file(0, segment.LogSuffix), position)
			if data := make([]byte, located.Len()); position%filledSize < uncoveredBytes {
				err = located.ReadPart(data, 0)
			} else {
				err = located.ReadInto(data)
			}
			located.Release()
			require.Error(t, err, "byte %d", position)
			_, corrupt := f.FirstCorruptOffset()
			require.True(t, corrupt, "byte %d", position)
			f.stop()
		}
	}
}

func TestTheHoleInASegmentThatWasCutWhileInUseIsNotCopiedToAReader(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(1<<20))
	f.fill(3)
	f.edit(f.file(0, segment.LogSuffix), func(data []byte) []byte { return data[:filledSize] })
	f.fill(1)
	located, err := f.Read(0, f.LogEndOffset(), 1<<20, true)
	require.NoError(t, err)
	defer located.Release()
	require.Error(t, located.ReadPart(make([]byte, located.Len()), 0))
	_, corrupt := f.FirstCorruptOffset()
	require.True(t, corrupt)
}

func TestATruncationTakesNoProducerStateFromADamagedBatch(t *testing.T) {
	t.Parallel()
	const producerIDEnd = 50
	f := newFixture(t, plain(1<<20))
	f.putInTxn(6, "a", "first")
	f.putInTxn(6, "b", "second")
	f.flip(f.file(0, segment.LogSuffix), producerIDEnd)
	f.mu.Lock()
	state, err := producerRollback{f.local.files, f.local.segments.list, &f.local.producers, none}.stateAt(2, 0)
	f.mu.Unlock()
	require.NoError(t, err)
	require.Equal(t, 1, state.Count())
}
