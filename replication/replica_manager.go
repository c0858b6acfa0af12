// Package replication runs a broker's replicas. It makes each the leader or follower that the
// metadata says it is, moves the high watermark, keeps the ISR true and copies logs.
//
// Locks nest in this order: Manager.roles, session.mu, replica.mu, then one of Watch.mu and
// fetcher.mu.
package replication

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// Cluster is a broker's view of the other brokers.
type Cluster interface {
	// Image is the newest metadata, which Apply may not have been given yet.
	Image() *metadata.Image
	// ControllerContact is when the controller last answered this broker.
	ControllerContact() time.Time
	// DialLeader opens a connection that ends in the other broker's ServeFollower.
	DialLeader(ctx context.Context, node metadata.NodeID) (net.Conn, error)
}

// Controller takes a broker's requests. Each is safe to repeat, and succeeds only once its
// result is in the Cluster's Image.
type Controller interface {
	AlterPartition(ctx context.Context, broker int32, brokerEpoch int64, changes []metadata.ISRChange) error
	ReportLost(ctx context.Context, broker int32, brokerEpoch int64, keys []metadata.TopicIDPartition) error
	ConfirmDeleted(ctx context.Context, broker int32, brokerEpoch int64, topics []metadata.TopicID) error
}

// Options are all required, except Turn.
type Options struct {
	// Self is this process's registration, already applied and still fenced.
	Self       *metadata.Broker
	Logs       *storage.LogManager
	Cluster    Cluster
	Controller Controller
	Settings   *config.Settings
	Logger     *zap.Logger
	// SimulationYield is called, with no lock held, before background work on what another goroutine has
	// just changed. By blocking in it, a simulation decides the order of the two.
	SimulationYield func(task string, key metadata.TopicIDPartition)
}

// ReplicaManager owns the logs of a Store from Start until Close.
type ReplicaManager struct {
	options  Options
	self     metadata.ISRMember
	log      *zap.Logger
	ctx      context.Context
	cancel   context.CancelFunc
	routines sync.WaitGroup

	maxLag, sessionTimeout time.Duration

	applied    atomic.Pointer[applied]
	partitions sync.Map // metadata.PartitionKey to *replica

	roles    sync.Mutex // held while any replica changes role; guards fetchers
	fetchers map[fetcherID]*fetcher

	// sending and receiving pace the replicas that are catching up under a throttle.
	sending, receiving budgets

	// transfers has as keys the Leaders that prepare a handover. Once stopping is set, all do.
	transfers    sync.Map
	shuttingDown atomic.Bool

	listeners          []func(topic string, partition int32, leader *Leader)
	followers          followerSessions
	proposals          *controllerQueue[*Leader]
	lostReplicaReports *controllerQueue[*Partition]
	deletions          *controllerQueue[metadata.TopicID]
}

// applied is the metadata that the replicas follow.
type applied struct {
	image      *metadata.Image
	settings   *config.Settings
	superseded chan struct{}
}

// Start takes over the Store's logs. It returns once the controller knows of every log that is
// missing or damaged, so the broker may then be unfenced. The caller goes on to Apply each
// change, starting with one of everything.
func Start(ctx context.Context, options Options) (*ReplicaManager, error) {
	m := &ReplicaManager{
		options:            options,
		self:               metadata.ISRMember{Broker: options.Self.ID, BrokerEpoch: options.Self.Epoch},
		log:                options.Logger,
		maxLag:             config.ReplicaLagTimeMax.Get(options.Settings),
		sessionTimeout:     config.BrokerSessionTimeout.Get(options.Settings),
		fetchers:           map[fetcherID]*fetcher{},
		proposals:          newControllerQueue[*Leader](),
		lostReplicaReports: newControllerQueue[*Partition](),
		deletions:          newControllerQueue[metadata.TopicID](),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.applied.Store(&applied{metadata.NewImage(), options.Settings, make(chan struct{})})
	if err := m.adoptLogs(ctx); err != nil {
		m.cancel()
		return nil, err
	}
	m.routines.Go(func() { m.proposals.deliver(m, "change an ISR", m.sendProposals) })
	m.routines.Go(func() { m.lostReplicaReports.deliver(m, "report a damaged log", m.reportLostReplicas) })
	m.routines.Go(func() { m.deletions.deliver(m, "confirm a deletion", m.confirmDeletions) })
	m.routines.Go(m.watchLag)
	m.routines.Go(m.watchContact)
	return m, nil
}

// SubscribeLeadership adds a listener, which is told of each epoch that this broker starts to lead,
// and with a nil Leader of its end. Calls for one partition come in order, and those for different
// partitions concurrently. A listener must not block. Subscribe before the first Apply.
func (m *ReplicaManager) SubscribeLeadership(listener func(topic string, partition int32, leader *Leader)) {
	m.listeners = append(m.listeners, listener)
}

// Close ends every role and waits for the Manager's goroutines. Apply must have returned.
func (m *ReplicaManager) Close() {
	m.cancel()
	m.followers.closeAll()
	m.roles.Lock()
	m.stopAll()
	m.roles.Unlock()
	m.routines.Wait()
}

func (m *ReplicaManager) yield(task string, key metadata.TopicIDPartition) {
	if m.options.SimulationYield != nil {
		m.options.SimulationYield(task, key)
	}
}

// stopAll is for the holder of m.roles.
func (m *ReplicaManager) stopAll() {
	for r := range m.allPartitions {
		r.stop()
	}
}

// Settings are the broker's, with the overrides that the metadata holds.
func (m *ReplicaManager) Settings() *config.Settings { return m.applied.Load().settings }

// applyWait bounds how long a request waits for replicas to catch up with the metadata.
const applyWait = 2 * time.Second

// AwaitMetadata waits, for a bounded time, until the replicas and Settings reflect the present metadata.
func (m *ReplicaManager) AwaitMetadata(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, applyWait)
	defer cancel()
	_ = m.awaitApplied(ctx, m.options.Cluster.Image().Version()) // if it is slow, what is in force is the answer
}

// Leader returns the partition's current epoch if this broker leads it. A leaderEpoch other
// than -1 is what the client believes, and must match.
func (m *ReplicaManager) Leader(ctx context.Context, key metadata.TopicIDPartition, leaderEpoch int32) (*Leader, error) {
	leader := m.currentLeader(key)
	if leader == nil || leader.epoch < leaderEpoch {
		// A client that has just read this broker's metadata is not turned away for being early.
		image := m.options.Cluster.Image()
		partition := image.Partition(key)
		if partition == nil {
			return nil, kerr.UnknownTopicOrPartition
		}
		if partition.Leader == m.self.Broker {
			m.AwaitMetadata(ctx)
		}
		if leader = m.currentLeader(key); leader == nil {
			if slices.Contains(partition.Replicas, m.self.Broker) {
				if err := checkEpoch(leaderEpoch, partition.LeaderEpoch); err != nil {
					return nil, err
				}
			}
			return nil, kerr.NotLeaderForPartition
		}
	}
	if err := checkEpoch(leaderEpoch, leader.epoch); err != nil {
		return nil, err
	}
	if m.isIsolated(leader) {
		return nil, kerr.NotLeaderForPartition
	}
	return leader, nil
}

func checkEpoch(believed, current int32) error {
	switch {
	case believed == -1 || believed == current:
		return nil
	case believed < current:
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// isIsolated reports whether a leader has probably been replaced without hearing of it. Turning
// its clients away sends them to look for the new one.
func (m *ReplicaManager) isIsolated(leader *Leader) bool {
	if time.Since(m.options.Cluster.ControllerContact()) <= m.sessionTimeout {
		return false
	}
	inSync := leader.partition.currentState().ISR
	return len(inSync) > 1 && !slices.ContainsFunc(inSync, func(broker int32) bool {
		return m.followers.heardWithin(broker, m.sessionTimeout)
	})
}

func (m *ReplicaManager) awaitApplied(ctx context.Context, version uint64) error {
	for now := m.applied.Load(); now.image.Version() < version; now = m.applied.Load() {
		select {
		case <-now.superseded:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (m *ReplicaManager) partition(key metadata.TopicIDPartition) *Partition {
	found, _ := m.partitions.Load(key)
	r, _ := found.(*Partition)
	return r
}

func (m *ReplicaManager) allPartitions(yield func(*Partition) bool) {
	m.partitions.Range(func(_, r any) bool { return yield(r.(*Partition)) })
}

func (m *ReplicaManager) currentLeader(key metadata.TopicIDPartition) *Leader {
	if r := m.partition(key); r != nil {
		return r.leader.Load()
	}
	return nil
}
