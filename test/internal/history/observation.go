package history

import (
	"fmt"
	"slices"
)

// Observation is what has changed inside the brokers since the one before. All its parts are of the same moment.
// Only a simulation can make one.
type Observation struct {
	Metadata    []Metadata   `json:"metadata,omitempty"`
	Controllers []Controller `json:"controllers,omitempty"`
	// Partitions are as in the newest metadata that any broker has applied.
	Partitions []PartitionState `json:"partitions,omitempty"`
	Logs       []LogState       `json:"logs,omitempty"`
	Leaders    []Leader         `json:"leaders,omitempty"`
	// Ended lists the processes that have ended.
	Ended []Process `json:"ended,omitempty"`
}

// Process is one run of a broker. Serial is unique, and rises with each start.
type Process struct {
	Broker int32  `json:"broker"`
	Serial uint32 `json:"serial"`
}

// PartitionID tells a partition from those of deleted topics that had the same name.
type PartitionID struct {
	Partition
	TopicID string `json:"topicId"`
}

// Metadata is the digest of a version of the metadata that a process has applied. Cluster names the cluster and
// its last quorum recovery.
type Metadata struct {
	Process Process `json:"process"`
	Cluster string  `json:"cluster"`
	Version uint64  `json:"version"`
	Digest  uint32  `json:"digest"`
}

// Controller is a process that is the Raft leader in a term.
type Controller struct {
	Process Process `json:"process"`
	Cluster string  `json:"cluster"`
	Term    uint64  `json:"term"`
}

// PartitionState is a partition's metadata. It has no replicas once the topic is deleted.
type PartitionState struct {
	ID       PartitionID `json:"id"`
	Replicas []int32     `json:"replicas"`
	ISR      []int32     `json:"isr"`
	ELR      []int32     `json:"elr,omitempty"`
	MinISR   int32       `json:"minIsr"`
	// Leader is negative if there is none.
	Leader int32 `json:"leader"`
	Epoch  int32 `json:"epoch"`
	// In the leader epoch TruncatedIn, unless that is 0, a mirror has given up its records from TruncatedTo on.
	TruncatedIn int32 `json:"truncatedIn,omitempty"`
	TruncatedTo int64 `json:"truncatedTo,omitempty"`
	// StoredBelow is the offset below which an object store answers for the records, so that a log may start there.
	StoredBelow int64 `json:"storedBelow,omitempty"`

	// These follow from the topic's settings. Unclean stands for unclean.leader.election.enable.
	Compacted bool `json:"compacted,omitempty"`
	Expiring  bool `json:"expiring,omitempty"`
	Unsynced  bool `json:"unsynced,omitempty"`
	Unclean   bool `json:"unclean,omitempty"`
}

// LogState is a log of a process that has registered, and has told the controller which logs it has lost. A log
// that does not exist is given as an empty one.
type LogState struct {
	ID          PartitionID `json:"id"`
	Process     Process     `json:"process"`
	BrokerEpoch int64       `json:"brokerEpoch"`
	// Offline means that the broker cannot use the log. No further field is set.
	Offline bool `json:"offline,omitempty"`

	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Flushed is the offset below which the broker takes the log to be safe from a power cut.
	Flushed int64 `json:"flushed"`
	// GapUnflushed means that the log skips offsets after its last checkpoint, so that any crash may cut it off there.
	GapUnflushed bool `json:"gapUnflushed,omitempty"`
	// LatestEpoch is the newest leader epoch whose start the log has reached.
	LatestEpoch int32 `json:"latestEpoch"`
	// Corrupt means that the broker knows the log to be corrupt from CorruptFrom on.
	Corrupt     bool  `json:"corrupt,omitempty"`
	CorruptFrom int64 `json:"corruptFrom,omitempty"`

	// Entries and Unread replace what was known of the log from the offset From on. Unread has the offsets
	// whose files are damaged, or were being replaced.
	From    int64   `json:"from"`
	Entries []Entry `json:"entries,omitempty"`
	Unread  []Range `json:"unread,omitempty"`
}

// Range is the offsets from From up to To, which is excluded.
type Range struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Leader is a process that leads a partition in an epoch. Began marks the first report, and Ended the last,
// unless the process ends first.
type Leader struct {
	ID            PartitionID `json:"id"`
	Process       Process     `json:"process"`
	Epoch         int32       `json:"epoch"`
	HighWatermark int64       `json:"highWatermark"`
	Began         bool        `json:"began,omitempty"`
	Ended         bool        `json:"ended,omitempty"`
}

func (p Process) String() string { return fmt.Sprintf("broker %d (process %d)", p.Broker, p.Serial) }

// Equal reports whether two states of one partition are the same.
func (s PartitionState) Equal(other PartitionState) bool {
	return slices.Equal(s.Replicas, other.Replicas) && slices.Equal(s.ISR, other.ISR) && slices.Equal(s.ELR, other.ELR) &&
		s.MinISR == other.MinISR && s.Leader == other.Leader && s.Epoch == other.Epoch && s.TruncatedIn == other.TruncatedIn &&
		s.StoredBelow == other.StoredBelow && s.Compacted == other.Compacted && s.Expiring == other.Expiring && s.Unsynced == other.Unsynced && s.Unclean == other.Unclean
}
