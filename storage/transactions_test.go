package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// putInTxn appends a record inside a producer's transaction. Like a coordinator's, it has no sequence.
func (f *fixture) putInTxn(producer int64, key, value string) {
	b := f.keyed(key, value)
	b.SetTransaction(producer, 0, -1)
	f.add(b)
}

func (f *fixture) endTxn(producer int64, commit bool) AppendInfo {
	return f.add(f.marker(producer, commit))
}

func (f *fixture) marker(producer int64, commit bool) batch.Batch {
	f.clock.Add(1)
	return batch.Marker{ProducerID: producer, Commit: commit, Timestamp: f.clock.Load()}.Batch()
}

// committedRecords reads as a read_committed client does, a few bytes at a time.
func (f *fixture) committedRecords(offset int64, maxBytes int) (records []record) {
	for from, limit := offset, f.LastStableOffset(); offset < limit; {
		slice, aborted, err := f.ReadCommitted(offset, limit, maxBytes, true)
		require.NoError(f.t, err)
		data := make([]byte, slice.Len())
		require.NoError(f.t, slice.ReadInto(data))
		if slice.Release(); len(data) == 0 {
			break
		}
		skipping := map[int64]bool{}
		for b, rest, err := batch.Next(data); err == nil; b, rest, err = batch.Next(rest) {
			for ; len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
				skipping[aborted[0].ProducerID] = true
			}
			if marker, ok := b.Marker(); ok && !marker.Commit {
				delete(skipping, marker.ProducerID)
			} else if !ok && (!b.Transactional() || !skipping[b.ProducerID()]) {
				records = append(records, recordsOf(f.t, from, b)...)
			}
		}
		offset = slice.Next()
	}
	return records
}

func TestTheLastStableOffsetWaitsForACommittedMarker(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(1<<20))
	f.put("a", "plain")
	f.putInTxn(1, "b", "open")
	f.put("c", "plain")
	f.AdvanceHighWatermark(3)
	require.EqualValues(t, 1, f.LastStableOffset())
	require.Equal(t, AppendInfo{3, 4, f.clock.Load() + 1}, f.endTxn(1, true), "a marker takes one offset")
	require.EqualValues(t, 1, f.LastStableOffset())
	f.restart()
	require.EqualValues(t, 1, f.LastStableOffset())
	f.AdvanceHighWatermark(4)
	require.EqualValues(t, 4, f.LastStableOffset())
}

func TestALateMarkerDoesNotEndTheNextTransaction(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(1<<20))
	f.putInTxn(1, "a", "first")
	original := f.endTxn(1, false)
	f.putInTxn(1, "a", "second")
	f.restart()
	require.Equal(t, original, f.add(batch.Marker{ProducerID: 1, CoordinatorEpoch: 9, Timestamp: original.Timestamp}.Batch()))
	p, _ := f.Producer(1)
	require.EqualValues(t, 2, p.CurrentTxnFirstOffset)
}

func TestWhatAProducerMayWriteAroundATransaction(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(1<<20))
	try := func(epoch int16, sequence int32, transactional bool) error {
		b := f.keyed("k", "v")
		if b.SetProducer(1, epoch, sequence); transactional {
			b.SetTransaction(1, epoch, sequence)
		}
		_, err := f.Append(b, f.LatestEpoch()+1)
		return err
	}
	require.NoError(t, try(0, 0, true))
	require.ErrorIs(t, try(0, 1, false), kerr.InvalidTxnState)
	require.ErrorIs(t, try(1, 0, true), kerr.InvalidTxnState, "the abort marker comes before a later epoch's records")
	_, err := f.Append(batch.Marker{ProducerID: 1, ProducerEpoch: 1, Timestamp: 5}.Batch(), f.LatestEpoch())
	require.NoError(t, err)
	require.ErrorIs(t, try(0, 1, true), kerr.InvalidProducerEpoch)
	require.ErrorIs(t, try(1, 1, true), kerr.OutOfOrderSequenceNumber)
	require.NoError(t, try(1, 0, true))
	_, err = f.Append(batch.Marker{ProducerID: 1, Timestamp: 6}.Batch(), f.LatestEpoch())
	require.ErrorIs(t, err, kerr.InvalidProducerEpoch)
}

func TestAnOpenTransactionHoldsBackRetentionAndExpiry(t *testing.T) {
	t.Parallel()
	config := plain(1)
	config.Delete, config.RetentionMs = true, 1
	f := newFixture(t, config)
	f.put("a", "old")
	f.putInTxn(1, "b", "open")
	f.put("c", "old")
	f.AdvanceHighWatermark(f.LogEndOffset())
	f.clock.Add((1000 * time.Hour).Milliseconds())
	f.expireProducers()
	require.NoError(t, f.applyRetention())
	require.Equal(t, []int64{1, 1}, []int64{f.LogStartOffset(), f.LastStableOffset()})
}

func TestCompactionDropsAbortedRecordsAndThenTheirMarkers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(1<<20))
	f.put("k", "kept")
	f.putInTxn(1, "k", "aborted")
	f.endTxn(1, false)
	f.putInTxn(1, "other", "committed")
	f.endTxn(1, true)
	offsets := func() (offsets []int64) {
		f.put("filler", "v")
		f.rollAndCompact()
		for _, b := range f.batches() {
			offsets = append(offsets, b.BaseOffset())
		}
		return offsets[:len(offsets)-1]
	}
	require.Equal(t, []int64{0, 2, 3, 4}, offsets())
	require.Equal(t, []int64{0, 2, 3, 4}, offsets(), "a reader that has the aborted record still needs its marker")
	require.EqualValues(t, -1, f.CleanedOffset())
	f.clock.Add(f.config.DeleteRetentionMs)
	f.KeepTombstones(true)
	require.Equal(t, []int64{0, 2, 3, 4}, offsets())
	f.KeepTombstones(false)
	require.Equal(t, []int64{0, 3, 4}, offsets())
	require.EqualValues(t, 2, f.CleanedOffset())
	require.Len(t, f.committedRecords(0, 1<<20), 3)
}

// txnModel is what was appended, by offset.
type txnModel []struct {
	record
	producer       int64 // 0 outside transactions
	marker, commit bool
}

// visible lists what a read_committed client may see of the ledger, and the stable offset.
func (l txnModel) visible() (records []record, stable int64) {
	stable = int64(len(l))
	outcomes := map[int64]bool{}
	for offset, e := range slices.Backward(l) {
		committed, ended := outcomes[e.producer]
		switch {
		case e.marker:
			outcomes[e.producer] = e.commit
		case e.producer != 0 && !ended:
			records, stable = nil, int64(offset)
		case e.producer == 0 || committed:
			records = append(records, e.record)
		}
	}
	slices.Reverse(records)
	return records, stable
}

func TestReadCommittedMatchesAModel(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t, compacted(rapid.SampledFrom([]int64{1, 300, 1 << 20}).Draw(t, "segment bytes")))
		defer func() { f.stop() }()
		var model txnModel
		var compactedTo int64
		producer, key := rapid.Int64Range(0, 3), rapid.SampledFrom([]string{"a", "b", "c"})
		note := func(producer int64, marker, commit bool) {
			model = slices.Grow(model, 1)[:len(model)+1]
			e := &model[len(model)-1]
			e.producer, e.marker, e.commit = producer, marker, commit
			e.record = f.records()[len(f.records())-1]
		}
		write := func(t *rapid.T) {
			id, value := producer.Draw(t, "producer"), fmt.Sprint(f.LogEndOffset())
			if id == 0 {
				f.put(key.Draw(t, "key"), value)
			} else {
				f.putInTxn(id, key.Draw(t, "key"), value)
			}
			note(id, false, false)
		}
		mark := func(t *rapid.T) {
			id, commit := max(1, producer.Draw(t, "producer")), rapid.Bool().Draw(t, "commit")
			f.endTxn(id, commit)
			note(id, true, commit)
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": write, "write again": write, "mark": mark, "mark again": mark,
			"restart": func(*rapid.T) { f.restart() },
			"crash": func(*rapid.T) {
				require.NoError(t, f.Flush())
				f.openOn(f.memory().CutPower(rand.New(rand.NewPCG(1, 2)), 0.5))
			},
			"lose the indexes": func(t *rapid.T) {
				names, remove := f.names(f.Dir()), rapid.Bool().Draw(t, "remove")
				f.restart(func() {
					for _, name := range names {
						if !strings.HasSuffix(name, segment.TxnIndexSuffix) {
							continue
						}
						if f.edit(f.path(name), func(data []byte) []byte { return append([]byte{1}, data...) }); remove {
							f.remove(f.path(name))
						}
					}
				})
			},
			"truncate": func(t *rapid.T) {
				model = model[:rapid.Int64Range(compactedTo, f.LogEndOffset()).Draw(t, "end")]
				require.NoError(t, f.TruncateTo(int64(len(model))))
			},
			"compact": func(*rapid.T) {
				f.clock.Add(f.config.DeleteRetentionMs)
				f.rollAndCompact()
				compactedTo = f.LogEndOffset()
			},
			"": func(t *rapid.T) {
				f.AdvanceHighWatermark(f.LogEndOffset())
				want, stable := model.visible()
				require.Equal(t, stable, f.LastStableOffset())
				from := rapid.Int64Range(0, stable).Draw(t, "from")
				got := f.committedRecords(from, rapid.SampledFrom([]int{1, 200, 1 << 20}).Draw(t, "fetch bytes"))
				require.Subset(t, want, got)
				for i, r := range want {
					superseded := r.offset < compactedTo && slices.ContainsFunc(want[i+1:], func(later record) bool { return later.key == r.key })
					if r.offset >= from && !superseded {
						require.Contains(t, got, r)
					}
				}
			},
		})
	})
}

// Without its marker, an open transaction would hold back the retention that would free the disk.
func TestAFullDiskStillTakesMarkers(t *testing.T) {
	t.Parallel()
	config := plain(1 << 20)
	config.Delete, config.RetentionBytes = true, 2<<20
	f := newFixture(t, config, func(o *Options) { o.FS = memfs.New(16 << 20) })
	f.putInTxn(1, "a", "open")
	f.putInTxn(2, "b", "open")
	fillDisk(t, f)
	f.endTxn(1, false)
	copied := batch.Marker{ProducerID: 2, Timestamp: 1}.Batch()
	copied.AssignOffsets(f.LogEndOffset(), 0)
	require.ErrorContains(t, f.AppendReplicated(slices.Concat(copied, stamped(f.LogEndOffset()+1, 0, 1))), "nearly full")
	require.NoError(t, f.AppendReplicated(copied))
	f.AdvanceHighWatermark(f.LogEndOffset())
	require.NoError(t, f.applyRetention())
	f.fill(1)
}

// cleanMarkers compacts until the markers of forgotten producers and emptied transactions are gone.
func (f *fixture) cleanMarkers() {
	f.clock.Add((1000 * time.Hour).Milliseconds())
	f.expireProducers()
	for range 3 {
		f.fill(1)
		f.rollAndCompact()
		f.clock.Add(f.config.DeleteRetentionMs)
	}
}

func TestTruncationDoesNotReopenATransactionWhoseMarkerIsCleanedAway(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(3*filledSize))
	f.fill(2)
	f.putInTxn(1, "k", "aborted")
	marker := f.endTxn(1, false)
	require.Equal(t, []int64{0, marker.BaseOffset}, f.bases(), "the transaction is open where a segment begins")
	f.fill(2)
	f.cleanMarkers()
	require.Equal(t, marker.BaseOffset, f.CleanedOffset())
	f.putInTxn(2, "k", "cut")
	require.NoError(t, f.TruncateTo(marker.EndOffset+1))
	f.AdvanceHighWatermark(f.LogEndOffset())
	require.Equal(t, f.LogEndOffset(), f.LastStableOffset())
}

// A follower that holds a transaction's records learns that it has missed the marker only from a
// rise of the cleaned offset, and markers do not go in the order of their offsets.
func TestEveryRoundThatCleansAMarkerAwayRaisesTheCleanedOffset(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(1<<20))
	f.putInTxn(1, "k", "committed")
	marker := f.endTxn(1, true)
	f.put("gone", "")
	f.cleanMarkers()
	told := f.CleanedOffset()
	require.Greater(t, told, marker.BaseOffset)
	f.put("k", "newer")
	f.cleanMarkers()
	require.Greater(t, f.batches()[0].BaseOffset(), marker.BaseOffset)
	require.Greater(t, f.CleanedOffset(), told)
}
