package checker

import (
	"unique"

	"github.com/ikada-io/ikada/test/internal/history"
)

// nowhere stands for an offset that is not known.
const nowhere = -1

// A write is what is known about one value that a client sent.
type write struct {
	value, key string
	stream     unique.Handle[stream]
	txn        *transaction
	input      *write
	offset     int64  // where it was first acknowledged or seen; with acks=1, where it was first seen
	claimed    int64  // with acks=1, where it was acknowledged
	readBy     uint64 // a bit for each group
	acceptedBy uint64 // a bit for each share group that has tried to accept it
	outputs    int32  // values in the final logs that were derived from it

	tombstone, acknowledged bool
	shown                   bool // to a read_committed reader
	final                   bool
	leaderAck               bool // sent with acks=1
	revocable               bool // an outage or an allowed loss may have taken it
	mustStay                bool // sent with acks=1 at a time without failovers
}

// A stream identifies writes that must stay in order: those of one client to one partition.
type stream struct {
	client    string
	partition history.Partition
}

func (w *write) partition() history.Partition { return w.stream.Value().partition }

// promised reports whether the cluster has promised to keep the write, by acknowledging it with acks=all or
// serving it to a reader. A transactional write must also have committed.
func (w *write) promised() bool {
	if w.revocable {
		return false
	}
	if w.txn != nil {
		return w.shown || w.acknowledged && w.txn.state == history.Committed
	}
	return w.offset != nowhere
}

func (c *Checker) send(e history.Event) {
	w := &write{
		value: e.Value, key: e.Key, tombstone: e.Tombstone, leaderAck: e.LeaderAck, offset: nowhere,
		stream: unique.Make(stream{e.Client, e.Partition}), input: c.writes[e.Input], revocable: c.exposed(e.Partition),
	}
	if e.Txn != "" {
		w.txn = c.transaction(e.Txn)
		w.txn.writes, w.txn.group = append(w.txn.writes, w), e.Group
	}
	c.writes[e.Value], c.sent = w, append(c.sent, w)
}

func (c *Checker) acknowledge(e history.Event) {
	if w := c.writes[e.Value]; w != nil && w.leaderAck {
		c.acknowledgeByLeader(w, e)
		return
	}
	w := c.place(e.Partition, history.Record{Offset: e.Offset, Value: e.Value})
	if w == nil {
		return
	}
	w.acknowledged = true
	c.noteRecovery(e.Client, w)
	client := e.Client
	if w.txn != nil {
		client = "" // only a commit is progress
	}
	c.succeed(client, "records acknowledged", 1, perRecord)
}

// place notes that a value was reported at an offset. It returns nil for one that was not sent there.
func (c *Checker) place(partition history.Partition, r history.Record) *write {
	w := c.writes[r.Value]
	if w == nil || w.partition() != partition {
		c.report.add(Phantom, "%s has %q at %d", partition, r.Value, r.Offset)
		return nil
	}
	if w.revocable {
		return w
	}
	l := c.log(partition)
	l.committed = max(l.committed, r.Offset+1)
	other := l.at[r.Offset]
	if other == w {
		return w
	}
	if other != nil {
		c.report.add(Conflict, "%s has both %s and %s at %d", partition, other.value, w.value, r.Offset)
	}
	l.at[r.Offset] = w
	if w.offset == nowhere {
		w.offset = r.Offset
	} else if w.offset != r.Offset {
		c.report.add(Duplicate, "%s has %s at both %d and %d", partition, w.value, w.offset, r.Offset)
	}
	return w
}

// checkOrder checks that each stream is stored in the order in which it was sent. It leaves out unacknowledged
// writes, which may be appended late.
func (c *Checker) checkOrder() {
	latest := map[unique.Handle[stream]]*write{}
	for _, w := range c.sent {
		if !w.acknowledged || !w.promised() {
			continue
		}
		if before := latest[w.stream]; before != nil && before.offset > w.offset {
			c.report.add(Reordered, "%s has %s at %d, but the later %s at %d", w.partition(), before.value, before.offset, w.value, w.offset)
		}
		latest[w.stream] = w
	}
}
