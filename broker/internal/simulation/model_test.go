package simulation

import (
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// partitionModel is what one partition has promised: every record that has been below a high watermark.
type partitionModel struct {
	*sim
	key       metadata.TopicIDPartition
	topic     string
	dir       string
	producers []*producer

	compacted, expiring, deleted bool
	// flushing says that flush.messages has been 1 from the start.
	flushing bool
	// lossy says that faults have gone beyond what the promise covers.
	lossy bool
	// lostEnd is the highest end that an excuse has cut. Below it, a replica may have compacted a
	// record away in favour of one that is lost.
	lostEnd int64
	// uncleanEpoch began with the last unclean election. Earlier leaders may learn of theirs only later.
	uncleanEpoch int32

	committed   []*committedRecord // by offset; nil where the leader had already cleaned
	offsets     map[string]int64
	leaderships map[int32]*leadership
	// compared is how far each candidate's log is known to hold the promises.
	compared map[*storage.Log]int64
}

// simRecord has an empty value for a tombstone or marker.
type simRecord struct {
	offset     int64
	key, value string
	// producer is 0 outside a transaction.
	producer      int64
	marker, abort bool
}

type committedRecord struct {
	simRecord
	// epoch is the leader epoch that committed it.
	epoch int32
	// undecided and aborted records are in a transaction.
	undecided, aborted bool
	// superseded says that a later visible record has the same key.
	superseded bool
}

// leadership is one leader epoch.
type leadership struct {
	leader *replication.Leader
	seen   int64
	// void leaders may commit what the rest of the cluster has been excused from.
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

// cleanable promises may be missing from a log that starts at start.
func (l *partitionModel) cleanable(p *committedRecord, start int64) bool {
	return l.expiring && p.offset < start || l.compacted && (p.superseded || p.aborted || p.value == "" || p.offset < l.lostEnd)
}

// held is the offset up to which a log holds the promises from offset from on. It is the log's
// end, or the ledger's, unless a record differs or is missing.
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

// reach is how much of the ledger a log could bring back. A replica vouches only for what was
// committed in the epochs that it has reached: a later leader's tail may outrank the rest.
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

// allowLoss drops the promises from an offset on.
func (l *partitionModel) allowLoss(from int64) {
	l.note("%s is excused from offsets %d to %d", l, from, l.end()-1)
	l.lossy, l.lostEnd, l.committed = true, max(l.lostEnd, l.end()), l.committed[:from]
	for l.end() > 0 && l.committed[l.end()-1] == nil {
		l.committed = l.committed[:l.end()-1]
	}
	clear(l.compared)
}

// readRecords lists the records in a range of offsets, and is false if the log is damaged there.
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
