package client

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

const raiseLevelName = "raise-level"

var (
	catchUpOp = define("catch-up", forCaller, func(*decide.Draft, decide.None) (decide.None, error) {
		return decide.None{}, nil
	})
	describeQuorumOp = define("describe-quorum", forCaller, func(_ *decide.Draft, request DescribeQuorumRequest) (Quorum, error) {
		return request.Quorum, nil
	})
	raiseLevelOp = define(raiseLevelName, forEveryBroker, func(d *decide.Draft, level int32) (int32, error) {
		return decide.RaiseLevel(d, level, version.MaxLevel)
	})
	decommissionOp = define("decommission", forEveryBroker, decide.Decommission)
	removeBrokerOp = define("remove-broker", forEveryBroker, decide.RemoveBroker)
)

// CatchUp returns once this broker has applied everything that the controller had decided when it
// was called. Without it, a plan could treat a reassignment as in progress although another broker
// has already reported it as complete.
func (c *Client) CatchUp(ctx context.Context) error {
	_, err := catchUpOp.call(ctx, c, decide.None{})
	return err
}

// Quorum describes the Raft quorum as the controller sees it, for DescribeQuorum (KIP-595).
type Quorum struct {
	Leader int32  `cbor:"1,keyasint"`
	Term   uint64 `cbor:"2,keyasint"`
	// Version is the version of the committed Image.
	Version uint64 `cbor:"3,keyasint"`
	// Members lists the registered brokers in order of ID.
	Members []QuorumMember `cbor:"4,keyasint,omitempty"`
}

// QuorumMember is one broker's part in the Raft quorum.
type QuorumMember struct {
	Broker int32 `cbor:"1,keyasint"`
	Voter  bool  `cbor:"2,keyasint,omitempty"`
	// Heard says whether the broker has sent this controller a heartbeat. If so, the last one came
	// SinceHeartbeat ago, and the broker had then applied Version.
	Heard          bool          `cbor:"3,keyasint,omitempty"`
	SinceHeartbeat time.Duration `cbor:"4,keyasint,omitempty"`
	Version        uint64        `cbor:"5,keyasint,omitempty"`
}

// DescribeQuorumRequest is empty on the wire. The controller fills in Quorum, and the operation
// returns it.
type DescribeQuorumRequest struct {
	Quorum Quorum `cbor:"-"`
}

// DescribeQuorum asks the controller, which confirms that it is still the Raft leader before it answers.
func (c *Client) DescribeQuorum(ctx context.Context) (Quorum, error) {
	return describeQuorumOp.call(ctx, c, DescribeQuorumRequest{})
}

// Voters lists the Raft voters as far as this broker knows. It sends no request.
func (c *Client) Voters() []metadata.NodeID { return c.log.Voters() }

// RaiseLevel raises the cluster level and returns the level in force. A level of 0 asks for the
// highest that any broker supports.
func (c *Client) RaiseLevel(ctx context.Context, level int32) (int32, error) {
	return raiseLevelOp.call(ctx, c, level)
}

// requireLevel fails unless the cluster has reached a level. It keeps a new operation from being sent
// to a controller that may be too old to know it.
func (c *Client) requireLevel(ctx context.Context, level int32, feature string) error {
	if c.log.Image().Cluster().Level < level {
		if err := c.CatchUp(ctx); err != nil {
			return err
		}
	}
	return decide.RequireLevel(c.log.Image(), level, feature)
}

// Decommission marks a broker as draining or, with cancel, removes the mark. The controller then
// reassigns the broker's replicas and removes it.
func (c *Client) Decommission(ctx context.Context, id int32, throttle int64, cancel bool) error {
	_, err := decommissionOp.call(ctx, c, decide.DecommissionRequest{Broker: id, Node: c.nodeOf(id), Throttle: throttle, Cancel: cancel})
	return err
}

// RemoveBroker removes a dead broker at once, and starts the reassignments that replace its replicas.
func (c *Client) RemoveBroker(ctx context.Context, id int32, throttle int64, acceptLoss bool) error {
	_, err := removeBrokerOp.call(ctx, c, decide.RemoveBrokerRequest{Broker: id, Node: c.nodeOf(id), Throttle: throttle, AcceptLoss: acceptLoss})
	return err
}

func (c *Client) nodeOf(id int32) metadata.NodeID {
	if broker := c.log.Image().Broker(id); broker != nil {
		return broker.Node
	}
	return ""
}
