package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// removeTombstones compacts until the tombstones that the log has are gone.
func (f *fixture) removeTombstones() {
	f.rollAndCompact()
	f.clock.Add(2 * f.config.DeleteRetentionMs)
	f.rollAndCompact()
}

// corruptBatch flips a bit in the last byte of the batch at an offset.
func (f *fixture) corruptBatch(offset int64) { f.corruptBatches(offset) }

// corruptBatches is corruptBatch for the batches that end at several offsets.
func (f *fixture) corruptBatches(offsets ...int64) {
	var flips []func()
	for _, offset := range offsets {
		s := f.view().segments.For(offset)
		at, _, err := s.FindTruncationPoint(offset+1, f.view().epochs)
		require.NoError(f.t, err)
		flips = append(flips, func() { f.flip(s.File().Path(), int(at.Position)-1) })
	}
	f.restart(flips...)
}

// forgetProducers lets the producers expire, so that compaction can remove their last batches and markers.
func (f *fixture) forgetProducers() {
	f.clock.Add(f.LogDir().options.ProducerExpiry.Milliseconds() + 1)
	f.expireProducers()
}

func (f *fixture) requireRepairsItself(others ...*fixture) {
	result, err := f.Repair(repairOptions(false, others...))
	require.NoError(f.t, err)
	require.Empty(f.t, result.Lost)
	require.True(f.t, result.Applied)
	f.restart()
	f.requireIntact(f.batches())
}

func TestCompactedLogsWithoutTombstonesRepairEachOther(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		random, first := rand.New(rand.NewPCG(seed, 0)), newFixture(t, compacted(1000), withJournal)
		for range 60 {
			first.put(fmt.Sprint(random.IntN(20)), []string{"", "v", "w"}[random.IntN(3)])
		}
		second := newFixture(t, first.config, withJournal)
		require.NoError(t, second.AppendReplicated(slices.Concat(first.batches()...)))
		first.removeTombstones()
		second.removeTombstones()
		require.Positive(t, second.CleanedOffset())
		want := first.records()
		victims := random.Perm(len(want))
		if seed%2 == 0 { // Neither replica can read its way across the gap between two neighbours.
			victims = random.Perm(2)
			at := random.IntN(len(want) - 1)
			victims[0], victims[1] = at+victims[0], at+victims[1]
		}
		first.corruptBatch(want[victims[0]].offset)
		second.corruptBatch(want[victims[1]].offset)
		first.requireRepairsItself(second)
		second.requireRepairsItself(first)
		require.Equal(t, want, first.records(), "seed %d", seed)
		require.Equal(t, want, second.records(), "seed %d", seed)
	}
}

func TestABatchBetweenGapsThatIsSoundNowhereIsNotTakenForAGap(t *testing.T) {
	t.Parallel()
	for _, victim := range offsetsWithGaps {
		f, other := newFixture(t, compacted(0), withJournal), newFixture(t, compacted(0), withJournal)
		for _, each := range []*fixture{f, other} {
			each.replicateAt(offsetsWithGaps...)
			each.corruptBatch(victim)
		}
		lost := f.giveUp(other)
		require.Len(t, lost, 1)
		require.True(t, lost[0].From <= victim && victim < lost[0].To, "%d is not in %v", victim, lost)
	}
}

func TestABatchWithADeletedKeyIsNotRestoredFromAReplicaThatMissedTheTombstone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(0), withJournal)
	f.add(batch.Build([]batch.Record{{Key: []byte("deleted"), Value: []byte("v")}, {Key: []byte("kept"), Value: []byte("v")}}))
	stale := f.replicaWith(f.batches())
	f.put("deleted", "")
	f.put("later", "v")
	current := f.replicaWith(f.batches())
	f.removeTombstones()
	f.corruptBatch(1)
	result, err := f.Repair(repairOptions(false, stale))
	require.NoError(t, err)
	require.False(t, result.Applied)
	f.requireRepairsItself(stale, current)
	require.Equal(t, map[string]string{"kept": "v", "later": "v"}, f.table())
}

func TestACorruptTombstoneIsNotReplacedByTheGapThatAnotherReplicaHasThere(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(0))
	f.put("deleted", "v")
	f.put("deleted", "")
	f.put("other", "v")
	other := f.replicaWith(f.batches())
	other.removeTombstones()
	f.corruptBatch(1)
	result, err := f.Repair(repairOptions(false, other))
	require.NoError(t, err)
	require.False(t, result.Applied, "the key would come back")
}

func TestABatchWithATombstoneIsNotReplacedByACopyThatHasLostIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(0))
	f.put("deleted", "v")
	f.add(batch.Build(slices.Concat(recordsFor("deleted", ""), recordsFor("kept", "v"))))
	f.put("other", "v")
	other := f.replicaWith(f.batches())
	other.removeTombstones()
	f.corruptBatch(2)
	result, err := f.Repair(repairOptions(false, other))
	require.NoError(t, err)
	require.False(t, result.Applied, "the key would come back")
}

func TestAMissingSegmentIsRestoredWithEveryRecordOfARepeatedKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(300))
	for i := range 12 {
		f.put("key", fmt.Sprint(i))
	}
	original, bases := f.batches(), f.bases()
	other := f.replicaWith(original)
	f.restart(func() {
		f.remove(f.path(stateFile))
		f.remove(f.file(bases[1], segment.LogSuffix))
	})
	require.Error(t, f.VerifyHolds(span(0, bases[1]+1), func() bool { return true }))
	require.NoError(t, f.VerifyHolds(span(bases[2], 12), func() bool { return true }))

	// A replica that may have lost segments cannot vouch that nothing was there.
	data, err := f.SoundBatches(SoundBatchesQuery{From: bases[1], To: bases[2], CleanedOffset: none, CompactedOffset: 12})
	require.NoError(t, err)
	require.Empty(t, data)

	f.requireRepairsItself(other)
	require.Equal(t, original, f.batches())
}

func TestARestoredBatchThatRecoveryCouldNotReadCountsForItsProducer(t *testing.T) {
	t.Parallel()
	config := plain(0)
	config.FlushMessages = 1
	f := newFixture(t, config, withJournal)
	f.fill(1)
	require.NoError(t, f.Flush())
	opening := f.keyed("aborted", string(make([]byte, 2000))) // It is too large for the journal.
	opening.SetTransaction(7, 0, 0)
	f.add(opening)
	f.fill(1)
	f.add(batch.Marker{ProducerID: 7, Timestamp: f.clock.Load()}.Batch())
	require.NoError(t, f.Flush())
	original := f.batches()
	f.options.FS = f.memory().Kill()
	f.flip(f.file(0, segment.LogSuffix), filledSize+500)
	f.openOn(f.options.FS)
	f.requireCorruptFrom(1)

	f.requireRepairsItself(f.replicaWith(original))
	require.Equal(t, slices.Concat(original...), slices.Concat(f.batches()...))
	f.AdvanceHighWatermark(4)
	slice, aborted, err := f.ReadCommitted(0, 4, 1<<20, true)
	slice.Release()
	require.NoError(t, err)
	require.Equal(t, []AbortedTxn{{7, 1}}, aborted)
}

// table returns what a read_committed consumer of the whole log ends up with.
func (f *fixture) table() map[string]string {
	f.AdvanceHighWatermark(f.LogEndOffset())
	require.Equal(f.t, f.LogEndOffset(), f.LastStableOffset(), "a transaction has lost its marker")
	values := map[string]string{}
	for _, r := range f.committedRecords(0, 1<<20) {
		if values[r.key] = r.value; r.value == "" {
			delete(values, r.key)
		}
	}
	return values
}

func (f *fixture) compactTimes(rounds int) {
	for range rounds {
		f.rollAndCompact()
		f.clock.Add(2 * f.config.DeleteRetentionMs)
	}
}

// recordsFor returns one record; an empty value makes a tombstone.
func recordsFor(key, value string) []batch.Record {
	if value == "" {
		return []batch.Record{{Key: []byte(key)}}
	}
	return []batch.Record{{Key: []byte(key), Value: []byte(value)}}
}

func TestRepairsBetweenLogsAtDifferentStagesOfCompactionChangeNoKey(t *testing.T) {
	t.Parallel()
	for seed := range uint64(240) {
		random := rand.New(rand.NewPCG(seed, 0))
		logs := [2]*fixture{newFixture(t, compacted(1000), withJournal), newFixture(t, compacted(1000), withJournal)}
		for i := range 40 {
			key, value, producer := fmt.Sprint(random.IntN(8)), []string{"", fmt.Sprint(i)}[min(1, random.IntN(3))], random.Int64N(3)
			if producer == 0 {
				logs[0].add(batch.Build(slices.Concat(recordsFor(key, value), recordsFor(fmt.Sprint(random.IntN(30)), "v"))))
			} else if logs[0].putInTxn(producer, key, value); random.IntN(2) == 0 {
				logs[0].endTxn(producer, random.IntN(3) > 0)
			}
		}
		logs[0].abortOpenTransactions()
		require.NoError(t, logs[1].AppendReplicated(slices.Concat(logs[0].batches()...)))
		want := logs[0].table()
		var offsets [2][]int64
		counts := [2]map[int64]int32{{}, {}}
		for i, f := range logs {
			if random.IntN(2) == 0 {
				f.forgetProducers()
			}
			f.compactTimes(random.IntN(5))
			for _, b := range f.batches() {
				offsets[i], counts[i][b.LastOffset()] = append(offsets[i], b.LastOffset()), b.Count()
			}
		}
		var victims [2][]int64
		for i := range logs {
			first := random.IntN(len(offsets[i]) - 1)
			victims[i] = offsets[i][first : first+1+random.IntN(2)]
		}
		// Neighbours make one corrupt range, which also covers the gap between them.
		if victims[0][0] <= slices.Max(victims[1]) && victims[1][0] <= slices.Max(victims[0]) {
			continue
		}
		logs[0].corruptBatches(victims[0]...)
		logs[1].corruptBatches(victims[1]...)
		hasCopy := func(i int) bool {
			victim := victims[i][0]
			return len(victims[i]) == 1 && slices.Contains(offsets[1-i], victim) && counts[0][victim] == counts[1][victim]
		}
		var repaired [2]bool
		for _, i := range []int{0, 1, 0} {
			result, err := logs[i].Repair(repairOptions(false, logs[1-i]))
			require.NoError(t, err, "seed %d", seed)
			repaired[i] = repaired[i] || result.Applied
		}
		for i, f := range logs {
			if !repaired[i] {
				// The log can be copied from the other instead, if that is whole.
				require.True(t, repaired[1-i] || !hasCopy(0) || !hasCopy(1), "seed %d", seed)
				continue
			}
			require.Equal(t, want, f.table(), "seed %d", seed)
			require.Equal(t, want, f.replicaWith(f.batches()).table(), "seed %d", seed)
			f.compactTimes(3)
			require.Equal(t, want, f.table(), "seed %d", seed)
		}
	}
}
