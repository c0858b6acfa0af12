package link

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ikada-io/ikada/metadata"
)

// Call sends a request to another broker's HandlePeerRequest.
type Call func(ctx context.Context, node metadata.NodeID, request PeerRequest, reply *PeerReply) error

// PeerRequest asks a broker about its share of a link's work. Exactly one of the queries is set.
type PeerRequest struct {
	Link    string        `cbor:"1,keyasint"`
	Status  *StatusQuery  `cbor:"2,keyasint,omitempty"`
	Offsets *OffsetsQuery `cbor:"3,keyasint,omitempty"`
	Verify  *VerifyQuery  `cbor:"4,keyasint,omitempty"`
}

// PeerReply has the answer to the query, unless it has an Error.
type PeerReply struct {
	Error   string          `cbor:"1,keyasint,omitempty"`
	Status  Status          `cbor:"2,keyasint,omitzero"`
	Offsets CopiedOffsets   `cbor:"3,keyasint,omitzero"`
	Verify  VerifiedRecords `cbor:"4,keyasint,omitzero"`
}

// NotStarted is the reply of a broker that has no Service yet.
func NotStarted() PeerReply { return PeerReply{Error: "it is starting"} }

// HandlePeerRequest answers another broker.
func (s *Service) HandlePeerRequest(ctx context.Context, request PeerRequest) (reply PeerReply) {
	switch r, err := s.awaitRunner(ctx, request.Link); {
	case err != nil:
		reply.Error = err.Error()
	case request.Status != nil:
		reply.Status = r.status(request.Status.Topics)
	case request.Offsets != nil:
		reply.Offsets = r.copyOffsets(ctx, *request.Offsets)
	case request.Verify != nil:
		reply.Verify = r.verifyRecords(*request.Verify)
	default:
		reply.Error = "it does not know the request"
	}
	return reply
}

// askAll sends a request to every broker that is not fenced, this one included. It returns the replies by broker ID,
// and a sentence for each broker that gave none.
func (s *Service) askAll(ctx context.Context, request PeerRequest) (replies map[int32]PeerReply, failures []string) {
	replies = map[int32]PeerReply{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for broker := range s.Cluster.Image().Brokers() {
		if broker.State == metadata.Fenced {
			continue
		}
		calls.Go(func() {
			var reply PeerReply
			if broker.ID == s.Self.ID {
				reply = s.HandlePeerRequest(ctx, request)
			} else if err := s.Call(ctx, broker.Node, request, &reply); err != nil {
				reply.Error = err.Error()
			}
			mu.Lock()
			defer mu.Unlock()
			replies[broker.ID] = reply
		})
	}
	calls.Wait()
	for _, id := range slices.Sorted(maps.Keys(replies)) {
		if replies[id].Error != "" {
			failures = append(failures, fmt.Sprintf("broker %d does not report on the link: %s", id, replies[id].Error))
			delete(replies, id)
		}
	}
	return replies, failures
}
