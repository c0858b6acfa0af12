package backup

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// Call sends a request to another broker's HandlePeerRequest.
type Call func(ctx context.Context, node metadata.NodeID, request PeerRequest, reply *PeerReply) error

// PeerRequest asks a broker for one thing. An empty one asks only for its URL and the IDs of its keys.
type PeerRequest struct {
	// Version is a version of the metadata that the broker first waits for.
	Version uint64 `cbor:"1,keyasint,omitempty"`
	Status  bool   `cbor:"2,keyasint,omitempty"`
	// Task goes to the leader of Partitions.
	Task       remote.Task                 `cbor:"3,keyasint,omitempty"`
	Partitions []metadata.TopicIDPartition `cbor:"4,keyasint,omitempty"`
	// Shards asks a coordinator for the offsets that have changed, and Groups has it restore some.
	Shards []group.ShardVersion `cbor:"5,keyasint,omitempty"`
	Groups []group.SavedGroup   `cbor:"6,keyasint,omitempty"`
	// Claim and Snapshot go to the controller's broker.
	Claim    bool  `cbor:"7,keyasint,omitempty"`
	Snapshot cause `cbor:"8,keyasint,omitempty"`
	// Markers has the leader of Partitions, which are of __transaction_state, wait for its committed transactions' markers.
	Markers bool `cbor:"9,keyasint,omitempty"`
}

// PeerReply has the answer, unless it has an Error.
type PeerReply struct {
	Error *kafkaerr.Error `cbor:"1,keyasint,omitempty"`
	// URL is the broker's cluster.remote.url.
	URL    string       `cbor:"2,keyasint,omitempty"`
	Status brokerStatus `cbor:"3,keyasint,omitzero"`
	// Done lists the partitions for which the task is done.
	Done   []metadata.TopicIDPartition `cbor:"4,keyasint,omitempty"`
	Shards []group.SavedShard          `cbor:"5,keyasint,omitempty"`
	// Refusals has an error, or nil, for each of the groups.
	Refusals []*kafkaerr.Error `cbor:"6,keyasint,omitempty"`
	// Purged counts the deleted topics that a sweep has removed.
	Purged int `cbor:"7,keyasint,omitempty"`
	// Keys has the IDs of the broker's keys, in the reply to an empty request.
	Keys []string `cbor:"8,keyasint,omitempty"`
}

var errNotController = kafkaerr.New(kerr.NotController, "the cluster's controller is changing")

// NotStarted is the reply of a broker that has no Service yet.
func NotStarted() PeerReply {
	return PeerReply{Error: kafkaerr.New(kerr.BrokerNotAvailable, "the broker is starting")}
}

// HandlePeerRequest answers another broker, or this one.
func (s *Service) HandlePeerRequest(ctx context.Context, request PeerRequest) PeerReply {
	reply := PeerReply{URL: s.url}
	err := s.awaitVersion(ctx, request.Version)
	switch {
	case err != nil:
	case request.Status:
		reply.Status = s.brokerStatus()
	case request.Task != 0:
		if _, err = writableStore(s.Cluster.Image()); err == nil {
			reply.Done, err = s.Remote.Do(ctx, request.Task, request.Partitions)
		}
	case request.Markers:
		reply.Done = s.awaitMarkersHere(ctx, request.Partitions)
	case len(request.Shards) > 0:
		reply.Shards = s.saveShards(ctx, request.Shards)
	case len(request.Groups) > 0:
		reply.Refusals = s.restoreGroupsHere(ctx, request.Groups)
	case (request.Claim || request.Snapshot != 0) && !s.isController():
		err = errNotController
	case request.Claim:
		s.claim(ctx)
	case request.Snapshot != 0:
		if w := s.writer.Load(); w == nil {
			err = errNotController
		} else {
			reply.Purged, err = w.serve(ctx, request.Snapshot)
		}
	default:
		keys, _ := s.sealingKeys() // A broker without any agrees with nobody.
		reply.Keys = keyIDs(keys)
	}
	reply.Error = kafkaerr.Of(forClient(err))
	return reply
}

func (s *Service) awaitVersion(ctx context.Context, version uint64) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if notify.Until(ctx, s.Cluster.Changed, func() bool { return s.Cluster.Image().Version() >= version }) != nil {
		return kafkaerr.New(kerr.BrokerNotAvailable, "the metadata of broker %d lags", s.Self.ID)
	}
	return nil
}

// ask sends a request to a broker, which may be this one. It gives up if the broker is fenced meanwhile.
func (s *Service) ask(ctx context.Context, id int32, request PeerRequest) (reply PeerReply, err error) {
	broker := s.Cluster.Image().Broker(id)
	switch {
	case id == s.Self.ID:
		reply = s.HandlePeerRequest(ctx, request)
	case broker == nil:
		err = errors.New("it is not in the cluster")
	default:
		notify.While(ctx, s.Cluster.Changed, func() bool { return isUp(s.Cluster.Image().Broker(id)) }, func(ctx context.Context) {
			err = s.Call(ctx, broker.Node, request, &reply)
		})
	}
	if err != nil {
		return PeerReply{}, kafkaerr.New(kerr.BrokerNotAvailable, "broker %d does not answer: %v", id, err)
	} else if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}

func isUp(broker *metadata.Broker) bool { return broker != nil && broker.State != metadata.Fenced }

// isUnavailable reports whether a request may succeed once a broker has started or an election has ended.
func isUnavailable(err error) bool {
	return errors.Is(err, kerr.BrokerNotAvailable) || errors.Is(err, kerr.NotController)
}

// askController sends a request to the controller's broker, and waits for a while if there is none.
func (s *Service) askController(ctx context.Context, request PeerRequest) (reply PeerReply, err error) {
	var failingSince time.Time
	for backoff := (notify.Backoff{Limit: maxPause}); ; {
		if id := s.Cluster.ControllerID(); id == metadata.NoBroker {
			err = kafkaerr.New(kerr.NotController, "the cluster has no controller")
		} else if reply, err = s.ask(ctx, id, request); !isUnavailable(err) {
			return reply, err
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		if time.Since(failingSince) >= electionPatience || !backoff.Wait(ctx, nil) {
			return reply, err
		}
	}
}

// answer is the outcome of a request to one broker.
type answer struct {
	PeerReply
	broker int32
	err    error
}

// askEach sends requests to several brokers at once, and returns their answers in the order of ids.
func (s *Service) askEach(ctx context.Context, ids []int32, request func(id int32) PeerRequest) []answer {
	answers := make([]answer, len(ids))
	var calls sync.WaitGroup
	for i, id := range ids {
		calls.Go(func() {
			reply, err := s.ask(ctx, id, request(id))
			answers[i] = answer{reply, id, err}
		})
	}
	calls.Wait()
	return answers
}
