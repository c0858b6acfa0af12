package admin

import (
	"context"
	"fmt"
	"slices"
)

// reassignmentsPerRequest keeps a ReassignRequest within the size of a request.
const reassignmentsPerRequest = 10_000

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

// Replication returns the replication factors and the reassignments of the topics that the caller may
// describe.
func (c *Client) Replication(ctx context.Context, query ReplicationQuery) (Replication, error) {
	return call[Replication](ctx, c, OpReplication, query)
}

// Plan computes reassignments without starting them.
func (c *Client) Plan(ctx context.Context, goal PlanRequest) (Plan, error) {
	return call[Plan](ctx, c, OpPlan, goal)
}

// Reassign starts a plan's reassignments. The controller refuses them if a partition has been
// reassigned since the plan was made. Otherwise it completes them even if the caller goes away, and
// elects each partition's preferred leader. They are complete when Status no longer lists them.
// Sending them again sets a new throttle.
func (c *Client) Reassign(ctx context.Context, request ReassignRequest) error {
	started := 0
	for moves := range slices.Chunk(request.Reassignments, reassignmentsPerRequest) {
		if _, err := call[struct{}](ctx, c, OpExecute, ReassignRequest{moves, request.Throttle}); err != nil && started > 0 {
			return fmt.Errorf("only the first %d of %d reassignments have started: %w", started, len(request.Reassignments), err)
		} else if err != nil {
			return err
		}
		started += len(moves)
	}
	return nil
}

// Decommission returns once the broker is recorded as draining. The controller then moves its
// replicas and its vote to others and removes it, and its process exits. That is done when Status
// no longer lists the broker. A repeat sets a new throttle.
func (c *Client) Decommission(ctx context.Context, decommission DecommissionRequest) error {
	_, err := call[struct{}](ctx, c, OpDecommission, decommission)
	return err
}

// Remove returns once the broker is gone from the metadata. The reassignments that replace its
// replicas are then in progress. Without AcceptLoss, a removal that may lose records is refused with
// POLICY_VIOLATION.
func (c *Client) Remove(ctx context.Context, removal RemoveBrokerRequest) error {
	_, err := call[struct{}](ctx, c, OpRemove, removal)
	return err
}
