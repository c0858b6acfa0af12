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
	ChangeISR(ctx context.Context, broker int32, brokerEpoch int64, changes []metadata.ISRChange) error
	ReportLost(ctx context.Context, broker int32, brokerEpoch int64, keys []metadata.PartitionKey) error
	ConfirmDeleted(ctx context.Context, broker int32, brokerEpoch int64, topics []metadata.TopicID) error
}

// Options are all required, except Turn.
type Options struct {
	// Self is this process's registration, already applied and still fenced.
	Self       *metadata.Broker
	Store      *storage.LogManager
	Cluster    Cluster
	Controller Controller
	Settings   *config.Settings
	Logger     *zap.Logger
	// OnLeadership is told, in order, of each epoch that this broker starts to lead, and with a
	// nil Leader of its end. It must not block.
	OnLeadership func(topic string, partition int32, leader *Leader)
	// Turn is called, with no lock held, before background work on what another goroutine has
	// just changed. By blocking in it, a simulation decides the order of the two.
	Turn func(task string, key metadata.PartitionKey)
}

// Manager owns the logs of a Store from Start until Close.
type Manager struct {
	options  Options
	self     metadata.ISRMember
	log      *zap.Logger
	ctx      context.Context
	cancel   context.CancelFunc
	routines sync.WaitGroup

	maxLag, sessionTimeout time.Duration

	applied  atomic.Pointer[applied]
	replicas sync.Map // metadata.PartitionKey to *replica

	roles    sync.Mutex // held while any replica changes role; guards fetchers
	fetchers map[lane]*fetcher

	// sending and receiving pace the replicas that are catching up under a throttle.
	sending, receiving budgets

	// handovers has as keys the Leaders that prepare a handover. Once stopping is set, all do.
	handovers sync.Map
	stopping  atomic.Bool

	followers followerSessions
	proposals *outbox[*Leader]
	suspects  *outbox[*replica]
	deletions *outbox[metadata.TopicID]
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
func Start(ctx context.Context, options Options) (*Manager, error) {
	m := &Manager{
		options:        options,
		self:           metadata.ISRMember{Broker: options.Self.ID, BrokerEpoch: options.Self.Epoch},
		log:            options.Logger,
		maxLag:         config.ReplicaLagTimeMax.Get(options.Settings),
		sessionTimeout: config.BrokerSessionTimeout.Get(options.Settings),
		fetchers:       map[lane]*fetcher{},
		proposals:      newOutbox[*Leader](),
		suspects:       newOutbox[*replica](),
		deletions:      newOutbox[metadata.TopicID](),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.applied.Store(&applied{metadata.NewImage(), options.Settings, make(chan struct{})})
	if err := m.adoptLogs(ctx); err != nil {
		m.cancel()
		return nil, err
	}
	m.routines.Go(func() { m.proposals.deliver(m, "change an ISR", m.sendProposals) })
	m.routines.Go(func() { m.suspects.deliver(m, "report a damaged log", m.reportSuspects) })
	m.routines.Go(func() { m.deletions.deliver(m, "confirm a deletion", m.confirmDeletions) })
	m.routines.Go(m.watchLag)
	m.routines.Go(m.watchContact)
	return m, nil
}

// Close ends every role and waits for the Manager's goroutines. Apply must have returned.
func (m *Manager) Close() {
	m.cancel()
	m.followers.closeAll()
	m.roles.Lock()
	m.retireAll()
	m.roles.Unlock()
	m.routines.Wait()
}

func (m *Manager) awaitTurn(task string, key metadata.PartitionKey) {
	if m.options.Turn != nil {
		m.options.Turn(task, key)
	}
}

// retireAll is for the holder of m.roles.
func (m *Manager) retireAll() {
	for r := range m.allReplicas {
		r.retire()
	}
}

// Settings are the broker's, with the overrides that the metadata holds.
func (m *Manager) Settings() *config.Settings { return m.applied.Load().settings }

// applyWait bounds how long a request waits for replicas to catch up with the metadata.
const applyWait = 2 * time.Second

// CatchUp waits, for a bounded time, until the replicas and Settings reflect the present metadata.
func (m *Manager) CatchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, applyWait)
	defer cancel()
	_ = m.awaitApplied(ctx, m.options.Cluster.Image().Version()) // if it is slow, what is in force is the answer
}

// Leader returns the partition's current epoch if this broker leads it. A leaderEpoch other
// than -1 is what the client believes, and must match.
func (m *Manager) Leader(ctx context.Context, key metadata.PartitionKey, leaderEpoch int32) (*Leader, error) {
	leader := m.currentLeader(key)
	if leader == nil || leader.epoch < leaderEpoch {
		// A client that has just read this broker's metadata is not turned away for being early.
		image := m.options.Cluster.Image()
		partition := image.Partition(key)
		if partition == nil {
			return nil, kerr.UnknownTopicOrPartition
		}
		if partition.Leader == m.self.Broker {
			m.CatchUp(ctx)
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
	if m.cutOff(leader) {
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

// cutOff reports whether a leader has probably been replaced without hearing of it. Turning
// its clients away sends them to look for the new one.
func (m *Manager) cutOff(leader *Leader) bool {
	if time.Since(m.options.Cluster.ControllerContact()) <= m.sessionTimeout {
		return false
	}
	inSync := leader.replica.record().ISR
	return len(inSync) > 1 && !slices.ContainsFunc(inSync, func(broker int32) bool {
		return m.followers.heardWithin(broker, m.sessionTimeout)
	})
}

func (m *Manager) awaitApplied(ctx context.Context, version uint64) error {
	for now := m.applied.Load(); now.image.Version() < version; now = m.applied.Load() {
		select {
		case <-now.superseded:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (m *Manager) replica(key metadata.PartitionKey) *replica {
	found, _ := m.replicas.Load(key)
	r, _ := found.(*replica)
	return r
}

func (m *Manager) allReplicas(yield func(*replica) bool) {
	m.replicas.Range(func(_, r any) bool { return yield(r.(*replica)) })
}

func (m *Manager) currentLeader(key metadata.PartitionKey) *Leader {
	if r := m.replica(key); r != nil {
		return r.leader.Load()
	}
	return nil
}
