package storage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func TestRetentionByTimeEmptiesTheLogAndKeepsItsOffsets(t *testing.T) {
	t.Parallel()
	config := plain(2 * filledSize)
	config.Delete, config.RetentionMs = true, 1000
	f := newFixture(t, config)
	f.fill(4)
	f.clock.Add(500)
	f.fill(1)
	for _, step := range []struct{ wait, commit, start int64 }{{500, 3, 0}, {1, 3, 2}, {0, 5, 4}, {500, 5, 5}} {
		f.clock.Add(step.wait)
		f.AdvanceHighWatermark(step.commit)
		require.NoError(t, f.applyRetention())
		require.Equal(t, step.start, f.LogStartOffset())
	}
	f.crash()
	require.Equal(t, [3]int64{5, 5, 0}, [3]int64{f.LogStartOffset(), f.LogEndOffset(), f.Size()})
	require.EqualValues(t, 0, f.LastBatchEpoch())
	f.requireTimeLookups(nil, 0, math.MaxInt64)
	_, err := f.Read(4, 5, 100, true)
	require.ErrorIs(t, err, kerr.OffsetOutOfRange)
	require.Equal(t, []string{segment.Name(5, segment.LogSuffix), epochFile, stateFile, partitionMetadataFile}, f.names(f.Dir()))
}

func TestRetentionBySizeWaitsForConfigure(t *testing.T) {
	t.Parallel()
	config := plain(2 * filledSize)
	config.Delete, config.RetentionBytes = true, 4*filledSize
	f := newFixture(t, config)
	f.fill(9)
	f.AdvanceHighWatermark(9)
	f.stop()
	manager, err := Open(f.options)
	require.NoError(t, err)
	f.Log = manager.Logs()[0]
	require.NoError(t, f.applyRetention())
	require.Zero(t, f.LogStartOffset())
	require.NoError(t, f.Configure(config))
	require.NoError(t, f.applyRetention())
	require.Equal(t, []int64{4, 6, 8}, f.bases())
	require.ErrorIs(t, f.deleteBefore(10), kerr.OffsetOutOfRange)
}

func TestTimeLookupsInsideCompressedBatches(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(400))
	for codec := batch.None; codec <= batch.Zstd; codec++ {
		at := epochMs + 100*int64(codec)
		b, err := batch.Build([]batch.Record{{Timestamp: at}, {Timestamp: at + 20}, {Timestamp: at + 10}, {Timestamp: at + 30}}).Recompress(codec)
		require.NoError(t, err)
		f.add(b)
	}
	f.restart()
	found, ok, err := f.OffsetForTime(epochMs+405, f.LogEndOffset())
	require.NoError(t, err)
	require.True(t, ok)
	require.Equal(t, TimestampAndOffset{Offset: 17, Timestamp: epochMs + 420}, found)
	for timestamp := int64(epochMs); timestamp < epochMs+440; timestamp += 5 {
		f.requireTimeLookups(f.records(), timestamp, timestamp%23)
	}
}

func TestLookupsInIndexesOfManyPages(t *testing.T) {
	t.Parallel()
	config := plain(0)
	config.IndexIntervalBytes = 0
	f := newFixture(t, config)
	for range 3000 {
		f.clock.Add(2)
		f.fill(1)
	}
	all, records := f.batches(), f.records()
	for range 2 {
		for offset := int64(0); offset < 3000; offset += 73 {
			f.requireRead(all, offset, offset+400, int(offset)*20, true)
			f.requireTimeLookups(records, epochMs+2*offset+1, 3000-offset/2)
		}
		f.restart()
	}
}

func TestTombstonesStayForDeleteRetention(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(1000))
	f.put("a", "1")
	f.put("b", "1")
	f.put("a", "")
	f.put("b", "2")
	f.clock.Add(5000) // the time counts from the first compaction, not from the record
	f.rollAndCompact()
	f.restart()
	f.clock.Add(999)
	f.rollAndCompact()
	require.Equal(t, []string{"2:a=", "3:b=2"}, f.contents())
	require.EqualValues(t, -1, f.CleanedOffset())

	f.clock.Add(1)
	f.rollAndCompact()
	f.crash()
	require.Equal(t, []string{"3:b=2"}, f.contents())
	require.Equal(t, [2]int64{0, 2}, [2]int64{f.LogStartOffset(), f.CleanedOffset()})
}

func TestWhenCompactionIsDue(t *testing.T) {
	t.Parallel()
	config := compacted(2 * filledSize)
	config.MinDirtyRatio, config.MinCompactionLagMs, config.MaxCompactionLagMs = 0.5, 100, 1000
	f := newFixture(t, config)
	due := func() bool {
		f.AdvanceHighWatermark(f.LogEndOffset())
		progress, err := compactLog(f.Log, unthrottled)
		require.NoError(t, err)
		return progress.FirstDirtyOffset > 0
	}
	f.fill(7)
	require.False(t, due(), "within the minimum lag")
	f.clock.Add(100)
	require.True(t, due())
	f.fill(1)
	f.put("0000", "new")
	f.clock.Add(100)
	require.False(t, due(), "a quarter is dirty")
	f.clock.Add(900)
	require.True(t, due(), "past the maximum lag")
	require.Equal(t, "1:0001", f.contents()[0][:6], "the active segment counts too")
}

func TestCompactionWithMoreKeysThanMemoryMergesWhatIsLeft(t *testing.T) {
	t.Parallel()
	config := compacted(2000)
	config.MinDirtyRatio = 0.9
	f := newFixture(t, config, func(o *Options) { o.CleanerMemory = 1024 })
	for i := range 1000 {
		f.put(fmt.Sprint(i%100), fmt.Sprint(i))
	}
	before, segments := f.records(), len(f.bases())
	f.rollAndCompact()
	require.Equal(t, before[900:], f.records())
	require.Less(t, len(f.bases()), segments/4)
}

func TestCompactionKeepsProducersLastBatchesAndNeverServesTwoEmpty(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(1000))
	f.add(produced(1, 0, 0, 2))
	f.add(produced(1, 0, 2, 2))
	f.add(produced(2, 0, 0, 2))
	f.put("k", "last")
	f.rollAndCompact()

	follower := newFixture(t, compacted(1000))
	for _, b := range f.batches() {
		require.NoError(t, follower.AppendReplicated(b))
	}
	for _, replica := range []*fixture{f, follower} {
		var reads [][][3]int64
		for offset := int64(0); offset < replica.LogEndOffset(); {
			batches, err := fetch(replica.Log, offset, replica.LogEndOffset(), 1<<20, true)
			require.NoError(t, err)
			var read [][3]int64
			for _, b := range batches {
				read, offset = append(read, [3]int64{b.BaseOffset(), b.LastOffset(), int64(b.Count())}), b.LastOffset()+1
			}
			reads = append(reads, read)
		}
		require.Equal(t, [][][3]int64{{{0, 1, 0}}, {{2, 3, 0}}, {{4, 5, 0}, {6, 6, 1}}}, reads)
		require.Zero(t, replica.add(produced(1, 0, 0, 2)).BaseOffset, "a retry of a batch that is not the newest is recognized")
		replica.refuses(produced(1, 0, 5, 1), kerr.OutOfOrderSequenceNumber)
		require.EqualValues(t, 4, replica.add(produced(2, 0, 0, 2)).BaseOffset)
	}
}

func TestCompactionGivesUpWhenTheLogChangesUnderIt(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*fixture) error{
		"truncated": func(f *fixture) error { return f.TruncateTo(3) },
		"expired":   func(f *fixture) error { return f.commitAndDeleteBefore(2) },
		"deleted":   func(f *fixture) error { return f.manager.Delete(f.Log) },
	} {
		for step := range 12 {
			f := newFixture(t, compacted(2*filledSize))
			for _, key := range strings.Fields("a b c a b c x") {
				f.put(key, "value")
			}
			f.AdvanceHighWatermark(f.LogEndOffset())
			before, calls := f.records(), 0
			_, _ = compactLog(f.Log, func(int) error {
				if calls++; calls == step+1 {
					before = f.records()
					require.NoError(t, change(f))
				}
				return nil
			})
			require.Zero(t, f.failures.Load()+f.corruptions.Load(), "%s at step %d", name, step)
			if name != "deleted" {
				f.requireCompactionOf(between(before, f.LogStartOffset(), f.LogEndOffset()), f.records())
				require.NotContains(t, strings.Join(f.names(f.Dir()), " "), segment.CleanedExtension)
			}
		}
	}
}

func TestASliceOutlivesItsSegment(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*fixture){
		"compaction": (*fixture).rollAndCompact,
		"retention":  func(f *fixture) { require.NoError(t, f.commitAndDeleteBefore(2)) },
		"deletion":   func(f *fixture) { require.NoError(t, f.manager.Delete(f.Log)) },
	} {
		f := newFixture(t, compacted(1000), onDisk(t))
		f.put("a", "1")
		f.put("a", "2")
		want := f.batches()[0]
		slice, err := f.Read(0, 1, 1000, true)
		require.NoError(t, err)
		f.manager.files.CloseIdle()
		f.manager.files.CloseIdle()
		remove(f)
		got := make(batch.Batch, slice.Len())
		require.NoError(t, slice.ReadInto(got), name)
		require.Equal(t, want, got, name)
		_, _, ok := slice.Descriptor()
		require.True(t, ok, name)
		slice.Release()
		f.stop()
	}
}

func TestBackgroundCompactionKeepsToItsRate(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, compacted(1<<20), func(o *Options) { o.CleanerBytesPerSecond, o.CleanerBackoff = 100<<10, time.Second })
		for range 110 {
			f.put("key", strings.Repeat("v", 10<<10))
		}
		f.AdvanceHighWatermark(f.LogEndOffset())
		f.start(t)
		time.Sleep(15 * time.Second) // it reads 1 MiB twice
		require.Len(t, f.records(), 110)
		time.Sleep(10 * time.Second)
		require.Len(t, f.records(), 10)
	})
}

func TestEverythingAtOnce(t *testing.T) {
	t.Parallel()
	config := compacted(2000)
	config.Delete, config.RetentionBytes, config.FlushMs = true, 10_000, 1
	f := newFixture(t, config, func(o *Options) {
		o.RetentionCheckInterval, o.CleanerBackoff, o.checkpointBytes, o.ScrubBytesPerSecond = time.Millisecond, time.Millisecond, 1000, 1<<30
	})
	f.start(t)
	ctx, cancel := context.WithCancel(t.Context())
	var others sync.WaitGroup
	repeat := func(step func() error) {
		others.Go(func() {
			for notify.Sleep(ctx, 50*time.Microsecond, nil) {
				// A slice that a truncation overtakes may fail to read, but never reads wrong.
				if err := step(); err != nil && !slices.Contains([]int16{kerr.OffsetOutOfRange.Code, kerr.KafkaStorageError.Code}, kafkaerr.Code(err)) {
					t.Error(err)
				}
			}
		})
	}
	repeat(func() error { _, err := fetchFrom(f.Log, f.LogStartOffset()); return err })
	repeat(func() error { _, _, err := f.MaxTimestamp(f.LogEndOffset()); return err })
	repeat(func() error { return scrubLog(f.Log, unthrottled) })
	repeat(f.Flush)
	repeat(func() error { return FlushAll([]*Log{f.Log}) })
	repeat(func() error {
		l, err := f.manager.Create(ID{Topic: "short-lived"}, config)
		if err != nil {
			return err
		}
		err = l.AppendReplicated(stamped(0, 0, 2))
		l.AdvanceHighWatermark(l.LogEndOffset())
		return errors.Join(err, l.DeleteBeforeAsync(1, nil), f.manager.Delete(l))
	})
	for i := 0; i < 1000 || f.LogStartOffset() == 0; i++ {
		f.clock.Add(1)
		f.put(fmt.Sprint(i%300), "value")
		if f.AdvanceHighWatermark(f.LogEndOffset() - 5); i%50 == 49 {
			require.NoError(t, f.TruncateTo(f.LogEndOffset()-3))
			time.Sleep(time.Millisecond)
		}
	}
	cancel()
	others.Wait()
	f.restart()
	f.requireIntact(f.batches())
	require.Zero(t, f.failures.Load()+f.corruptions.Load())
}

func TestAProducerCarriesOnAfterItsUncommittedBatchesAreTruncatedFromACompactedLog(t *testing.T) {
	t.Parallel()
	for _, uncommitted := range []int32{1, 6} {
		f := newFixture(t, compacted(1000))
		roll := func() {
			require.NoError(t, f.update(func(l *localLog) error { return l.rollIf(func(segment.Info) bool { return true }) }))
		}
		f.add(produced(1, 0, 0, 2))
		roll()
		f.add(produced(1, 0, 2, 2))
		f.put("k", "last")
		roll()
		committed := f.LogEndOffset()
		f.AdvanceHighWatermark(committed)
		for i := range uncommitted {
			f.add(produced(1, 0, 4+i, 1))
		}
		_, err := compactLog(f.Log, unthrottled)
		require.NoError(t, err)

		follower := newFixture(t, compacted(1000))
		for _, b := range f.batches() {
			require.NoError(t, follower.AppendReplicated(b))
		}
		for _, replica := range []*fixture{f, follower} {
			require.NoError(t, replica.TruncateTo(committed))
			replica.refuses(produced(1, 0, 5, 1), kerr.OutOfOrderSequenceNumber)
			require.EqualValues(t, 2, replica.add(produced(1, 0, 2, 2)).BaseOffset)
			require.Equal(t, committed, replica.add(produced(1, 0, 4, 1)).BaseOffset)
		}
	}
}
