// Package history is the record of a run: what the clients asked and were told,
// the faults, and what the brokers stored in the end. Its file has one JSON event
// a line, in the order in which they happened.
package history

import (
	"fmt"
	"time"
)

// Kind says what an Event records, and so which of its fields are set.
type Kind string

// The kinds of event. Each has a Client if a client caused it.
const (
	// Topic declares a Topic and its Cleanup. Expiry leaves each partition at least Retained records. An
	// Unsynced topic acknowledges records that are not on disk yet.
	Topic Kind = "topic"
	// Workload declares a Client that must make progress, both before and after Healed. Stretch says how
	// many times slower than usual it works.
	Workload Kind = "workload"
	// Fault has the fault's Name and a Detail.
	Fault Kind = "fault"
	// Healed means that the last fault is over.
	Healed Kind = "healed"
	// Planning and Planned enclose a time in which the cluster was whole at first, and every change of leader was
	// a shutdown or a move on purpose. A Planning event that no Planned event follows promises nothing.
	Planning Kind = "planning"
	Planned  Kind = "planned"
	// Outage precedes a fault that may take the unsynced writes of all of a partition's replicas, such as a power cut
	// of several brokers. Recovered means that the cluster has been whole again since.
	Outage    Kind = "outage"
	Recovered Kind = "recovered"
	// Problem is a violation that the run saw for itself, with a Name and a Detail. It has a Partition if a client
	// found that the partition has lost records.
	Problem Kind = "problem"
	// Error is a client's failure that breaks no promise, in Detail.
	Error Kind = "error"

	// Send precedes a write: Partition, Value and Key, and perhaps Tombstone, LeaderAck, Txn and Input.
	Send Kind = "send"
	// Ack gives the Offset at which Value was acknowledged.
	Ack Kind = "ack"
	// Committing precedes the request to commit Txn. Without it, Txn must never be seen.
	Committing Kind = "committing"
	// Committed and Aborted give the outcome of Txn, if the client learnt it.
	Committed Kind = "committed"
	Aborted   Kind = "aborted"

	// Seek puts a reader at Offset in Partition. Without a Partition it forgets all its positions.
	Seek Kind = "seek"
	// Read has the Records that one poll gave for Partition, perhaps with Uncommitted and Group.
	Read Kind = "read"
	// LogEnd is the Offset that the leader of Partition in Epoch gave as its end: the high
	// watermark if Uncommitted, and otherwise the last stable offset.
	LogEnd Kind = "log-end"

	// Storing precedes a commit of Offset for Group and Partition.
	Storing Kind = "storing"
	// Stored means that the commit succeeded, and that no copy of the request is still under way.
	Stored Kind = "stored"
	// Fetched is the committed Offset of Group and Partition, or -1.
	Fetched Kind = "fetched"

	// Acquiring precedes a fetch of the share group Group from Partition, and Acquired has the Records that it gave.
	// The leader's epoch was at least Epoch.
	Acquiring Kind = "acquiring"
	Acquired  Kind = "acquired"
	// Accepting precedes a request that accepts Records of Partition for Group. It may take effect even if it fails.
	Accepting Kind = "accepting"
	// Accepted has Records whose acceptance a leader has confirmed. Its epoch was at most Epoch.
	Accepted Kind = "accepted"

	// FinalLog has Records of Partition, as read_committed from its start once all else has stopped.
	FinalLog Kind = "final-log"
	// FinalOffset is the Offset that a consuming Group has committed for Partition by then, or a share group's start offset.
	FinalOffset Kind = "final-offset"
	// Replica has the Entries in the files of Broker for Partition, below the high watermark Offset.
	Replica Kind = "replica"

	// Observed has an Observation of the brokers' insides. This kind and the following ones come from a simulation.
	Observed Kind = "observed"
	// PowerCut means that Broker may have lost what it had not synced, and DataLoss that it may have lost anything.
	PowerCut Kind = "power-cut"
	DataLoss Kind = "data-loss"
	// UncleanElection precedes an operator's request for one in Partition.
	UncleanElection Kind = "unclean-election"
	// GivenUp means that an operator's repair leaves a gap at Offset of Partition, which must not be committed yet.
	GivenUp Kind = "given-up"
	// View has the Entries that a read_committed consumer would get in the end from a log of Partition on Broker,
	// below its last stable Offset. Name is the topic ID. Viewed follows the last View.
	View   Kind = "view"
	Viewed Kind = "viewed"
)

// Cleanup says how a topic removes records on purpose: by retention, by compaction or not at all.
type Cleanup string

// The ways of cleaning up.
const (
	Keep    Cleanup = ""
	Compact Cleanup = "compact"
	Expire  Cleanup = "expire"
)

// Partition names a partition.
type Partition struct {
	Topic string `json:"topic"`
	Index int32  `json:"index"`
}

func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

// Event is one line of a history. Its Kind says which fields are set.
type Event struct {
	Time      time.Time `json:"time"`
	Kind      Kind      `json:"kind"`
	Client    string    `json:"client,omitempty"`
	Group     string    `json:"group,omitempty"`
	Partition Partition `json:"partition,omitzero"`
	Offset    int64     `json:"offset,omitempty"`
	Epoch     int32     `json:"epoch,omitempty"`
	Broker    int32     `json:"broker,omitempty"`

	// Value names one write in the whole run.
	Value     string `json:"value,omitempty"`
	Key       string `json:"key,omitempty"`
	Tombstone bool   `json:"tombstone,omitempty"`
	Txn       string `json:"txn,omitempty"`
	// LeaderAck marks a write with acks=1.
	LeaderAck bool `json:"leaderAck,omitempty"`
	// Input is the value from which Group derived this one, in the same transaction as its offset.
	Input string `json:"input,omitempty"`

	Uncommitted bool     `json:"uncommitted,omitempty"`
	Records     []Record `json:"records,omitempty"`
	Entries     []Entry  `json:"entries,omitempty"`

	Observation *Observation `json:"observation,omitempty"`

	Topic    string  `json:"topic,omitempty"`
	Cleanup  Cleanup `json:"cleanup,omitempty"`
	Retained int     `json:"retained,omitempty"`
	Unsynced bool    `json:"unsynced,omitempty"`
	Stretch  float64 `json:"stretch,omitempty"`
	Name     string  `json:"name,omitempty"`
	Detail   string  `json:"detail,omitempty"`
}

// Sink takes the events of a run as they happen, and stamps them with the time. It must be safe for concurrent use.
type Sink interface{ Add(Event) }

// Record is a record as a consumer sees it.
type Record struct {
	Offset int64  `json:"o"`
	Value  string `json:"v"`
}

// Entry is a record or a transaction's marker as a broker stores it.
type Entry struct {
	Offset int64 `json:"o"`
	// Digest covers the leader epoch, producer, time, key and value.
	Digest uint32 `json:"d"`
	// Key is a digest too.
	Key       uint64 `json:"k,omitempty"`
	Tombstone bool   `json:"t,omitempty"`
	// Hidden entries are markers and the records of transactions. In a Replica event, those that committed are not.
	Hidden bool `json:"h,omitempty"`
	// Producer is set in a transaction. The Marker that ends one is Committed or Aborted.
	Producer int64 `json:"p,omitempty"`
	Marker   Kind  `json:"m,omitempty"`
}
