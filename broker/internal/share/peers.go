package share

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// callTimeout limits a call between brokers. After it, the caller looks up the leader again.
const callTimeout = 3 * time.Second

// PeerRequest is a request from one broker to another. Exactly one field is set.
type PeerRequest struct {
	// State goes to a group's coordinator.
	State *group.ShareStateRequest `cbor:"1,keyasint,omitempty"`
	// DeadLetters goes to the leader of a dead-letter topic's partition.
	DeadLetters *deadLetterRequest `cbor:"2,keyasint,omitempty"`
	// HighWatermarks goes to the leader of the partitions.
	HighWatermarks []metadata.TopicIDPartition `cbor:"3,keyasint,omitempty"`
}

// PeerReply is the answer to a PeerRequest.
type PeerReply struct {
	// Error means that the request has failed as a whole.
	Error *kafkaerr.Error          `cbor:"1,keyasint,omitempty"`
	State []group.ShareStateResult `cbor:"2,keyasint,omitempty"`
	// HighWatermarks has -1 for a partition that the broker does not lead.
	HighWatermarks []int64 `cbor:"3,keyasint,omitempty"`
}

// NotStarted returns the reply of a broker that has no Manager yet.
func NotStarted() PeerReply {
	return PeerReply{Error: kafkaerr.New(kerr.BrokerNotAvailable, "the other broker is still starting")}
}

// HandlePeerRequest serves a request from another broker, or from this one.
func (m *Manager) HandlePeerRequest(ctx context.Context, request PeerRequest) (reply PeerReply) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var err error
	switch {
	case request.State != nil:
		reply.State, err = m.options.Groups.UpdateShareState(ctx, *request.State)
	case request.DeadLetters != nil:
		err = m.appendDeadLetters(ctx, request.DeadLetters)
	}
	for _, key := range request.HighWatermarks {
		reply.HighWatermarks = append(reply.HighWatermarks, m.highWatermark(ctx, key))
	}
	reply.Error = kafkaerr.Of(err)
	return reply
}

// send sends a request to a broker, which may be this one.
func (m *Manager) send(ctx context.Context, id int32, request PeerRequest) (reply PeerReply, err error) {
	switch broker := m.options.Image().Broker(id); {
	case broker == nil:
		err = kerr.LeaderNotAvailable
	case id == m.options.Self:
		reply = m.HandlePeerRequest(ctx, request)
	default:
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		err = m.options.Call(ctx, broker.Node, request, &reply)
	}
	if err == nil && reply.Error != nil {
		err = reply.Error
	}
	if err != nil {
		return PeerReply{}, err
	}
	return reply, nil
}

// updateState sends a request to the group's coordinator. Unless it fails, there is a result for each update.
func (m *Manager) updateState(ctx context.Context, request group.ShareStateRequest) ([]group.ShareStateResult, error) {
	partition := coordinator.Locate(m.options.Image(), internaltopic.Offsets, request.Group)
	if partition == nil {
		results := make([]group.ShareStateResult, len(request.Updates))
		for i := range results {
			results[i].Error = kafkaerr.New(kerr.GroupIDNotFound, "there is no group %q", request.Group)
		}
		return results, nil
	}
	reply, err := m.send(ctx, partition.Leader, PeerRequest{State: &request})
	return reply.State, err
}

// HighWatermarks asks the leaders of partitions for their high watermarks. It leaves out the partitions
// whose leader does not answer.
func (m *Manager) HighWatermarks(ctx context.Context, keys []metadata.TopicIDPartition) map[metadata.TopicIDPartition]int64 {
	image, byLeader := m.options.Image(), map[int32][]metadata.TopicIDPartition{}
	for _, key := range keys {
		if partition := image.Partition(key); partition != nil {
			byLeader[partition.Leader] = append(byLeader[partition.Leader], key)
		}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	found := map[metadata.TopicIDPartition]int64{}
	for leader, keys := range byLeader {
		calls.Go(func() {
			reply, _ := m.send(ctx, leader, PeerRequest{HighWatermarks: keys})
			mu.Lock()
			defer mu.Unlock()
			for i, offset := range reply.HighWatermarks {
				if offset >= 0 {
					found[keys[i]] = offset
				}
			}
		})
	}
	calls.Wait()
	return found
}

func (m *Manager) highWatermark(ctx context.Context, key metadata.TopicIDPartition) int64 {
	if leader, err := m.options.Replicas.Leader(ctx, key, -1); err == nil {
		if latest, err := leader.Latest(replication.ReadUncommitted); err == nil {
			return latest.Offset
		}
	}
	return -1
}
