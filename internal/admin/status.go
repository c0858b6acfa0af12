package admin

import (
	"encoding/json"
	"time"
)

// Status describes the cluster as one broker sees it. A broker answers even when there is no
// controller.
type Status struct {
	AnsweredBy int32 `json:"answeredBy"`
	// Listener names the listener that was asked, and so that of each broker's Address.
	Listener string `json:"listener,omitempty"`
	// Unready is why the broker that answers is not ready, if it is not.
	Unready   string `json:"unready,omitempty"`
	ClusterID string `json:"clusterId"`
	Level     int32  `json:"level"`
	// Links are in order of name.
	Links []LinkSummary `json:"links,omitempty"`
	// LinkProblems are those of the links' work on the broker that answers.
	LinkProblems []Problem `json:"linkProblems,omitempty"`
	// ShareProblems are those of the share partitions that the broker that answers leads.
	ShareProblems []Problem `json:"shareProblems,omitempty"`
	// CoordinatorProblems are about the partitions of internal topics that the broker that answers leads and cannot load.
	CoordinatorProblems []Problem `json:"coordinatorProblems,omitempty"`
	// BackupProblems are those that the broker that answers has with object stores.
	BackupProblems []Problem `json:"backupProblems,omitempty"`
	// Controller is a broker ID, or -1 while there is none.
	Controller int32 `json:"controller"`
	// Brokers are in order of ID, fenced ones included. A decommissioned or removed one is absent.
	Brokers    []Broker `json:"brokers"`
	Topics     int      `json:"topics"`
	Partitions int      `json:"partitions"`
	// Offline counts the partitions without a leader. Replicas that a reassignment is adding do not make a
	// partition count as UnderReplicated.
	Offline         int `json:"offline"`
	UnderReplicated int `json:"underReplicated"`
	UnderMinISR     int `json:"underMinIsr"`
	// NotPreferred and Unknown count by Partition.IsNotPreferred and Partition.IsUnknown.
	NotPreferred int `json:"notPreferred,omitempty"`
	Unknown      int `json:"unknown,omitempty"`
	// Lost counts the offline partitions that have no complete replica left, and FirstLost names one.
	Lost      int    `json:"lost,omitempty"`
	FirstLost string `json:"firstLost,omitempty"`
	// AwaitingBrokers counts the partitions that a quorum recovery keeps offline until every broker is live
	// and has all of its log directories.
	AwaitingBrokers int `json:"awaitingBrokers,omitempty"`
	// AllReplicasOffline counts the other offline partitions whose brokers have each reported their replica as offline.
	AllReplicasOffline int `json:"allReplicasOffline,omitempty"`
	// InSyncOnFullDisk counts the partitions that have a member of the ISR on a full disk.
	InSyncOnFullDisk int `json:"inSyncOnFullDisk,omitempty"`
	// CoordinatorsWithoutRoom counts those of the internal topics for which that disk has LogDir.ReserveSpent.
	CoordinatorsWithoutRoom int `json:"coordinatorsWithoutRoom,omitempty"`
	// BelowTargetFactor counts the partitions that took the default replication factor in a smaller
	// cluster, and have not yet gained the replicas that there is now room for.
	BelowTargetFactor int `json:"growing,omitempty"`
	// CorruptLogs counts the corrupt logs of the broker that answers, and FirstCorruptLog names one.
	CorruptLogs     int    `json:"damaged,omitempty"`
	FirstCorruptLog string `json:"firstDamaged,omitempty"`
	// Corrupt describes the first of them. A broker of an earlier release leaves it empty.
	Corrupt []CorruptReplica `json:"corrupt,omitempty"`
	// Splits describes the running brokers that have the cluster's ID, but follow another Raft log than
	// the broker that answers.
	Splits []string `json:"splits,omitempty"`
	// OtherClusters lists the running brokers of other clusters that are seeds of the broker that
	// answers, or have it as a seed.
	OtherClusters []OtherCluster `json:"otherClusters,omitempty"`
	// Reassigning lists every reassignment in progress, whoever started it, by topic and partition.
	Reassigning []ReassignmentProgress `json:"moving"`
}

// OtherCluster is a broker of another cluster that cluster.join links to a broker of this one.
type OtherCluster struct {
	// Address is the other broker's advertised cluster address.
	Address   string `json:"address"`
	ClusterID string `json:"clusterId"`
	// Seed is the entry of cluster.join that leads to the other broker. It is empty if the link is in the
	// other broker's cluster.join.
	Seed string `json:"seed,omitempty"`
}

// Broker is one registered broker.
type Broker struct {
	ID   int32  `json:"id"`
	Rack string `json:"rack,omitempty"`
	// Address is the one for the listener that was asked.
	Address        string     `json:"address"`
	OtherListeners []Listener `json:"otherListeners,omitempty"`
	// State is "live", "stopping" or "fenced".
	State string `json:"state"`
	// Silent is set if the broker is not fenced, but has not answered the request for its sizes.
	Silent bool `json:"silent,omitempty"`
	// Draining brokers are being decommissioned.
	Draining bool `json:"draining"`
	// Obstacle says why a draining broker cannot be emptied, if that is so.
	Obstacle string `json:"obstacle,omitempty"`
	Voter    bool   `json:"voter"`
	Build    string `json:"build,omitempty"`
	MinLevel int32  `json:"minLevel"`
	MaxLevel int32  `json:"maxLevel"`
	// Epoch is the broker epoch, which rises each time the broker registers.
	Epoch int64 `json:"epoch"`
	// LogDirs is empty until the broker has reported them.
	LogDirs []LogDir `json:"logDirs,omitempty"`
	// OfflineReplicas counts the replicas whose logs the broker cannot use. UncreatedReplicas counts those of
	// them whose logs it could not create, and CreateFailure says why for the first. If there is none,
	// it says why a log could not be loaded.
	OfflineReplicas   int    `json:"offlineReplicas,omitempty"`
	UncreatedReplicas int    `json:"uncreatedReplicas,omitempty"`
	CreateFailure     string `json:"createFailure,omitempty"`
	// Load has the partitions led now, and the bytes on disk, which are 0 if the broker is silent or fenced.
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

// RestartRisksRequest asks what would happen if a broker were stopped.
type RestartRisksRequest struct {
	Broker int32 `json:"broker"`
}

// Risks is the reply to a RestartRisksRequest. It is empty if clients would not notice the stop.
type Risks struct {
	Risks []Risk `json:"risks"`
}

// Risk is what clients would suffer while a broker is stopped.
type Risk struct {
	What string `json:"what"`
	// Lasting risks come from too few replicas or voters, so waiting does not help.
	Lasting bool `json:"lasting"`
}

// Listener is the name and the advertised address of one of a broker's listeners.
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

// Load is the number of replicas, leaders and bytes on one broker.
type Load struct {
	Replicas int   `json:"replicas"`
	Leaders  int   `json:"leaders"`
	Bytes    int64 `json:"bytes"`
}

// Reassignment gives one partition other replicas, or another preferred leader, which is the first
// replica. Clients send it back in a ReassignRequest, so it can gain a field only with a new
// MaxVersion.
type Reassignment struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	// Bytes is how much must be copied: the partition's size for each new replica.
	Bytes int64 `json:"bytes"`
}

// ReassignmentProgress is a Reassignment that is under way.
type ReassignmentProgress struct {
	Reassignment
	// Copied is at most Bytes.
	Copied int64 `json:"copied"`
	// Throttle is the one given to Reassign or Decommission, or 0.
	Throttle int64 `json:"throttle,omitempty"`
}

// ReplicationQuery asks about one topic, or about all if Topic is empty.
type ReplicationQuery struct {
	Topic string `json:"topic,omitempty"`
}

// Replication separates the original and the target replicas of partitions that are being reassigned.
// Kafka's Metadata response lists them together.
type Replication struct {
	// Factors has, by topic, the number of replicas in the target assignment of partition 0.
	Factors map[string]int `json:"factors"`
	// Reassigning is in order of topic and partition, and has no Bytes.
	Reassigning []Reassignment `json:"moving"`
	// Mirrors has the name of the link of each topic that is a read-only mirror.
	Mirrors map[string]string `json:"mirrors,omitempty"`
}

// PlanRequest says what to plan. The zero value asks to even out replicas, leaders and bytes across
// brokers and racks. The other kinds move no more replicas than they must.
type PlanRequest struct {
	// Topic, if set, is to have ReplicationFactor replicas.
	Topic             string `json:"topic,omitempty"`
	ReplicationFactor int    `json:"replicationFactor,omitempty"`
	// Drain previews the decommissioning of brokers.
	Drain []int32 `json:"drain,omitempty"`
}

// Plan lists the reassignments that meet a PlanRequest. It has none if the request is already met, or
// will be by the reassignments in progress.
type Plan struct {
	// Reassignments are in order of topic and partition.
	Reassignments []Reassignment `json:"moves"`
	// Bytes is the sum over the Reassignments.
	Bytes   int64              `json:"bytes"`
	Brokers []BrokerLoadChange `json:"brokers"`
}

// BrokerLoadChange is what a Plan does to one broker. It counts preferred leaders as leaders.
type BrokerLoadChange struct {
	ID     int32  `json:"id"`
	Rack   string `json:"rack,omitempty"`
	Before Load   `json:"before"`
	After  Load   `json:"after"`
}

// ReassignRequest starts reassignments.
type ReassignRequest struct {
	Reassignments []Reassignment `json:"moves"`
	// Throttle is the bytes per second that each broker may send, and receive, for the copies, or
	// 0 for no limit. It is part of each reassignment, and so ends with it.
	Throttle int64 `json:"throttle,omitempty"`
}

// DecommissionRequest starts to move every replica off a broker, or with Cancel stops doing so.
type DecommissionRequest struct {
	Broker int32 `json:"broker"`
	// Throttle is as in ReassignRequest.
	Throttle int64 `json:"throttle,omitempty"`
	// Cancel also cancels the unfinished reassignments that the decommission has started.
	Cancel bool `json:"cancel,omitempty"`
}

// RemoveBrokerRequest removes a broker that is not running from the cluster.
type RemoveBrokerRequest struct {
	Broker int32 `json:"broker"`
	// Throttle is as in ReassignRequest, for the copies that replace the broker's.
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

// MetaView is the reply to a MetaQuery. Its Node is nil if nothing is at the path.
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
