package admin

import (
	"encoding/json"
	"time"
)

// Status is the cluster as one broker sees it. It is given even without a controller.
type Status struct {
	AnsweredBy int32 `json:"answeredBy"`
	// Unready is why the broker that answers is not ready, if it is not.
	Unready   string `json:"unready,omitempty"`
	ClusterID string `json:"clusterId"`
	Level     int32  `json:"level"`
	// Controller is a broker ID, or -1 while there is none.
	Controller int32 `json:"controller"`
	// Brokers are in order of ID, fenced ones included. A decommissioned or removed one is absent.
	Brokers    []Broker `json:"brokers"`
	Topics     int      `json:"topics"`
	Partitions int      `json:"partitions"`
	// Offline partitions have no leader. Replicas that a move is adding do not make a partition
	// UnderReplicated.
	Offline         int `json:"offline"`
	UnderReplicated int `json:"underReplicated"`
	UnderMinISR     int `json:"underMinIsr"`
	// Lost counts the offline partitions whose every complete copy is gone, and FirstLost names one.
	Lost      int    `json:"lost,omitempty"`
	FirstLost string `json:"firstLost,omitempty"`
	// BelowTargetFactor counts the partitions that are still gaining replicas since the cluster grew.
	BelowTargetFactor int `json:"growing,omitempty"`
	// CorruptLogs counts the damaged logs of the broker that answers, and FirstDamaged names one.
	CorruptLogs     int    `json:"damaged,omitempty"`
	FirstCorruptLog string `json:"firstDamaged,omitempty"`
	// Splits describes the running brokers that have the cluster's ID and stay apart from the one that answers.
	Splits []string `json:"splits,omitempty"`
	// Reassigning lists every reassignment in progress, whoever started it, by topic and partition.
	Reassigning []ReassignmentProgress `json:"moving"`
}

// Broker is one registration.
type Broker struct {
	ID   int32  `json:"id"`
	Rack string `json:"rack,omitempty"`
	// Address is the one for the listener that was asked.
	Address        string     `json:"address"`
	OtherListeners []Listener `json:"otherListeners,omitempty"`
	// State is "live", "stopping" or "fenced".
	State string `json:"state"`
	// Draining brokers are being decommissioned.
	Draining bool `json:"draining"`
	// Obstacle says why a draining broker cannot be emptied, if that is so.
	Obstacle string `json:"obstacle,omitempty"`
	Voter    bool   `json:"voter"`
	Build    string `json:"build,omitempty"`
	MinLevel int32  `json:"minLevel"`
	MaxLevel int32  `json:"maxLevel"`
	// Epoch rises with each start.
	Epoch int64 `json:"epoch"`
	// Load has the partitions led now, and the bytes on disk, which are 0 if the broker is silent.
	Load
}

// Level is a cluster level. In a request, 0 is the highest that any broker supports.
type Level struct {
	Level int32 `json:"level"`
}

// Backup is the contents of a backup file.
type Backup struct {
	Data []byte `json:"data"`
}

// RestartRisksRequest asks for its Risks.
type RestartRisksRequest struct {
	Broker int32 `json:"broker"`
}

// Risks has none if the broker can be stopped unnoticed.
type Risks struct {
	Risks []Risk `json:"risks"`
}

// Risk is what clients would suffer while a broker is stopped.
type Risk struct {
	What string `json:"what"`
	// Lasting risks come from too few replicas or voters, so waiting does not help.
	Lasting bool `json:"lasting"`
}

// Listener is an advertised one.
type Listener struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

// A broker keeps a quarter of an hour of its traffic.
const (
	SampleInterval = 5 * time.Second
	SamplesKept    = 180
)

// TrafficHistory is the traffic of the broker that answers.
type TrafficHistory struct {
	Samples []Sample `json:"samples"`
}

// Sample is what clients wrote to and read from one broker in the SampleInterval before End.
type Sample struct {
	// End is in Unix seconds.
	End       int64 `json:"end"`
	BytesIn   int64 `json:"bytesIn"`
	RecordsIn int64 `json:"recordsIn"`
	BytesOut  int64 `json:"bytesOut"`
}

// Load is what one broker carries.
type Load struct {
	Replicas int   `json:"replicas"`
	Leaders  int   `json:"leaders"`
	Bytes    int64 `json:"bytes"`
}

// Reassignment gives one partition other replicas, or another preferred leader: the first of them.
// It is sent back in an Execution, so it gains a field only with a new MaxVersion.
type Reassignment struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	// Bytes is how much must be copied: the partition's size for each new replica.
	Bytes int64 `json:"bytes"`
}

// ReassignmentProgress is a Move under way.
type ReassignmentProgress struct {
	Reassignment
	// Copied is at most Bytes.
	Copied int64 `json:"copied"`
	// Throttle is the one given to Execute or Decommission, or 0.
	Throttle int64 `json:"throttle,omitempty"`
}

// ReplicationQuery asks about one topic, or about all if Topic is empty.
type ReplicationQuery struct {
	Topic string `json:"topic,omitempty"`
}

// Replication tells apart the old and the new replicas that Kafka's metadata lists together.
type Replication struct {
	// Factors has, by topic, the number of replicas that partition 0 has once it is not moving.
	Factors map[string]int `json:"factors"`
	// Reassigning is in order of topic and partition, and has no Bytes.
	Reassigning []Reassignment `json:"moving"`
}

// PlanRequest says what to plan. The zero Goal evens out replicas, leaders and bytes across brokers and
// racks. The others move no more than they must.
type PlanRequest struct {
	// Topic, if set, is to have ReplicationFactor replicas.
	Topic             string `json:"topic,omitempty"`
	ReplicationFactor int    `json:"replicationFactor,omitempty"`
	// Drain previews the decommissioning of brokers.
	Drain []int32 `json:"drain,omitempty"`
}

// Plan has no Moves if its goal is already met, or will be by the moves in progress.
type Plan struct {
	// Reassignments are in order of topic and partition.
	Reassignments []Reassignment `json:"moves"`
	// Bytes is the sum over the Moves.
	Bytes   int64              `json:"bytes"`
	Brokers []BrokerLoadChange `json:"brokers"`
}

// BrokerLoadChange is what a Plan does to one broker. Its leaders are preferred leaders.
type BrokerLoadChange struct {
	ID     int32  `json:"id"`
	Rack   string `json:"rack,omitempty"`
	Before Load   `json:"before"`
	After  Load   `json:"after"`
}

// ReassignRequest starts moves.
type ReassignRequest struct {
	Reassignments []Reassignment `json:"moves"`
	// Throttle is the bytes per second that each broker may send, and receive, for the moves, or
	// 0 for no limit. It is part of each move, and so ends with it.
	Throttle int64 `json:"throttle,omitempty"`
}

// DecommissionRequest starts to drain a broker, or with Cancel stops doing so.
type DecommissionRequest struct {
	Broker int32 `json:"broker"`
	// Throttle is as in Execution.
	Throttle int64 `json:"throttle,omitempty"`
	// Cancel also cancels the moves that the decommissioning has started and that are in progress.
	Cancel bool `json:"cancel,omitempty"`
}

// RemoveBrokerRequest retires a broker that is not running.
type RemoveBrokerRequest struct {
	Broker int32 `json:"broker"`
	// Throttle is as in Execution, for the copies that replace the broker's.
	Throttle int64 `json:"throttle,omitempty"`
	// AcceptLoss goes ahead even if only this broker is known to hold all of some partition.
	AcceptLoss bool `json:"acceptLoss,omitempty"`
}

// AllLevels is the depth of a whole tree.
const AllLevels = -1

// MetaQuery asks for the node at Path with Depth levels of its descendants.
type MetaQuery struct {
	Path  string `json:"path"`
	Depth int    `json:"depth"`
	// Known is a view that the client has, without its Node. If it is set, the broker answers once
	// it has a different one that is no older, or with Known itself when the request times out.
	Known *MetaView `json:"known,omitempty"`
}

// MetaView has no Node if nothing is at the path.
type MetaView struct {
	Version uint64 `json:"version"`
	Digest  string `json:"digest"`
	Node    *Node  `json:"node,omitempty"`
}

// Node is what ZooKeeper calls a znode.
type Node struct {
	Name string `json:"name"`
	// Data is JSON, or nil for a node that only has children.
	Data     json.RawMessage `json:"data,omitempty"`
	Children []*Node         `json:"children,omitempty"`
}
