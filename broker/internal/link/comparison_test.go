package link

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/batch"
)

// entry is a record or a marker of a testLog. Each has the offset of its index.
type entry struct {
	// batch is the first offset of its batch, and producer 0 outside a transaction.
	batch, producer int64
	key, value      []byte
	marker, aborted bool
	// endedAt is the offset of its transaction's marker.
	endedAt int
	removed bool
}

func (e entry) counts() bool { return !e.marker && !e.aborted }

type testLog []entry

// drawLog returns a log in which every transaction has ended.
func drawLog(t *rapid.T) (log testLog) {
	end := func(producer int64) {
		marker, open := entry{batch: int64(len(log)), producer: producer, marker: true, aborted: rapid.Bool().Draw(t, "abort")}, false
		for i := range log {
			if e := &log[i]; e.producer == producer && !e.marker && e.endedAt == 0 {
				e.aborted, e.endedAt, open = marker.aborted, len(log), true
			}
		}
		if open {
			log = append(log, marker)
		}
	}
	for range rapid.IntRange(1, 15).Draw(t, "batches") {
		producer, first := rapid.Int64Range(0, 2).Draw(t, "producer"), int64(len(log))
		for range rapid.IntRange(1, 3).Draw(t, "records") {
			e := entry{batch: first, producer: producer, key: []byte{rapid.ByteRange('a', 'd').Draw(t, "key")}}
			if rapid.IntRange(0, 3).Draw(t, "tombstone") < 3 {
				e.value = []byte{byte(len(log))}
			}
			log = append(log, e)
		}
		if producer > 0 && rapid.Bool().Draw(t, "end") {
			end(producer)
		}
	}
	end(1)
	end(2)
	return log
}

func (log testLog) displaced(i, limit int) bool {
	return slices.ContainsFunc(log[i+1:limit], func(later entry) bool { return later.counts() && later.key[0] == log[i].key[0] })
}

// compacted returns the log as compaction may leave it: cleaned up to one offset, and without the tombstones and
// markers up to a lower one.
func (log testLog) compacted(t *rapid.T) testLog {
	cleaned := rapid.IntRange(0, len(log)).Draw(t, "cleaned")
	horizon := rapid.IntRange(0, cleaned).Draw(t, "horizon")
	log = slices.Clone(log)
	for i := range cleaned {
		if e := &log[i]; e.marker {
			e.removed = i < horizon && !slices.ContainsFunc(log[:i], func(r entry) bool { return r.endedAt == i && !r.removed })
		} else {
			e.removed = e.aborted || log.displaced(i, cleaned) || e.value == nil && i < horizon
		}
	}
	return log
}

// reader returns the batches of the log, a few at a time. With keepEmpty, those stay that have lost all their records.
func (log testLog) reader(t require.TestingT, keepEmpty bool) func(int64) ([]byte, error) {
	var batches []batch.Batch
	for first, e := range log {
		if e.batch != int64(first) {
			continue
		}
		b := batch.Marker{ProducerID: e.producer, Commit: !e.aborted}.Batch()
		if !e.marker {
			var records []batch.Record
			for i := first; i < len(log) && log[i].batch == e.batch; i++ {
				records = append(records, batch.Record{Key: log[i].key, Value: log[i].value})
			}
			if b = batch.Build(records); e.producer > 0 {
				b.SetTransaction(e.producer, 0, int32(first))
			}
		}
		b.AssignOffsets(e.batch, 0)
		b, err := (*batch.MemoryLimit)(nil).Filter(b, 0, func(r batch.Record) bool { return !log[r.Offset].removed })
		require.NoError(t, err)
		if b.Count() > 0 || keepEmpty {
			batches = append(batches, b)
		}
	}
	return func(offset int64) ([]byte, error) {
		rest := slices.DeleteFunc(slices.Clone(batches), func(b batch.Batch) bool { return b.LastOffset() < offset })
		return slices.Concat(rest[:min(2, len(rest))]...), nil
	}
}

func compareLogs(t *rapid.T, a, b testLog, compacted bool, from, to int) error {
	if rapid.Bool().Draw(t, "swap") {
		a, b = b, a
	}
	c := comparison{
		compacted: compacted, from: int64(from), to: int64(to), latestEnd: func() int64 { return int64(len(a)) },
		read: [2]func(int64) ([]byte, error){a.reader(t, rapid.Bool().Draw(t, "keep empty")), b.reader(t, rapid.Bool().Draw(t, "keep empty"))},
	}
	return c.run()
}

func TestIndependentCompactionsOfOneLogNeverDiffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := drawLog(t)
		from := rapid.IntRange(0, len(log)).Draw(t, "from")
		to := len(log) - rapid.IntRange(0, len(log)-from).Draw(t, "short by")
		require.NoError(t, compareLogs(t, log, log, false, from, to))
		require.NoError(t, compareLogs(t, log.compacted(t), log.compacted(t), true, from, to))
	})
}

func TestAnyLossOrChangeInALogThatIsNotCompactedDiffers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := drawLog(t)
		harmed := slices.Clone(log)
		switch e := &harmed[rapid.IntRange(0, len(log)-1).Draw(t, "offset")]; {
		case rapid.Bool().Draw(t, "drop"):
			e.removed = true
		case e.marker:
			e.aborted = !e.aborted
		default:
			e.value = []byte("changed")
		}
		require.Error(t, compareLogs(t, log, harmed, false, 0, len(log)))
	})
}

func TestHarmThatAReaderOfACompactedLogWouldSeeDiffers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := drawLog(t)
		sound, harmed := log.compacted(t), log.compacted(t)
		var harms []func()
		for i, e := range log {
			switch {
			case e.marker && !sound[i].removed && slices.ContainsFunc(harmed[:i], func(r entry) bool { return r.endedAt == i && !r.removed }):
				harms = append(harms, func() { harmed[i].removed = true })
			case !e.counts() || log.displaced(i, len(log)):
			case e.value != nil:
				harms = append(harms, func() { harmed[i].removed = true }, func() { harmed[i].value = []byte("changed") })
			default: // The tombstone is missed, and the last value that it deletes lives on.
				for j, earlier := range slices.Backward(log[:i]) {
					if earlier.counts() && earlier.key[0] == e.key[0] {
						if earlier.value != nil {
							harms = append(harms, func() { harmed[i].removed, harmed[j].removed = true, false })
						}
						break
					}
				}
			}
		}
		if len(harms) == 0 {
			t.Skip()
		}
		harms[rapid.IntRange(0, len(harms)-1).Draw(t, "harm")]()
		require.Error(t, compareLogs(t, sound, harmed, true, 0, len(log)))
	})
}
