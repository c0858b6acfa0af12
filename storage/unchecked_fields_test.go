package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/journal"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// These tests cover the damage that no batch's checksum can show.

// offsetsWithGaps has batches with a gap before them, after them, on both sides and on neither.
var offsetsWithGaps = []int64{5, 12, 13, 14, 22, 31, 32, 43}

func (f *fixture) replicateAt(offsets ...int64) []batch.Batch {
	for _, offset := range offsets {
		b := f.keyed(fmt.Sprintf("%04d", offset), "twenty-eight bytes of value.")
		b.AssignOffsets(offset, 0)
		require.NoError(f.t, f.AppendReplicated(b))
	}
	return f.batches()
}

// flipOffsetBit changes the base offset of a batch in the first segment, all of whose batches are of one size.
func (f *fixture) flipOffsetBit(victim, bit int) {
	f.edit(f.file(0, segment.LogSuffix), func(data []byte) []byte {
		data[victim*filledSize+7] ^= 1 << bit
		return data
	})
}

func (f *fixture) offlineFindings() Findings {
	logs, err := FindOfflineLogs(f.options.FS, f.Dir())
	require.NoError(f.t, err)
	findings, err := logs[0].Read(0, func(batch.Batch) error { return nil })
	require.NoError(f.t, err)
	return findings
}

func TestABatchThatMovesWithinAGapIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	for victim := range offsetsWithGaps {
		for bit := range 4 {
			f := newFixture(t, compacted(0), withJournal)
			original := f.replicateAt(offsetsWithGaps...)
			f.restart(func() {
				f.flipOffsetBit(victim, bit)
				require.Len(t, f.offlineFindings().Corruption, 1, "batch %d, bit %d", victim, bit)
			})
			served, err := fetchFrom(f.Log, 0)
			require.ErrorIs(t, err, kerr.CorruptMessage)
			require.Equal(t, slices.Concat(original[:victim]...), slices.Concat(served...))
			require.EqualValues(t, 1, f.corruptions.Load())

			require.Empty(t, f.giveUp(f.replicaWith(original)))
			f.restart()
			require.Equal(t, recordsOf(t, 0, original...), f.records())
		}
	}
}

func TestGapsStayCheckedWhateverChangesTheSegment(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*fixture){
		"compaction": func(f *fixture) {
			for offset := range int64(44) {
				if slices.Contains(offsetsWithGaps, offset) {
					f.fill(1)
				} else {
					f.put("0043", "superseded")
				}
			}
			f.rollAndCompact()
		},
		"a truncation": func(f *fixture) {
			f.replicateAt(offsetsWithGaps...)
			require.NoError(t, f.TruncateTo(40))
		},
		"a lost index": func(f *fixture) {
			f.replicateAt(offsetsWithGaps...)
			f.restart(func() { f.remove(f.file(0, segment.IndexSuffix)) })
		},
		"a scrub of a segment from an earlier level": func(f *fixture) {
			limits := f.options.journalLimits
			f.options.journalLimits = journal.Limits{}
			f.restart()
			f.replicateAt(offsetsWithGaps...)
			f.options.journalLimits = limits
			f.restart()
			require.NoError(t, scrubLog(f.Log, unthrottled))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, compacted(0), withJournal)
			prepare(f)
			victim := slices.IndexFunc(f.batches(), func(b batch.Batch) bool { return b.BaseOffset() == 22 })
			position := len(slices.Concat(f.batches()[:victim]...))
			f.restart(func() { f.flip(f.file(0, segment.LogSuffix), position+7) })
			require.NoError(t, scrubLog(f.Log, unthrottled))
			f.requireCorruptFrom(15)
		})
	}
}

func TestACorruptIndexMakesNoBatchAfterAGapCorrupt(t *testing.T) {
	t.Parallel()
	random, f := rand.New(rand.NewPCG(1, 1)), newFixture(t, compacted(0), withJournal)
	offsets := make([]int64, 1500) // Their index takes several pages.
	for i := range offsets {
		offsets[i] = int64(3*i + random.IntN(3))
	}
	original := f.replicateAt(offsets...)
	for range 5 {
		f.restart()
		require.Equal(t, original, f.batches())
		from := random.IntN(len(offsets))
		f.edit(f.file(0, segment.IndexSuffix), func(data []byte) []byte {
			data[random.IntN(len(data))] ^= 1
			return data
		})
		require.Empty(t, f.offlineFindings().Corruption)
		served, err := fetchFrom(f.Log, offsets[from])
		require.NoError(t, err)
		require.Equal(t, original[from:], served)
		require.Equal(t, original, f.batches())
		require.NoError(t, scrubLog(f.Log, unthrottled))
	}
	require.Zero(t, f.corruptions.Load())
}

// flushedPastItsCheckpoint has ten batches that it has flushed without the journal, nine of them since its
// last checkpoint. They are in segments at 0 and 6.
func flushedPastItsCheckpoint(t *testing.T) (*fixture, []batch.Batch) {
	f := newFixture(t, plain(6*filledSize), withJournal)
	f.fill(1)
	require.NoError(t, f.checkpoint())
	f.fill(9)
	require.NoError(t, f.Flush())
	require.EqualValues(t, 1, f.local.flushes.recoveryPoint.Load())
	return f, f.batches()
}

func TestACutBetweenFlushedBatchesIsFoundWithoutTheJournal(t *testing.T) {
	t.Parallel()
	for kept := 1; kept < 10; kept++ {
		f, original := flushedPastItsCheckpoint(t)
		base := kept / 6 * 6
		f.options.FS = f.memory().Kill()
		f.edit(f.file(int64(base), segment.LogSuffix), func(data []byte) []byte { return data[:(kept-base)*filledSize] })
		require.NotEmpty(t, f.offlineFindings().Corruption, "%d batches", kept)
		f.openOn(f.options.FS)
		f.requireCorruptFrom(int64(kept))
		require.EqualValues(t, 10, f.LogEndOffset(), "no offset may go to another record")

		require.Empty(t, f.giveUp(f.replicaWith(original)))
		f.restart()
		require.Equal(t, original, f.batches())
	}
}

func TestHowFarALogWasFlushedSoonSurvivesAPowerCut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), withJournal)
	for _, count := range []int{1, 4} { // The first flush is a checkpoint.
		f.fill(count)
		require.NoError(t, f.Flush())
	}
	f.clock.Add(writebackAfter.Milliseconds())
	f.LogDir().checkpointer.round()
	f.LogDir().checkpointer.tasks.Wait()
	require.EqualValues(t, 1, f.local.flushes.recoveryPoint.Load())
	f.options.FS = f.memory().CutPower(rand.New(rand.NewPCG(0, 0)), 0)
	f.edit(f.file(0, segment.LogSuffix), func(data []byte) []byte { return data[:3*filledSize] })
	f.openOn(f.options.FS)
	f.requireCorruptFrom(3)
}

func TestTruncatedBatchesDoNotCountAsCutOff(t *testing.T) {
	t.Parallel()
	f, original := flushedPastItsCheckpoint(t)
	require.NoError(t, f.TruncateTo(4))
	f.openOn(f.memory().Kill())
	require.Equal(t, original[:4], f.batches())
	_, corrupt := f.FirstCorruptOffset()
	require.False(t, corrupt)
}

func TestBelowItsLevelALogRecordsNeitherGapsNorFlushes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(0))
	f.replicateAt(offsetsWithGaps...)
	require.NoError(t, f.checkpoint())
	f.fill(1)
	require.NoError(t, f.Flush())
	require.NoError(t, scrubLog(f.Log, unthrottled))
	require.NotContains(t, f.names(f.Dir()), flushFile)
	require.False(t, f.view().segments[0].Info().GapsIndexed)
}
