package admin

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// sizesWait is how long QuickStatus lets a broker of an earlier release wait for the others.
const sizesWait = 100 * time.Millisecond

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

// Listener is the name and the advertised address of one of a broker's listeners.
type Listener struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

// Load is the number of replicas, leaders and bytes on one broker.
type Load struct {
	Replicas int   `json:"replicas"`
	Leaders  int   `json:"leaders"`
	Bytes    int64 `json:"bytes"`
}

// Status describes the brokers, the partitions' health and the reassignments in progress.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, OpStatus, struct{}{})
}

// QuickStatus is Status without the sizes of replicas, which a silent broker would hold up. Its byte
// counts therefore mean nothing, and it marks no broker as silent.
func (c *Client) QuickStatus(ctx context.Context) (Status, error) {
	status, err := callWithin[Status](ctx, c, OpQuickStatus, struct{}{}, sizesWait)
	if errors.Is(err, kerr.UnsupportedVersion) {
		return callWithin[Status](ctx, c, OpStatus, struct{}{}, sizesWait)
	}
	return status, err
}
