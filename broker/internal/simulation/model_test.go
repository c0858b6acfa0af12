package simulation

import (
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// partitionModel is what one partition must contain: every record that has ever been below a leader's
// high watermark.
type partitionModel struct {
	*sim
	key       metadata.TopicIDPartition
	topic     string
	dir       string
	producers []*producer

	compacted, expiring, deleted bool
	// flushing says that flush.messages has been 1 from the start.
	flushing bool
	// lossy says that faults have destroyed more than the guarantees cover, so some loss has been allowed.
	lossy bool
	// lostEnd is the highest end offset that allowLoss has cut back. Below it, a replica may have compacted
	// a record away in favour of a later one that was then lost.
	lostEnd int64
	// uncleanEpoch is the leader epoch of the last unclean election. The leaders of earlier epochs may be
	// seen for the first time only after it.
	uncleanEpoch int32

	committed   []*committedRecord // by offset; nil where the leader had already cleaned
	offsets     map[string]int64
	leaderships map[int32]*leadership
	// compared holds, for the log of each replica in the ISR or ELR, the offset up to which it is known to
	// match the model.
	compared map[*storage.Log]int64
}

// simRecord is a record as read from a log. A tombstone or a transaction marker has an empty value.
type simRecord struct {
	offset     int64
	key, value string
	// producer is 0 outside a transaction.
	producer      int64
	marker, abort bool
}

// committedRecord is a record in the model.
type committedRecord struct {
	simRecord
	// epoch is the leader epoch that committed it.
	epoch int32
	// undecided and aborted records are in a transaction.
	undecided, aborted bool
	// superseded says that a later visible record has the same key.
	superseded bool
}

// leadership is one leader epoch. seen is the highest high watermark that its leader has shown.
type leadership struct {
	leader *replication.Leader
	seen   int64
	// void means that the leader is not checked, because it may commit records that the rest of the cluster
	// has been allowed to lose.
	void bool
}

func (l *partitionModel) String() string { return fmt.Sprintf("%s#%d", l.dir, l.key.Topic[0]) }

func (l *partitionModel) end() int64 { return int64(len(l.committed)) }

func (l *partitionModel) at(offset int64) *committedRecord {
	if offset >= l.end() {
		return nil
	}
	return l.committed[offset]
}

func (l *partitionModel) add(r simRecord, epoch int32) {
	if earlier, seen := l.offsets[r.value]; seen && r.value != "" {
		l.require(l.lossy, "%s has %s at offsets %d and %d", l, r.value, earlier, r.offset)
	}
	l.offsets[r.value] = r.offset
	for l.end() <= r.offset {
		l.committed = append(l.committed, nil)
	}
	p := &committedRecord{simRecord: r, epoch: epoch, undecided: r.producer != 0 && !r.marker}
	l.committed[r.offset] = p
	switch {
	case r.marker:
		for _, member := range l.committed[:r.offset] {
			if member != nil && member.undecided && member.producer == r.producer {
				if member.undecided, member.aborted = false, r.abort; !r.abort {
					l.supersede(member)
				}
			}
		}
	case !p.undecided:
		l.supersede(p)
	}
}

func (l *partitionModel) supersede(by *committedRecord) {
	for _, p := range l.committed[:by.offset] {
		if p != nil && p.key == by.key {
			p.superseded = true
		}
	}
}

// cleanable reports whether retention or compaction may have removed a record from a log that starts at start.
func (l *partitionModel) cleanable(p *committedRecord, start int64) bool {
	return l.expiring && p.offset < start || l.compacted && (p.superseded || p.aborted || p.value == "" || p.offset < l.lostEnd)
}

// held compares a log with the model, beginning at from, and returns the first offset at which a record
// differs or is missing. If there is none, it returns the lower of the two end offsets.
func (l *partitionModel) held(log *storage.Log, from int64) (upTo int64, readable bool) {
	upTo = min(log.LogEndOffset(), l.end())
	records, readable := readRecords(log, from, upTo)
	for offset := from; readable && offset < upTo; offset++ {
		p, present := l.committed[offset], len(records) > 0 && records[0].offset == offset
		if p != nil && (present && records[0] != p.simRecord || !present && !l.cleanable(p, log.LogStartOffset())) {
			return offset, true
		}
		if present {
			records = records[1:]
		}
	}
	return upTo, readable
}

// reach returns the offset up to which a log could restore the model's records. Only records committed in
// leader epochs that the log has reached count, because for the rest an election may prefer another log
// with a later epoch.
func (l *partitionModel) reach(log *storage.Log) int64 {
	if log == nil {
		return 0
	}
	upTo, _ := l.held(log, 0)
	for _, p := range l.committed[:upTo] {
		if p != nil && p.epoch > log.LatestEpoch() {
			return p.offset
		}
	}
	return upTo
}

// allowLoss removes the records from an offset on from the model.
func (l *partitionModel) allowLoss(from int64) {
	l.note("%s may lose offsets %d to %d", l, from, l.end()-1)
	l.lossy, l.lostEnd, l.committed = true, max(l.lostEnd, l.end()), l.committed[:from]
	for l.end() > 0 && l.committed[l.end()-1] == nil {
		l.committed = l.committed[:l.end()-1]
	}
	clear(l.compared)
}

// readRecords lists the records in a range of offsets. It reports false if the log is corrupt there.
func readRecords(log *storage.Log, from, to int64) (records []simRecord, readable bool) {
	for offset := max(from, log.LogStartOffset()); offset < to; {
		slice, err := log.Read(offset, log.LogEndOffset(), 1<<20, true)
		if err != nil || slice.Len() == 0 {
			readable = err == nil
			return within(records, from, to), readable
		}
		records, offset = append(records, decode(slice)...), slice.Next()
	}
	return within(records, from, to), true
}

func within(records []simRecord, from, to int64) []simRecord {
	return slices.DeleteFunc(records, func(r simRecord) bool { return r.offset < from || r.offset >= to })
}

func decode(slice storage.Slice) (records []simRecord) {
	defer slice.Release()
	data := make([]byte, slice.Len())
	if err := slice.ReadInto(data); err != nil {
		return nil
	}
	for b, rest, err := batch.Next(data); err == nil; b, rest, err = batch.Next(rest) {
		records = append(records, recordsOf(b)...)
	}
	return records
}

func recordsOf(b batch.Batch) (records []simRecord) {
	marker, isMarker := b.Marker()
	_ = b.Walk(func(r batch.Record) bool { // what cannot be walked is reported as missing
		record := simRecord{offset: r.Offset, marker: isMarker, abort: isMarker && !marker.Commit}
		if !isMarker {
			record.key, record.value = string(r.Key), string(r.Value)
		}
		if b.Transactional() {
			record.producer = b.ProducerID()
		}
		records = append(records, record)
		return true
	})
	return records
}

// view is what a read_committed consumer ends up with: the last value of each key of a compacted
// log, and otherwise the value at each offset.
type view map[string]string

func (l *partitionModel) show(v view, r simRecord) {
	switch {
	case r.marker:
	case !l.compacted:
		v[fmt.Sprint(r.offset)] = r.value
	case r.value == "":
		delete(v, r.key)
	default:
		v[r.key] = r.value
	}
}

func (l *partitionModel) expectedView(start int64) view {
	v := view{}
	for _, p := range l.committed[min(start, l.end()):] {
		if p != nil && !p.aborted {
			l.show(v, p.simRecord)
		}
	}
	return v
}

func (l *partitionModel) consume(log *storage.Log) (v view, readable bool) {
	v = view{}
	for offset := log.LogStartOffset(); offset < log.LastStableOffset(); {
		slice, aborted, err := log.ReadCommitted(offset, log.LastStableOffset(), 1<<20, true)
		if err != nil || slice.Len() == 0 {
			return v, err == nil
		}
		skipping := map[int64]bool{}
		for _, r := range decode(slice) {
			for ; len(aborted) > 0 && aborted[0].FirstOffset <= r.offset; aborted = aborted[1:] {
				skipping[aborted[0].ProducerID] = true
			}
			if r.abort {
				delete(skipping, r.producer)
			} else if r.offset >= offset && !skipping[r.producer] {
				l.show(v, r)
			}
		}
		offset = slice.Next()
	}
	return v, true
}
