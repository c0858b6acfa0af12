package checker

import "github.com/ikada-io/ikada/test/internal/history"

// committedLog is what one partition must contain: every record that has been below a leader's high watermark.
type committedLog struct {
	// records is indexed by offset. It has nil where no leader's log could be read, and the last of those is
	// below unknownBelow.
	records      []*committedRecord
	unknownBelow int64
	// lostBelow is the highest end that an allowed loss has cut back. Below it, a replica may have compacted a
	// record away in favour of a later one that was then lost.
	lostBelow int64

	// latest has the offset of each key's latest visible record, and open the records of each producer's
	// transaction. They cover the records below indexed.
	latest  map[uint64]int64
	open    map[int64][]*committedRecord
	indexed int64
}

type committedRecord struct {
	history.Entry
	// epoch is the leader epoch that committed it.
	epoch            int32
	visible, aborted bool
}

func (l *committedLog) end() int64 { return int64(len(l.records)) }

// extend makes the log at least so long.
func (l *committedLog) extend(end int64) {
	if end > l.end() {
		l.records, l.unknownBelow = append(l.records, make([]*committedRecord, end-l.end())...), end
	}
}

// add fills in an offset that is unknown, or beyond the end.
func (l *committedLog) add(entry history.Entry, epoch int32) {
	if l.extend(entry.Offset); entry.Offset == l.end() {
		l.records = append(l.records, nil)
	}
	l.records[entry.Offset] = &committedRecord{Entry: entry, epoch: epoch}
	if entry.Offset < l.indexed {
		l.indexed = 0
	}
}

// cut removes the records from an offset on.
func (l *committedLog) cut(from int64) {
	l.lostBelow, l.records, l.indexed = max(l.lostBelow, l.end()), l.records[:from], 0
	l.unknownBelow = min(l.unknownBelow, from)
}

// index brings what is derived from the records up to date.
func (l *committedLog) index() {
	for l.unknownBelow > 0 && l.records[l.unknownBelow-1] != nil {
		l.unknownBelow--
	}
	if l.indexed == 0 {
		l.latest, l.open = map[uint64]int64{}, map[int64][]*committedRecord{}
	}
	for _, r := range l.records[l.indexed:] {
		switch {
		case r == nil:
		case r.Marker != "":
			for _, member := range l.open[r.Producer] {
				l.decide(member, r.Marker == history.Committed)
			}
			delete(l.open, r.Producer)
		case r.Hidden:
			r.visible, r.aborted, l.open[r.Producer] = false, false, append(l.open[r.Producer], r)
		default:
			l.decide(r, true)
		}
	}
	l.indexed = l.end()
}

func (l *committedLog) decide(r *committedRecord, visible bool) {
	if r.visible, r.aborted = visible, !visible; visible {
		l.latest[r.Key] = max(l.latest[r.Key], r.Offset)
	}
}

// compactable reports whether compaction may have removed a record.
func (l *committedLog) compactable(r *committedRecord) bool {
	l.index()
	return r.Offset < l.latest[r.Key] || r.aborted || r.Marker != "" || r.Tombstone || r.Offset < max(l.lostBelow, l.unknownBelow)
}
