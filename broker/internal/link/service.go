package link

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// Cluster is a broker's view of its own cluster.
type Cluster interface {
	Image() *metadata.Image
	// Changed returns a channel that is closed when the Image or the controller may next have changed.
	Changed() <-chan struct{}
	ControllerID() int32
}

// Options configure a Service. All but Secrets are required.
type Options struct {
	Self       *metadata.Broker
	Cluster    Cluster
	Controller *client.Client
	Replicas   *replication.ReplicaManager
	Groups     *group.Coordinator
	Call       Call
	// CreateOffsetsTopic creates __consumer_offsets, unless it exists.
	CreateOffsetsTopic func(context.Context) error
	Env                env.Env
	Descriptors        *fdbudget.Account
	Secrets            secret.Secrets
	Settings           *config.Settings
	Decompression      *batch.MemoryLimit
	Logger             *zap.Logger
}

// Service runs a broker's share of every link, and answers requests about links. It is safe for concurrent use.
type Service struct {
	Options
	// runnersChanged is raised when a runner has been replaced.
	runnersChanged notify.Signal
	// completeAt passes that field of each partition from a runner to its successor, by the *replication.Leader.
	completeAt sync.Map

	mu      sync.Mutex
	runners map[string]*runner
	// leaders has the read-only partitions that this broker leads.
	leaders map[topicPartition]*replication.Leader
}

// topicPartition names a partition in both clusters.
type topicPartition struct {
	topic     string
	partition int32
}

// New returns a Service that copies nothing until Run.
func New(options Options) *Service {
	return &Service{Options: options, runners: map[string]*runner{}, leaders: map[topicPartition]*replication.Leader{}}
}

// OnLeadershipChange is the listener for the replica manager's leadership changes. A partition turns read-only
// only with a new leader epoch, so it need not hear of any other change.
func (s *Service) OnLeadershipChange(topic string, partition int32, leader *replication.Leader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if leader == nil || !leader.Mirror().ReadOnly() {
		if ended := s.leaders[topicPartition{topic, partition}]; ended != nil {
			s.completeAt.Delete(ended)
		}
		delete(s.leaders, topicPartition{topic, partition})
		return
	}
	s.leaders[topicPartition{topic, partition}] = leader
	for _, r := range s.runners {
		r.leadersChanged.Store(true)
		notify.Poke(r.superviseSoon)
	}
}

// mirrorLeaders returns a copy of s.leaders, without the partitions that have become ordinary ones.
func (s *Service) mirrorLeaders() map[topicPartition]*replication.Leader {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.leaders, func(_ topicPartition, l *replication.Leader) bool { return !l.Mirror().ReadOnly() })
	return maps.Clone(s.leaders)
}

// runnerPatience is how long a runner that is being replaced may take to stop. One whose fetcher waits for a hung disk
// appends nothing more, and must not hold up a failover of the partitions on the other disks.
const runnerPatience = 5 * time.Second

// Run keeps a runner going for each link, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for ctx.Err() == nil {
		changed, image := s.Cluster.Changed(), s.Cluster.Image()
		for _, r := range s.allRunners() {
			if !r.runs(image.Link(r.link.Name)) {
				r.cancel()
				notify.Sleep(ctx, runnerPatience, r.stopped)
				s.setRunner(r.link.Name, nil)
			}
		}
		for link := range image.Links() {
			if s.runner(link.Name) == nil {
				r := newRunner(ctx, s, link)
				s.setRunner(link.Name, r)
				running.Go(r.run)
			}
		}
		s.reserveDescriptors()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// runs reports whether r was made for a link as it is now. The ACLs and quotas that it has copied do not count.
func (r *runner) runs(link *metadata.Link) bool {
	if link == nil || link == r.link {
		return link != nil
	}
	a, b := *r.link, *link
	a.ACLs, a.Quotas, b.ACLs, b.Quotas = nil, nil, nil, nil
	return reflect.DeepEqual(a, b)
}

func (s *Service) setRunner(name string, r *runner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.runners, name); r != nil {
		s.runners[name] = r
	}
	s.runnersChanged.Raise()
}

// connectionsPerAddress is what a runner's two clients may keep open to one address: each has one for fetches, one for
// requests with a timeout of their own, and one for the rest.
const connectionsPerAddress = 6

// reserveDescriptors has descriptors set aside for the connections to every broker that the sources have named.
func (s *Service) reserveDescriptors() {
	s.mu.Lock()
	defer s.mu.Unlock()
	addresses := 0
	for _, r := range s.runners {
		if r.unusable == nil {
			addresses += len(r.link.Source) + int(max(r.fetching.brokers.Load(), r.source.brokers.Load()))
		}
	}
	s.Descriptors.SetLinkConnections(addresses * connectionsPerAddress)
}

func (s *Service) runner(name string) *runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runners[name]
}

func (s *Service) allRunners() (runners []*runner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.runners)) {
		runners = append(runners, s.runners[name])
	}
	return runners
}

// awaitRunner returns a link's runner, once that has caught up with the metadata.
func (s *Service) awaitRunner(ctx context.Context, name string) (r *runner, err error) {
	waitErr := notify.Until(ctx, s.runnersChanged.Next, func() bool {
		var link *metadata.Link
		link, err = decide.FindLink(s.Cluster.Image(), decide.LinkRef{Name: name})
		r = s.runner(name)
		return err != nil || r != nil && r.runs(link)
	})
	if waitErr != nil {
		return nil, kafkaerr.New(kerr.RequestTimedOut, "broker %d has not started link %s yet", s.Self.ID, name)
	}
	return r, err
}

// awaitUsableRunner is awaitRunner for a request that needs the source.
func (s *Service) awaitUsableRunner(ctx context.Context, name string) (*runner, error) {
	r, err := s.awaitRunner(ctx, name)
	if err == nil && r.unusable != nil {
		return nil, refusal(r.unusable)
	}
	return r, err
}
