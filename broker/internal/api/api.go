// Package api answers Kafka's requests, one file each: take the decoded request apart, call
// the package that does the work, and fill in the response.
package api

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// Service is the running broker as requests see it. Its exported fields are all required, but for one.
type Service struct {
	Self         *metadata.Broker
	Node         *membership.Node
	Store        *storage.LogManager
	Replicas     *replication.ReplicaManager
	Groups       *group.Coordinator
	Transactions *txn.Coordinator
	Logger       *zap.Logger
	Meter        *metrics.Registry
	Quotas       *quota.Manager
	// Unready is "" once the broker is ready, and until then the reason.
	Unready func() string
	// Authorizer is nil if ACLs are off.
	Authorizer *auth.Authorizer

	waiting           *waiting // nil unless NewWaiting made it
	warnings          warnings
	openFetchSessions atomic.Int32
}

// connection is one client connection.
type connection struct {
	*Service
	client wire.Client
	caller auth.Caller
	login  login
	// console sessions come from the HTTP port, and have no meter. No ACL applies to unchecked ones.
	console, unchecked bool
	meter              *metrics.Registry
	// clientID is that of the request being answered.
	clientID string
	// throttleTime is how long the connection rests after this request.
	throttleTime     time.Duration
	fetchReservation quota.Reservation

	wakeups         replication.AppendBurst
	replicaWaits    sharedDeadline
	failures        pipelineFailures
	expectedRetries expectedRetries
	fetchSessions   []*fetchSession
	warnedLegacy    bool
}

// Open starts the session of a new connection.
func (s *Service) Open(client wire.Client) (wire.Handler, error) {
	opened := &connection{Service: s, client: client, caller: auth.Caller{Host: client.Address.AddrPort().Addr().Unmap()}, meter: s.Meter}
	if err := opened.identify(); err != nil {
		return nil, err
	}
	s.Meter.Connections.Add(1)
	return opened, nil
}

func (s *connection) Handle(ctx context.Context, request *wire.Request, reply *zerocopy.Message) error {
	s.clientID = request.ClientID
	key := kmsg.Key(request.Body.Key())
	if err := s.checkLogin(key); err != nil {
		return err
	}
	defer s.meter.Request(key, time.Now())
	return routes[key].answer(s, ctx, request.Body, reply)
}

func (s *connection) WakeFollowers() { s.wakeups.Flush() }

func (s *connection) Close() {
	if !s.console {
		s.Meter.Connections.Add(-1)
	}
	s.fetchReservation.Cancel(s.Quotas, time.Now())
	for len(s.fetchSessions) > 0 {
		s.closeFetchSession(s.fetchSessions[0].id)
	}
}

// leader finds the named partition if this broker leads it in leaderEpoch, or in any for -1.
func (s *Service) leader(ctx context.Context, topicName string, partition, leaderEpoch int32) (*replication.Leader, error) {
	topic := s.Node.Image().TopicNamed(topicName)
	if topic == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	return s.Replicas.Leader(ctx, metadata.TopicIDPartition{Topic: topic.ID, Partition: partition}, leaderEpoch)
}

// endpoint is where this session's client reaches a live broker. One that is stopping is hidden
// too: some clients keep dialling their coordinator for as long as it is listed.
func (s *connection) endpoint(broker *metadata.Broker) (metadata.Endpoint, bool) {
	if broker == nil || broker.State != metadata.Live {
		return metadata.Endpoint{}, false
	}
	if s.console {
		return tunnelEndpoint(broker.ID), true
	}
	return broker.Endpoint(s.client.Listener)
}

// controllerID names a broker for admin clients to wait for and send to. Any will do, since
// each forwards, so another stands in while there is no controller that clients can reach.
func (s *connection) controllerID(image *metadata.Image) int32 {
	// Without a quorum dead brokers stay listed, and this one at least can say what is wrong.
	preferred := []*metadata.Broker{image.Broker(s.Node.ControllerID()), image.Broker(s.Self.ID)}
	for _, broker := range slices.AppendSeq(preferred, image.Brokers()) {
		if _, listed := s.endpoint(broker); listed {
			return broker.ID
		}
	}
	return metadata.NoBroker
}

// controllerWait is how long a request without a timeout of its own waits for the controller.
const controllerWait = 5 * time.Second

// withTimeout applies a request's timeout. Clients send 0 to mean "do not wait for the other
// brokers", and still expect the change to be made.
func withTimeout(ctx context.Context, millis int32) (context.Context, context.CancelFunc) {
	if millis <= 0 {
		return context.WithTimeout(ctx, controllerWait)
	}
	return context.WithTimeout(ctx, time.Duration(millis)*time.Millisecond)
}

// nullable sends empty text as null.
func nullable(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// clientHost is the client's address as Kafka's tools show it.
func (s *connection) clientHost() string { return "/" + s.caller.Host.String() }
