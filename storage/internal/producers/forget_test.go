package producers

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
)

func TestForgettingLeavesWhatCameFromAnOffsetOn(t *testing.T) {
	var s StateManager
	var end int64
	write := func(b batch.Batch) {
		b.AssignOffsets(end, 0)
		s.Update(b, 0)
		end++
	}
	record := func(set func(batch.Batch, int64, int16, int32), id int64, sequence int32) batch.Batch {
		b := batch.Build([]batch.Record{{}})
		set(b, id, 0, sequence)
		return b
	}
	idempotent, transactional := batch.Batch.SetProducer, batch.Batch.SetTransaction
	const gone, stillOpen, reused, reusedInTransaction = 1, 2, 3, 4
	write(record(transactional, stillOpen, 0))
	for sequence := range int32(2) {
		write(record(idempotent, gone, sequence))
		write(record(idempotent, reused, sequence))
		write(record(transactional, reusedInTransaction, sequence))
	}
	write(batch.Marker{ProducerID: reusedInTransaction, Commit: true, CoordinatorEpoch: 9}.Batch())
	from := end
	write(record(idempotent, reused, 0))
	write(record(transactional, reusedInTransaction, 0))

	s.ForgetBelow(from)
	require.Nil(t, s.Find(gone))
	require.EqualValues(t, 0, *s.Find(stillOpen).CurrentTxnFirstOffset)
	for _, next := range []batch.Batch{record(idempotent, reused, 1), record(transactional, reusedInTransaction, 1)} {
		_, duplicate, err := s.Check(next)
		require.NoError(t, err)
		require.False(t, duplicate, "producer %d is taken for the earlier one with its ID", next.ProducerID())
	}
	original, duplicate, err := s.Check(record(idempotent, reused, 0))
	require.Equal(t, []any{from, true, nil}, []any{original.BaseOffset, duplicate, err})
	_, duplicate, err = s.Check(batch.Marker{ProducerID: reusedInTransaction, Commit: true}.Batch())
	require.Equal(t, []any{false, nil}, []any{duplicate, err}, "the other cluster's coordinator epoch fences nobody")
}
