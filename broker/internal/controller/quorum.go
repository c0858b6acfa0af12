package controller

import (
	"context"
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// Quorum is the metadata log as the controller sees it.
type Quorum struct {
	Leader int32  `cbor:"1,keyasint"`
	Term   uint64 `cbor:"2,keyasint"`
	// Version is that of the committed Image.
	Version uint64 `cbor:"3,keyasint"`
	// Members are the registered ones, in order of ID.
	Members []QuorumMember `cbor:"4,keyasint,omitempty"`
}

// QuorumMember is one broker's part in the metadata log.
type QuorumMember struct {
	Broker int32 `cbor:"1,keyasint"`
	Voter  bool  `cbor:"2,keyasint,omitempty"`
	// Heard says whether the broker has sent this controller a heartbeat. If so, that was Silence
	// ago, and it had applied Version.
	Heard          bool          `cbor:"3,keyasint,omitempty"`
	SinceHeartbeat time.Duration `cbor:"4,keyasint,omitempty"`
	Version        uint64        `cbor:"5,keyasint,omitempty"`
}

type quorumRequest struct{ quorum Quorum }

var describeQuorumOp = define("describe-quorum", caller, func(_ *Draft, r quorumRequest) (Quorum, error) { return r.quorum, nil })

// DescribeQuorum asks the controller, which proves that it still is.
func (c *Client) DescribeQuorum(ctx context.Context) (Quorum, error) {
	return describeQuorumOp.call(ctx, c, quorumRequest{})
}

// Voters are as far as this node knows.
func (c *Client) Voters() []metadata.NodeID { return c.log.Voters() }

func (r *quorumRequest) gather(_ context.Context, t *activeController) {
	image, voters, self := t.Log.Image(), t.Log.Voters(), t.Port.Self().Node
	r.quorum = Quorum{Leader: metadata.NoBroker, Term: t.raftTerm, Version: image.Version()}
	t.mu.Lock()
	defer t.mu.Unlock()
	for broker := range image.Brokers() {
		c := t.heartbeats.sessions[broker.Node]
		member := QuorumMember{broker.ID, slices.Contains(voters, broker.Node), c.heartbeats > 0, c.sinceHeartbeat, min(c.last.Progress.Version, image.Version())}
		if broker.Node == self {
			r.quorum.Leader, member = broker.ID, QuorumMember{broker.ID, true, true, 0, image.Version()}
		}
		r.quorum.Members = append(r.quorum.Members, member)
	}
}
