package repair

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// callTimeout is how long a replica may take to answer. It may have to search a whole segment.
const callTimeout = 2 * time.Minute

// PeerRequest asks a replica for batches that are corrupt on another.
type PeerRequest struct {
	Key   metadata.TopicIDPartition `cbor:"1,keyasint"`
	Query storage.SoundBatchesQuery `cbor:"2,keyasint"`
}

// PeerReply is the answer to a PeerRequest.
type PeerReply struct {
	// Searched tells a replica that has none of the batches from one that could not look. A broker that
	// is still starting sends the zero PeerReply.
	Searched bool            `cbor:"1,keyasint"`
	Batches  []byte          `cbor:"2,keyasint"`
	Error    *kafkaerr.Error `cbor:"3,keyasint,omitempty"`
}

// Call sends a request to another broker's HandlePeerRequest.
type Call func(ctx context.Context, node metadata.NodeID, request PeerRequest, reply *PeerReply) error

// HandlePeerRequest answers another replica, whatever this one's role and state.
func (s *Service) HandlePeerRequest(request PeerRequest) PeerReply {
	p := s.options.Replicas.Partition(request.Key)
	if p == nil {
		return PeerReply{Error: kafkaerr.Of(s.options.Replicas.OfflineError(request.Key))}
	}
	batches, err := p.SoundBatches(request.Query)
	return PeerReply{Searched: err == nil, Batches: batches, Error: kafkaerr.Of(err)}
}

// Peers asks the other brokers' replicas.
type Peers struct {
	Image func() *metadata.Image
	Call  Call
}

// SoundBatches sends a query to one of a partition's replicas.
func (p Peers) SoundBatches(ctx context.Context, id int32, key metadata.TopicIDPartition, query storage.SoundBatchesQuery) ([]byte, error) {
	image := p.Image()
	partition := image.Partition(key)
	if partition == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	if err := checkPresent(image, partition, id); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var reply PeerReply
	switch err := p.Call(ctx, image.Broker(id).Node, PeerRequest{key, query}, &reply); {
	case err != nil:
		return nil, fmt.Errorf("broker %d cannot be reached (%w); try again once it is running", id, err)
	case reply.Error != nil:
		return nil, fmt.Errorf("broker %d cannot search its replica: %w", id, reply.Error)
	case !reply.Searched:
		return nil, fmt.Errorf("broker %d has not opened its replica yet; try again", id)
	}
	return reply.Batches, nil
}
