package metadata

import (
	"cmp"
	"iter"

	"github.com/ikada-io/ikada/internal/audit"
)

// AuditEntry is an audit event that is not in the audit topic yet. The event of a change to the metadata is committed in
// the same Raft entry as the change, so neither can exist without the other.
type AuditEntry struct {
	Kind audit.Kind `cbor:"1,keyasint,omitempty"`
	// Sequence numbers the entries of a kind from 1, without gaps.
	Sequence int64       `cbor:"2,keyasint"`
	Event    audit.Event `cbor:"3,keyasint"`
	// Logged means that the broker which reported the event has written its log line.
	Logged bool `cbor:"4,keyasint,omitempty"`
}

// AuditRemoval removes a kind's entries up to and including a sequence number.
type AuditRemoval struct {
	Kind    audit.Kind `cbor:"1,keyasint,omitempty"`
	Through int64      `cbor:"2,keyasint"`
}

// AuditBacklog holds the entries of one kind, from Removed+1 to Last.
type AuditBacklog struct {
	Removed, Last int64
	// Bytes is the sum of the events' sizes.
	Bytes   int
	entries table[int64, AuditEntry]
}

// AuditBacklog returns the entries of a kind that wait for the audit topic.
func (m *Image) AuditBacklog(kind audit.Kind) AuditBacklog { return m.audit[kind] }

// Entry finds an entry by its sequence number.
func (b AuditBacklog) Entry(sequence int64) *AuditEntry { return b.entries.get(sequence) }

// Entries lists the entries, oldest first.
func (b AuditBacklog) Entries() iter.Seq[*AuditEntry] { return b.entries.values() }

type auditBacklogs [audit.Kinds]AuditBacklog

func newAuditBacklogs() (backlogs auditBacklogs) {
	for i := range backlogs {
		backlogs[i].entries = newTable[int64, AuditEntry](cmp.Compare)
	}
	return backlogs
}

func (all auditBacklogs) fork() auditBacklogs {
	for i := range all {
		all[i].entries = all[i].entries.fork()
	}
	return all
}

func (all auditBacklogs) records(yield func(Record) bool) bool {
	for kind, b := range all {
		if b.Removed > 0 && !yield(Record{AuditRemoval: &AuditRemoval{audit.Kind(kind), b.Removed}}) ||
			!each(b.entries, yield, func(v *AuditEntry) Record { return Record{AuditEntry: v} }) {
			return false
		}
	}
	return true
}

func (m *Image) applyAuditEntry(entry *AuditEntry, delta *Delta) {
	b := &m.audit[entry.Kind]
	b.entries.set(entry.Sequence, entry)
	b.Last, b.Bytes = entry.Sequence, b.Bytes+entry.Event.Size()
	delta.Audit = append(delta.Audit, entry)
}

func (m *Image) applyAuditRemoval(removal *AuditRemoval) {
	b := &m.audit[removal.Kind]
	for sequence := b.Removed + 1; sequence <= min(removal.Through, b.Last); sequence++ {
		if entry := b.Entry(sequence); entry != nil {
			b.Bytes -= entry.Event.Size()
			b.entries.remove(sequence)
		}
	}
	b.Removed, b.Last = max(b.Removed, removal.Through), max(b.Last, removal.Through)
}
