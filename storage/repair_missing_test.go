package storage

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func always() bool { return true }

// loseStateAnd restarts the log without its checkpoint and some segments, and then once more.
func (f *fixture) loseStateAnd(bases ...int64) {
	f.restart(func() {
		f.remove(f.path(stateFile))
		for _, base := range bases {
			f.remove(f.file(base, segment.LogSuffix))
		}
	})
	f.restart()
}

// fillEpochs appends one batch in each of the epochs.
func (f *fixture) fillEpochs(epochs ...int32) {
	for _, epoch := range epochs {
		require.NoError(f.t, f.AssignEpochStartOffset(epoch, f.LogEndOffset()))
		f.fill(1)
	}
}

// withEpochs returns a log with three batches in each segment.
func withEpochs(t *testing.T, epochs ...int32) *fixture {
	f := newFixture(t, plain(3*filledSize), withJournal)
	f.fillEpochs(epochs...)
	return f
}

func TestNoReadCrossesAMissingSegment(t *testing.T) {
	t.Parallel()
	f := withEpochs(t, make([]int32, 12)...)
	f.clock.Add(1)
	f.fill(1)
	original := f.batches()
	f.loseStateAnd(6)
	served, err := fetchFrom(f.Log, 0)
	require.ErrorIs(t, err, kerr.CorruptMessage)
	require.Equal(t, original[:6], served)
	_, _, err = f.OffsetForTime(epochMs+1, 13)
	require.ErrorIs(t, err, kerr.CorruptMessage)
	require.ErrorIs(t, f.ClearCorruptionIfIntact(always), kerr.CorruptMessage)

	require.NoError(t, f.commitAndDeleteBefore(3))
	f.crash()
	f.requireCorruptFrom(3)
	_, err = fetchFrom(f.Log, 7)
	require.ErrorIs(t, err, kerr.CorruptMessage)
	require.Equal(t, []OffsetRange{span(6, 9)}, f.giveUp())
	require.Equal(t, without(recordsOf(t, 3, original...), span(6, 9)), f.records())
}

func TestAMissingSegmentStopsCountingOnceRetentionHasPassedIt(t *testing.T) {
	t.Parallel()
	f := withEpochs(t, make([]int32, 12)...)
	original := f.batches()
	f.loseStateAnd(3)
	require.NoError(t, f.commitAndDeleteBefore(6))
	f.requireCorruptFrom(6)
	require.NoError(t, f.commitAndDeleteBefore(9))
	f.requireIntact(original[9:])
}

func TestTheMarkOfAnEarlierReleaseStillStandsForMissingSegments(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(3*filledSize))
	f.fill(9)
	f.loseStateAnd(3)
	require.NoError(t, f.updateAndCheckpoint(func() { f.local.corruption.offset.Store(0) }))
	f.restart()
	_, err := fetchFrom(f.Log, 0)
	require.ErrorIs(t, err, kerr.CorruptMessage)
}

func TestTheGapsOfACompactedLogThatLostItsStateAreSettled(t *testing.T) {
	t.Parallel()
	for _, alone := range []bool{true, false} {
		f := newFixture(t, compacted(3*filledSize), withJournal)
		for _, key := range "abcdefcfg" {
			f.put(string(key), "thirty-one bytes of value, all.")
		}
		f.rollAndCompact()
		want, other := f.records(), f.replicaWith(f.batches())
		f.loseStateAnd()
		_, err := fetchFrom(f.Log, 0)
		require.ErrorIs(t, err, kerr.CorruptMessage)
		if alone {
			require.NoError(t, f.ClearCorruptionIfIntact(always))
		} else {
			f.requireRepairsItself(other)
		}
		f.requireIntact(f.batches())
		require.Equal(t, want, f.records())
	}
}

func TestAMissingSegmentIsRestoredThoughTheFirstBatchIsCorruptToo(t *testing.T) {
	t.Parallel()
	f := withEpochs(t, make([]int32, 9)...)
	original := f.batches()
	other := f.replicaWith(original)
	f.restart(func() { f.flip(f.file(0, segment.LogSuffix), 80) })
	f.loseStateAnd(3)
	f.requireRepairsItself(other)
	require.Equal(t, original, f.batches())
}

func TestARepairLearnsTheEpochsThatBeganInAMissingSegment(t *testing.T) {
	t.Parallel()
	for _, missing := range [][]int32{{1, 1, 5}, {1, 5, 5}, {5, 5, 5}, {1, 3, 5}, {2, 3, 4}, {1, 1, 1}} {
		t.Run(fmt.Sprint(missing), func(t *testing.T) {
			f := withEpochs(t, slices.Concat([]int32{1, 1, 1}, missing, []int32{5, 5, 5})...)
			original, history := f.batches(), f.view().epochs.History
			other, diverged := f.replicaWith(original), withEpochs(t, 1, 1, 1)
			for range 6 {
				diverged.put("never", "committed")
			}
			f.loseStateAnd(3)
			result, err := f.Repair(repairOptions(false, diverged))
			require.NoError(t, err)
			require.False(t, result.Applied)
			f.requireRepairsItself(diverged, other)
			require.Equal(t, original, f.batches())
			require.Equal(t, history, f.view().epochs.History)
		})
	}
}

func TestAReplicaThatEndsInAMissingSegmentRestoresUncommittedBatchesOnlyForTheOperator(t *testing.T) {
	t.Parallel()
	for _, committed := range []bool{true, false} {
		for _, end := range []int64{5, 6} {
			f := withEpochs(t, 1, 1, 1, 1, 3, 3, 5, 5, 5)
			original, short := f.batches(), newFixture(t, f.config)
			require.NoError(t, short.AppendReplicated(slices.Concat(original[:end]...)))
			if committed {
				short.AdvanceHighWatermark(end)
			}
			f.loseStateAnd(3)
			require.False(t, f.CanCompareEpoch(3, end))
			require.False(t, f.CanCompareEpoch(1, 6))
			require.True(t, f.CanCompareEpoch(1, 3) && f.CanCompareEpoch(5, 7))
			result, err := f.Repair(repairOptions(false, short))
			require.NoError(t, err)
			require.Equal(t, committed && end == 6, result.Applied)
			if !result.Applied {
				f.giveUp(withEpochs(t, 1, 1, 1, 1, 1), short)
			}
			f.crash()
			f.requireIntact(f.batches())
			require.Equal(t, without(recordsOf(t, 0, original...), span(end, 6)), f.records())
			require.EqualValues(t, 3, f.EpochAt(5))
		}
	}
}

func TestATransactionThatWasAbortedInAMissingSegmentStaysHidden(t *testing.T) {
	t.Parallel()
	for _, alone := range []bool{true, false} {
		f := newFixture(t, plain(100), withJournal)
		f.putInTxn(1, "aborted", "v")
		f.endTxn(1, false)
		f.putInTxn(1, "committed", "v")
		f.endTxn(1, true)
		other := f.replicaWith(f.batches())
		f.loseStateAnd(1)
		f.AdvanceHighWatermark(4)
		_, _, err := f.ReadCommitted(0, 4, 1<<20, true)
		require.ErrorIs(t, err, kerr.CorruptMessage)
		if alone {
			f.giveUp()
		} else {
			f.requireRepairsItself(other)
		}
		require.Equal(t, map[string]string{"committed": "v"}, f.table())
	}
}

func TestABatchWhoseMarkerIsCompactedAwayIsNotRestored(t *testing.T) {
	t.Parallel()
	for _, loseState := range []bool{false, true} {
		f := newFixture(t, compacted(0), withJournal)
		f.put("a", "v")
		f.putInTxn(1, "superseded", "old")
		f.add(batch.Build([]batch.Record{{Key: []byte("b"), Value: []byte("v")}, {Key: []byte("c"), Value: []byte("old")}}))
		f.put("d", "v")
		f.endTxn(1, true)
		f.put("superseded", "new")
		f.put("c", "new")
		other, want := f.replicaWith(f.batches()), f.table()
		f.forgetProducers()
		f.compactTimes(4)
		f.corruptBatches(0, 3)
		if loseState {
			f.loseStateAnd()
		}
		f.requireRepairsItself(other)
		require.Equal(t, want, f.table())
	}
}

func TestAnOpenTransactionInAMissingSegmentOfACompactedLogIsRestored(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(100), withJournal)
	f.put("a", "v")
	f.putInTxn(1, "open", "v")
	f.put("b", "v")
	original := f.batches()
	other := f.replicaWith(original)
	f.loseStateAnd(1)
	other.endTxn(1, true)
	other.AdvanceHighWatermark(4)
	_, err := f.Repair(repairOptions(false, other))
	require.NoError(t, err)
	require.Equal(t, original, f.batches())
}
