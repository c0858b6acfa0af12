package storage

import (
	"fmt"
	"math"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
)

// model is what a log should hold, as a plain list.
type model struct {
	records             []record      // from start on
	produced            []batch.Batch // the batches below end that have a producer ID, as they were written
	start, end, flushed int64
	flushesAll          bool
}

func (m model) String() string {
	return fmt.Sprintf("%d to %d, flushed to %d", m.start, m.end, m.flushed)
}

// endAt cuts the model's list of produced batches, and sets its end.
func (m *model) endAt(end int64) {
	m.end, m.produced = end, slices.DeleteFunc(slices.Clone(m.produced), func(b batch.Batch) bool { return b.LastOffset() >= end })
}

func between(records []record, from, to int64) []record {
	return append([]record(nil), slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.offset < from || r.offset >= to })...)
}

// table is what a consumer that keeps each key's latest value ends up with.
func table(records []record) map[string]string {
	values := map[string]string{}
	for _, r := range records {
		if values[r.key] = r.value; r.value == "" {
			delete(values, r.key)
		}
	}
	return values
}

// requireCompactionOf checks that the log's records can be what compaction left of before.
func (f *fixture) requireCompactionOf(before, after []record) {
	require.Equal(f.t, table(before), table(after))
	rest := after
	for i, r := range before {
		if len(rest) > 0 && rest[0] == r {
			rest = rest[1:]
			continue
		}
		superseded := slices.ContainsFunc(before[i+1:], func(later record) bool { return later.key == r.key })
		require.True(f.t, superseded || r.value == "" && r.offset <= f.CleanedOffset(), "%v is lost", r)
	}
	require.Empty(f.t, rest, "records from nowhere")
}

// requireRead compares one Read with a linear scan of all batches.
func (f *fixture) requireRead(all []batch.Batch, offset, limit int64, maxBytes int, atLeastOne bool) {
	got, err := fetch(f.Log, offset, limit, maxBytes, atLeastOne)
	require.NoError(f.t, err)
	var want []batch.Batch
	segments, size := f.view().segments, 0
	for _, b := range all {
		if b.LastOffset() < offset {
			continue
		}
		size += len(b)
		if b.LastOffset() >= limit || size > maxBytes && (len(want) > 0 || !atLeastOne) {
			break
		}
		if len(want) > 0 {
			last := want[len(want)-1]
			if last.Count() == 0 && b.Count() == 0 || segments.IndexFor(last.LastOffset()) != segments.IndexFor(b.LastOffset()) {
				break
			}
		}
		want = append(want, b)
	}
	require.Equal(f.t, want, got, "Read(%d, %d, %d, %v)", offset, limit, maxBytes, atLeastOne)
}

// requireTimeLookups compares both lookups with a linear scan.
func (f *fixture) requireTimeLookups(records []record, timestamp, limit int64) {
	var first, newest TimestampAndOffset
	for _, r := range slices.Backward(between(records, 0, limit)) {
		if r.timestamp >= timestamp {
			first = TimestampAndOffset{r.offset, r.timestamp, r.epoch}
		}
		if r.timestamp >= newest.Timestamp {
			newest = TimestampAndOffset{r.offset, r.timestamp, r.epoch}
		}
	}
	got, ok, err := f.OffsetForTime(timestamp, limit)
	require.NoError(f.t, err)
	require.Equal(f.t, first, got, "OffsetForTime(%d, %d)", timestamp, limit)
	require.Equal(f.t, first != TimestampAndOffset{}, ok)
	got, ok, err = f.MaxTimestamp(limit)
	require.NoError(f.t, err)
	require.Equal(f.t, newest, got, "MaxTimestamp(%d)", limit)
	require.Equal(f.t, newest != TimestampAndOffset{}, ok)
}

// requireIntact checks what must hold of any log, given the batches it serves.
//
// produced lists the batches that producers have written. After a truncation into the compacted part of a
// log, a producer's newest may be one that compaction has removed. The log then knows it from a snapshot, as
// Kafka's does, and must expect the sequence that follows it.
func (f *fixture) requireIntact(all []batch.Batch, produced ...batch.Batch) {
	_, corrupt := f.FirstCorruptOffset()
	require.False(f.t, corrupt)
	require.Equal(f.t, testID, f.ID())
	require.True(f.t, f.LogStartOffset() <= f.HighWatermark() && f.HighWatermark() <= f.LogEndOffset() && f.FlushedOffset() <= f.LogEndOffset())
	require.False(f.t, f.local.producers.Reaches(f.LogEndOffset()))
	newest := map[int64]batch.Batch{}
	for _, b := range all {
		require.Equal(f.t, b.LeaderEpoch(), f.EpochAt(b.LastOffset()))
		newest[b.ProducerID()] = b
	}
	delete(newest, -1)
	for _, b := range produced {
		if kept := newest[b.ProducerID()]; f.config.Compact && kept != nil && b.BaseOffset() > kept.LastOffset() {
			if original, repeated, _ := f.local.producers.Check(b); repeated && original.BaseOffset == b.BaseOffset() {
				newest[b.ProducerID()] = b
			}
		}
	}
	for _, b := range newest {
		original, repeated, err := f.local.producers.Check(b)
		require.NoError(f.t, err)
		require.True(f.t, repeated, "producer %d is forgotten", b.ProducerID())
		require.Equal(f.t, b.BaseOffset(), original.BaseOffset)
	}
}

// requirePrefix checks a log that was opened after a crash, during a step from one model to another.
func (f *fixture) requirePrefix(before, after model) []record {
	all := f.batches()
	f.requireIntact(all, slices.Concat(before.produced, after.produced)...)
	got := recordsOf(f.t, f.LogStartOffset(), all...)
	fits := func(m model) bool {
		return f.LogStartOffset() == m.start && f.LogEndOffset() >= m.flushed && f.LogEndOffset() <= m.end
	}
	after.flushed = min(before.flushed, after.end) // the step's own promises come only at its end
	if !fits(after) || !slices.Equal(between(after.records, 0, f.LogEndOffset()), got) {
		require.True(f.t, fits(before), "the log is %d to %d; before: %v, after: %v", f.LogStartOffset(), f.LogEndOffset(), before, after)
		want := between(before.records, 0, f.LogEndOffset())
		if f.config.Compact {
			f.requireCompactionOf(want, got)
		} else {
			require.Equal(f.t, want, got)
		}
	}
	f.requireTimeLookups(got, epochMs+50, math.MaxInt64)
	return got
}
