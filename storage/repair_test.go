package storage

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func repairOptions(acceptLoss bool, others ...*fixture) RepairOptions {
	options := RepairOptions{AcceptLoss: acceptLoss, Wanted: func() bool { return true }}
	for _, other := range others {
		options.Replicas = append(options.Replicas, other.SoundBatches)
	}
	return options
}

// giveUp repairs the log, and returns what is lost.
func (f *fixture) giveUp(others ...*fixture) (lost []OffsetRange) {
	end, highWatermark := f.LogEndOffset(), f.HighWatermark()
	result, err := f.Repair(repairOptions(true, others...))
	require.NoError(f.t, err)
	require.True(f.t, result.Applied)
	require.Equal(f.t, [2]int64{end, highWatermark}, [2]int64{f.LogEndOffset(), f.HighWatermark()})
	for _, each := range result.Lost {
		lost = extend(lost, each.OffsetRange)
	}
	return lost
}

// replicaWith returns another log that has copied the batches.
func (f *fixture) replicaWith(batches []batch.Batch) *fixture {
	replica := newFixture(f.t, f.config)
	require.NoError(f.t, replica.AppendReplicated(slices.Concat(batches...)))
	replica.AdvanceHighWatermark(replica.LogEndOffset())
	return replica
}

// without returns the records outside the ranges.
func without(records []record, lost ...OffsetRange) []record {
	return append([]record(nil), slices.DeleteFunc(slices.Clone(records), func(r record) bool {
		return slices.ContainsFunc(lost, func(l OffsetRange) bool { return l.From <= r.offset && r.offset < l.To })
	})...)
}

func span(from, to int64) OffsetRange { return OffsetRange{From: from, To: to} }

func TestAFlippedBitAnywhereCostsOnlyItsOwnBatch(t *testing.T) {
	t.Parallel()
	for _, victim := range []int64{10, 14, 19, 24} {
		for position := range filledSize {
			f, original := threeSegments(t)
			f.AdvanceHighWatermark(25)
			base := victim / 10 * 10
			f.restart(func() { f.flip(f.file(base, segment.LogSuffix), int(victim-base)*filledSize+position) })
			require.Equal(t, []OffsetRange{span(victim, victim+1)}, f.giveUp(), "byte %d", position)
			f.crash()
			f.requireIntact(f.batches())
			require.Equal(t, without(recordsOf(t, 0, original...), span(victim, victim+1)), f.records())
			require.EqualValues(t, 25, f.add(f.keyed("next", "v")).BaseOffset)
		}
	}
}

func TestARepairChangesNothingUntilTheLossIsAccepted(t *testing.T) {
	t.Parallel()
	f, original := threeSegments(t)
	require.NoError(t, f.checkpoint())
	f.flip(f.file(10, segment.LogSuffix), 3*filledSize+80)
	before := f.names(f.Dir())
	result, err := f.Repair(repairOptions(false))
	require.NoError(t, err)
	require.Equal(t, RepairResult{Lost: []LostRange{{OffsetRange: span(13, 14), Cause: "the batch fails its CRC check"}}}, result)
	f.requireCorruptFrom(13)
	require.NotContains(t, strings.Join(f.names(f.Dir()), " "), "corrupt")
	require.Subset(t, f.names(f.Dir()), before)

	result, err = f.Repair(repairOptions(true))
	require.NoError(t, err)
	saved, err := vfs.ReadFile(f.options.FS, result.Lost[0].SavedAs)
	require.NoError(t, err)
	original[13][80] ^= 1
	require.EqualValues(t, original[13], saved)

	f.restart()
	result, err = f.Repair(repairOptions(true))
	require.NoError(t, err)
	require.Zero(t, result, "a repeat finds nothing")
	require.Contains(t, f.names(f.Dir()), "00000000000000000013.0.corrupt")
}

func TestALengthThatLeadsToALaterBatchCostsOnlyItsOwnBatch(t *testing.T) {
	t.Parallel()
	f, _ := threeSegments(t)
	require.NoError(t, f.checkpoint())
	f.edit(f.file(0, segment.LogSuffix), func(data []byte) []byte {
		data[2*filledSize+11] += filledSize
		return data
	})
	require.Equal(t, []OffsetRange{span(2, 3)}, f.giveUp())
}

func TestACopyOfABatchInACorruptRecordIsNotKept(t *testing.T) {
	t.Parallel()
	for _, position := range []int{0, 9, 16, 18, 26, 65} {
		f := newFixture(t, plain(0))
		copied := f.keyed("copied", "v")
		copied.AssignOffsets(1, 0)
		f.add(batch.Build([]batch.Record{{Value: copied}, {}, {}, {}}))
		f.put("real", "v")
		require.NoError(t, f.checkpoint())
		f.flip(f.file(0, segment.LogSuffix), position)
		require.Equal(t, []OffsetRange{span(0, 4)}, f.giveUp(), "byte %d", position)
		require.Equal(t, []string{"4:real=v"}, f.contents())
	}
}

// badSectorFS fails reads of a range of the files that were opened under one path.
type badSectorFS struct {
	vfs.FS
	path     string
	from, to int64
}

type badSectorFile struct {
	vfs.File
	*badSectorFS
}

func (b *badSectorFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	f, err := b.FS.Open(path, mode)
	if err == nil && path == b.path {
		f = badSectorFile{f, b}
	}
	return f, err
}

func (b *badSectorFS) Rename(from, to string) error {
	if to == b.path {
		b.path = ""
	}
	return b.FS.Rename(from, to)
}

func (b badSectorFile) ReadAt(p []byte, at int64) (int, error) {
	if at >= b.to || at+int64(len(p)) <= b.from {
		return b.File.ReadAt(p, at)
	}
	n, _ := b.File.ReadAt(p[:max(0, b.from-at)], at)
	return n, syscall.EIO
}

func TestAnUnreadableRangeCostsOnlyTheBatchesInIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	f.fill(100)
	records := f.records()
	f.stop()
	f.openOn(&badSectorFS{f.options.FS, f.file(0, segment.LogSuffix), 4096, 8192})
	require.Equal(t, []OffsetRange{span(40, 82)}, f.giveUp())
	require.Equal(t, without(records, span(40, 82)), f.records())
}

func TestABatchIsRestoredOnlyFromTheSameLeaderEpochAndGivenUpOnlyIfAllAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	f.fill(3)
	diverged := f.replicaWith(f.batches())
	diverged.fill(3)
	require.NoError(t, f.AssignEpochStartOffset(1, 3))
	f.fill(3)
	records := f.records()
	require.NoError(t, f.checkpoint())
	f.flip(f.file(0, segment.LogSuffix), 2*filledSize+80)
	withAway := func(options RepairOptions) RepairOptions {
		options.Replicas = slices.Insert(options.Replicas, 0, func(SoundBatchesQuery) ([]byte, error) { return nil, errors.New("broker 3 is down") })
		return options
	}
	result, err := f.Repair(withAway(repairOptions(false, diverged)))
	require.NoError(t, err)
	require.Equal(t, RepairResult{Restored: []OffsetRange{span(2, 3)}, Applied: true}, result)
	require.Equal(t, records, f.records())

	f.flip(f.file(0, segment.LogSuffix), 3*filledSize+80)
	_, err = f.Repair(withAway(repairOptions(true, diverged)))
	require.ErrorIs(t, err, kerr.PolicyViolation)
	require.ErrorContains(t, err, "broker 3 is down")
	f.requireCorruptFrom(3)
	require.Equal(t, []OffsetRange{span(3, 4)}, f.giveUp(diverged))
}

func TestARepairedCompactedLogBringsBackNothingThatWasDeletedOrAborted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(0))
	f.put("first", "v")
	f.put("deleted", "v")
	f.putInTxn(1, "aborted", "v")
	f.put("kept", "v")
	f.endTxn(1, false)
	f.put("deleted", "")
	f.put("superseded", "old")
	f.put("superseded", "new")
	f.putInTxn(1, "committed", "v")
	f.endTxn(1, true)
	f.put("last", "v")
	uncompacted := f.replicaWith(f.batches())
	compactFully := func() {
		for range 4 {
			f.rollAndCompact()
			f.clock.Add(2000)
		}
	}
	compactFully()
	want := []string{"0:first=v", "3:kept=v", "7:superseded=new", "8:committed=v", "10:last=v"}
	visible := func(f *fixture) (lines []string) {
		for _, r := range f.committedRecords(0, 1<<20) {
			lines = append(lines, fmt.Sprintf("%d:%s=%s", r.offset, r.key, r.value))
		}
		return lines
	}
	require.Equal(t, want, visible(f))
	require.GreaterOrEqual(t, f.CleanedOffset(), int64(5))

	f.restart(func() { f.remove(f.file(0, segment.LogSuffix)) })
	require.Empty(t, f.giveUp(uncompacted))
	require.NotContains(t, visible(f), "1:deleted=v")
	require.NotContains(t, visible(f), "2:aborted=v")
	compactFully()
	require.Equal(t, want, visible(f))
	require.Equal(t, want, visible(f.replicaWith(f.batches())))
}

func TestWhatCompactionRemovedFromAnotherReplicaIsNotLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(0))
	for _, key := range []string{"a", "b", "c", "b"} {
		f.put(key, "v")
	}
	other := f.replicaWith(f.batches())
	other.rollAndCompact()
	require.NoError(t, f.checkpoint())
	f.flip(f.file(0, segment.LogSuffix), f.batches()[0].Size()+65)
	require.Empty(t, f.giveUp(other))
	require.Equal(t, []string{"0:a=v", "2:c=v", "3:b=v"}, f.contents())
}

func TestAFlippedBitInACompactedSegmentCostsOnlyItsOwnBatch(t *testing.T) {
	t.Parallel()
	for position := range filledSize {
		f := newFixture(t, compacted(0))
		for _, offset := range []int64{0, 4, 5, 6, 9} {
			b := f.keyed("four", "twenty-eight bytes of value.")
			b.AssignOffsets(offset, 0)
			require.NoError(t, f.AppendReplicated(b))
		}
		records := f.records()
		f.restart(func() { f.flip(f.file(0, segment.LogSuffix), 2*filledSize+position) })
		require.Equal(t, []OffsetRange{span(5, 6)}, f.giveUp(), "byte %d", position)
		require.Equal(t, without(records, span(5, 6)), f.records())
	}
}

func TestACrashDuringARepairLeavesAllOfItOrNone(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		f, original := threeSegments(t, withJournal)
		f.config.FlushMessages = int64(seed % 2)
		f.restart(func() {
			f.flip(f.file(0, segment.LogSuffix), 3*filledSize+80)
			f.flip(f.file(20, segment.LogSuffix), 4*filledSize+9)
		})
		for _, base := range f.bases() {
			require.NoError(t, vfs.With(f.options.FS, f.file(base, segment.LogSuffix), vfs.Existing, vfs.File.Sync))
		}
		f.VerifyAt(0)
		lost, w := []OffsetRange{span(3, 4), span(24, 25)}, workload{random: rand.New(rand.NewPCG(seed, 0))}
		var images []*memfs.FS
		if files := f.memory(); seed > 0 {
			images = w.cutPowerDuring(files, func() { f.giveUp() })
		} else {
			files.SetHook(func(memfs.Op, string) error { images = append(images, files.Kill()); return nil })
			f.giveUp()
		}
		var outcomes []bool
		for _, image := range images {
			f.openOn(image)
			_, corrupt := f.FirstCorruptOffset()
			if outcomes = append(outcomes, corrupt); corrupt {
				require.Equal(t, lost, f.giveUp())
			}
			require.Equal(t, without(recordsOf(t, 0, original...), lost...), f.records())
			require.EqualValues(t, 25, f.LogEndOffset())
			saved, err := vfs.ReadFile(image, f.path("00000000000000000003.0.corrupt"))
			require.NoError(t, err)
			require.Len(t, saved, filledSize)
		}
		require.Subset(t, outcomes, []bool{true, false})
	}
}

// writeTransactions appends batches of transactional and idempotent producers in several leader
// epochs. It returns the records that are committed.
func (f *fixture) writeTransactions(random *rand.Rand) (committed []record) {
	open, sequences, epoch := map[int64][]record{}, map[int64]int32{}, int32(0)
	end := func(id int64) {
		commit := random.IntN(2) == 0
		if f.endTxn(id, commit); commit {
			committed = append(committed, open[id]...)
		}
		delete(open, id)
	}
	for range 60 {
		id := random.Int64N(4)
		switch step := random.IntN(12); {
		case step == 0:
			epoch++
			require.NoError(f.t, f.AssignEpochStartOffset(epoch, f.LogEndOffset()))
		case step < 5 && id > 0:
			end(id)
		default:
			b := batch.Build(slices.Repeat([]batch.Record{{Value: fmt.Append(nil, random.Uint64())}}, 1+random.IntN(3)))
			if b.SetProducer(id, 0, sequences[id]); id > 0 {
				b.SetTransaction(id, 0, sequences[id])
			}
			sequences[id] += b.Count()
			if f.add(b); id > 0 {
				open[id] = append(open[id], recordsOf(f.t, 0, b)...)
			} else {
				committed = append(committed, recordsOf(f.t, 0, b)...)
			}
		}
	}
	f.AdvanceHighWatermark(f.LogEndOffset())
	slices.SortFunc(committed, func(a, b record) int { return int(a.offset - b.offset) })
	return committed
}

// corruptAtRandom restarts the log with corrupt or missing segment files, and returns the base offsets
// of the batches that are still as they were.
func (f *fixture) corruptAtRandom(random *rand.Rand, alsoTxnIndexes bool) (sound map[int64]bool) {
	sound = map[int64]bool{}
	bases := f.bases()
	f.stop()
	for _, base := range bases {
		path := f.file(base, segment.LogSuffix)
		before, err := vfs.ReadFile(f.options.FS, path)
		require.NoError(f.t, err)
		after, at := slices.Clone(before), random.IntN(len(before))
		switch random.IntN(7) {
		case 0:
			after = after[:at]
		case 1:
			after = nil
		case 2:
			clear(after[at:min(len(after), at+random.IntN(400))])
		case 3, 4:
			for range 1 + random.IntN(3) {
				after[random.IntN(len(after))] ^= 1 << random.IntN(8)
			}
		}
		if f.edit(path, func([]byte) []byte { return after }); after == nil {
			f.remove(path)
		}
		if alsoTxnIndexes && random.IntN(2) == 0 {
			f.remove(f.file(base, segment.TxnIndexSuffix))
		}
		for at = 0; at < len(before); at += batch.Batch(before[at:]).Size() {
			end := at + batch.Batch(before[at:]).Size()
			sound[batch.Batch(before[at:]).BaseOffset()] = end <= len(after) && slices.Equal(before[at:end], after[at:end])
		}
	}
	f.openOn(f.options.FS)
	return sound
}

func TestARepairLosesExactlyWhatIsSoundNowhere(t *testing.T) {
	t.Parallel()
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := newFixture(t, plain(1200))
		committed := f.writeTransactions(random)
		original, stable, producers := f.batches(), f.LastStableOffset(), f.Producers()
		var others []*fixture
		for range random.IntN(3) {
			others = append(others, f.replicaWith(original[:1+random.IntN(len(original))]))
		}
		sound := f.corruptAtRandom(random, false)
		for _, other := range others {
			for base, isSound := range other.corruptAtRandom(random, false) {
				sound[base] = sound[base] || isSound
			}
		}
		var wantLost, lost []OffsetRange
		for _, b := range original {
			if !sound[b.BaseOffset()] {
				wantLost = extend(wantLost, span(b.BaseOffset(), b.LastOffset()+1))
			}
		}
		result, err := f.Repair(repairOptions(true, others...))
		require.NoError(t, err, "seed %d", seed)
		for _, each := range result.Lost {
			lost = extend(lost, each.OffsetRange)
		}
		require.Equal(t, wantLost, lost, "seed %d", seed)
		require.Empty(t, result.InDoubt)

		f.crash()
		_, corrupt := f.FirstCorruptOffset()
		require.False(t, corrupt, "seed %d", seed)
		repaired := f.batches()
		for _, b := range original {
			require.True(t, !sound[b.BaseOffset()] || slices.ContainsFunc(repaired, func(r batch.Batch) bool { return slices.Equal(r, b) }))
		}
		for _, replica := range []*fixture{f, f.replicaWith(repaired)} {
			require.Equal(t, original[len(original)-1].LastOffset()+1, replica.LogEndOffset())
			for _, b := range original {
				require.Equal(t, b.LeaderEpoch(), replica.EpochAt(b.BaseOffset()))
			}
			require.Len(t, replica.Producers(), len(producers))
			for i, got := range replica.Producers() {
				want := producers[i]
				require.Equal(t, want.CurrentTxnFirstOffset == none, got.CurrentTxnFirstOffset == none, "seed %d", seed)
				require.Equal(t, [2]int64{int64(want.LastSequence), want.MarkerTimestamp}, [2]int64{int64(got.LastSequence), got.MarkerTimestamp}, "seed %d", seed)
			}
			require.GreaterOrEqual(t, replica.LastStableOffset(), stable)
			replica.abortOpenTransactions()
			require.Equal(t, without(committed, lost...), replica.committedRecords(0, 1+random.IntN(2000)), "seed %d", seed)
		}
	}
}

func (f *fixture) abortOpenTransactions() {
	f.clock.Add(1000)
	for _, p := range f.Producers() {
		if p.CurrentTxnFirstOffset != none {
			f.endTxn(p.ID, false)
		}
	}
	f.AdvanceHighWatermark(f.LogEndOffset())
	require.Equal(f.t, f.LogEndOffset(), f.LastStableOffset())
}

// loseStateAndABatch restarts the log without its checkpoint, and with a corrupt batch that is not the last.
func (f *fixture) loseStateAndABatch(random *rand.Rand) {
	batches := f.batches()
	victim := batches[random.IntN(len(batches)-1)]
	path := f.view().segments.For(victim.BaseOffset()).File().Path()
	f.restart(func() {
		f.remove(f.path(stateFile))
		f.edit(path, func(data []byte) []byte {
			data[bytes.Index(data, victim)+len(victim)-2] ^= 1
			return data
		})
	})
	require.Equal(f.t, batches[len(batches)-1].LastOffset()+1, f.LogEndOffset())
}

func TestAbortedRecordsStayHiddenEvenIfTheTransactionIndexIsLostToo(t *testing.T) {
	t.Parallel()
	repaired := 0
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		f := newFixture(t, plain(1200))
		committed := f.writeTransactions(random)
		producers := f.Producers()
		if seed%2 == 0 {
			f.corruptAtRandom(random, true)
		} else {
			f.loseStateAndABatch(random)
		}
		result, err := f.Repair(repairOptions(true))
		if errors.Is(err, kerr.PolicyViolation) {
			continue
		}
		require.NoError(t, err, "seed %d", seed)
		repaired += len(result.InDoubt)
		f.crash()
		var seen [][]record
		for _, replica := range []*fixture{f, f.replicaWith(f.batches())} {
			for _, got := range replica.Producers() {
				wasOpen := slices.ContainsFunc(producers, func(p ProducerState) bool { return p.ID == got.ID && p.CurrentTxnFirstOffset != none })
				require.True(t, got.CurrentTxnFirstOffset == none || wasOpen, "seed %d: a transaction hangs", seed)
			}
			replica.abortOpenTransactions()
			seen = append(seen, replica.committedRecords(0, 1<<20))
		}
		require.Equal(t, seen[0], seen[1], "seed %d", seed)
		require.Subset(t, committed, seen[0], "seed %d", seed)
	}
	require.Greater(t, repaired, 20)
}

func TestAnOfflineCheckNamesTheOffsetsThatARepairGivesUp(t *testing.T) {
	t.Parallel()
	f, original := threeSegments(t)
	f.stop()
	f.flip(f.file(0, segment.LogSuffix), 3*filledSize+9)
	f.remove(f.file(10, segment.LogSuffix))
	f.flip(f.file(20, segment.LogSuffix), 4*filledSize+80)
	var read []record
	found, err := OfflineLog{Dir: f.Dir(), files: f.options.FS}.Read(0, func(b batch.Batch) error {
		read = append(read, recordsOf(t, 0, b)...)
		return nil
	})
	require.NoError(t, err)
	require.EqualValues(t, 25, found.LogEndOffset)
	require.Regexp(t, `^/[^;]*offset 3: [^;]*;offsets 10 to 19 cannot be read: [^;]*;/[^;]*offset 24: [^;]*$`, strings.Join(found.Corruption, ";"))
	lost := []OffsetRange{span(3, 4), span(10, 20), span(24, 25)}
	require.Equal(t, without(recordsOf(t, 0, original...), lost...), read)
	f.openOn(f.options.FS)
	require.Equal(t, lost, f.giveUp())
}

func TestCorruptionPastTheCheckpointLeavesTheLaterTransactionsAsTheyWere(t *testing.T) {
	t.Parallel()
	for victim, inDoubt := range map[int][]int64{1: nil, 2: {1}} {
		// The journal would restore a batch as small as the marker, so that case loses the checkpoint instead.
		f := newFixture(t, syncing(0), []func(*Options){roomyJournal}[:2-victim]...)
		large := strings.Repeat("x", 2000) // It bypasses the journal.
		f.putInTxn(1, "aborted", "v")
		f.put("large", large)
		f.endTxn(1, false)
		f.putInTxn(1, "committed", large)
		f.putInTxn(2, "aborted", "v")
		f.endTxn(1, true)
		f.endTxn(2, false)
		require.NoError(t, f.Flush())
		position := len(slices.Concat(f.batches()[:victim]...))
		f.options.FS = f.loseUnsynced()
		if f.flip(f.file(0, segment.LogSuffix), position+70); victim == 2 {
			f.flip(f.path(stateFile), 0)
		}
		f.openOn(f.memory())

		result, err := f.Repair(repairOptions(true))
		require.NoError(t, err)
		require.Equal(t, inDoubt, result.InDoubt)
		require.Equal(t, span(int64(victim), int64(victim)+1), result.Lost[0].OffsetRange)
		f.crash()
		f.AdvanceHighWatermark(7)
		require.EqualValues(t, 7, f.LastStableOffset())
		var keys []string
		for _, r := range f.committedRecords(0, 1<<20) {
			keys = append(keys, r.key)
		}
		require.Equal(t, []string{"large", "committed"}[2-victim:], keys)
	}
}

func TestAppendsDuringARepairOfTheActiveSegmentAreKept(t *testing.T) {
	t.Parallel()
	for _, loseIndex := range []bool{false, true} {
		f := newFixture(t, plain(0))
		f.putInTxn(1, "aborted", "v")
		f.endTxn(1, false)
		f.fill(2)
		size := int(f.Size())
		f.restart(func() {
			if f.flip(f.file(0, segment.LogSuffix), size-1); loseIndex {
				f.remove(f.file(0, segment.TxnIndexSuffix))
			}
		})
		want, options := []int64{2}, repairOptions(true)
		options.Wanted = func() bool {
			if f.LogEndOffset() < 100 {
				f.putInTxn(2, "aborted", "v")
				want = append(want, f.add(f.keyed("kept", "v")).BaseOffset)
				f.endTxn(2, false)
			}
			return true
		}
		result, err := f.Repair(options)
		require.NoError(t, err)
		require.Equal(t, span(3, 4), result.Lost[0].OffsetRange)
		f.crash()
		f.AdvanceHighWatermark(f.LogEndOffset())
		var visible []int64
		for _, r := range f.committedRecords(0, 1<<20) {
			visible = append(visible, r.offset)
		}
		require.Equal(t, want, visible)
	}
}
