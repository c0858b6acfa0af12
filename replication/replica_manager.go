package replication

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/fetcher"
	"github.com/ikada-io/ikada/replication/internal/fetchserver"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/replication/internal/workqueue"
	"github.com/ikada-io/ikada/storage"
)

// Cluster is a broker's view of the other brokers.
type Cluster interface {
	// Image is the newest metadata, which Apply may not have been given yet.
	Image() *metadata.Image
	// ControllerContact is when the controller last answered this broker.
	ControllerContact() time.Time
	// MetadataCurrentAt is when Image was last known to have all that the controller had.
	MetadataCurrentAt() time.Time
	// Dial opens a connection that ends in the other broker's ServeFollower.
	Dial(ctx context.Context, node metadata.NodeID, name peer.Stream) (net.Conn, error)
}

// Controller takes a broker's requests to the controller. Each is safe to repeat, and succeeds only
// once its result is in the Cluster's Image.
type Controller interface {
	// AlterPartition asks for changes of ISR (KIP-497).
	AlterPartition(ctx context.Context, broker int32, brokerEpoch int64, changes []metadata.ISRChange) error
	// ReportLost takes the broker out of the ISR and the ELR of partitions whose logs are missing or corrupt.
	ReportLost(ctx context.Context, broker int32, brokerEpoch int64, keys []metadata.TopicIDPartition) error
	// ReportLogDirs records the state of the broker's log directories, and which of its replicas are offline.
	ReportLogDirs(ctx context.Context, broker int32, brokerEpoch int64, report metadata.LogDirReport) error
	// ConfirmDeleted says that the broker no longer has any log of the deleted topics.
	ConfirmDeleted(ctx context.Context, broker int32, brokerEpoch int64, topics []metadata.TopicID) error
}

// Options configure a ReplicaManager. Every field is required.
type Options struct {
	// Self is this process's registration, which is already in the Image and still fenced.
	Self       *metadata.Broker
	Logs       *storage.LogManager
	Cluster    Cluster
	Controller Controller
	Remote     RemoteLogs
	// Settings are those that the broker was started with.
	Settings *config.Settings
	// DynamicSettings returns Settings with the overrides that an image holds for this broker. The
	// defaults of topic configs, and the throttle rates, come from there.
	DynamicSettings func(*metadata.Image) *config.Settings
	Logger          *zap.Logger
	// SoundBatches calls Partition.SoundBatches on another broker.
	SoundBatches func(ctx context.Context, broker int32, key metadata.TopicIDPartition, query storage.SoundBatchesQuery) ([]byte, error)
}

// ReplicaManager runs all of a broker's replicas. It owns the logs of the LogManager from Start
// until Close. It is safe for concurrent use, except where a method says otherwise.
type ReplicaManager struct {
	options  Options
	self     metadata.ISRMember
	log      *zap.Logger
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	routines sync.WaitGroup

	maxLag, sessionTimeout time.Duration
	hasSeveralDirs         bool
	clientsStuck           chan struct{}
	routineEvents          *routineEvents

	// creating maps a metadata.TopicIDPartition to the *storage.LogDir in which its log is being created.
	creating sync.Map

	// partitions maps a metadata.TopicIDPartition to its *Partition, once that has a log.
	partitions sync.Map
	offline    offlineReplicas
	logRetries *logRetries
	listeners  []func(topic string, partition int32, leader *Leader)

	// appliedLevel is the cluster level at the last Apply, which alone uses it.
	appliedLevel int32
	// assigned is what partitions will hold when all jobs have run. Only Start and Apply use it.
	assigned  map[metadata.TopicIDPartition]*Partition
	progress  applyProgress
	jobs      workqueue.Sequencer[logName]
	workersMu sync.Mutex
	workers   map[*storage.LogDir]*logDirWorkers
	// jobsCtx ends, with the reason as its cause, when a job fails or at Close. No job runs after that.
	jobsCtx  context.Context
	stopJobs context.CancelCauseFunc

	fetchServer *fetchserver.Server
	fetchers    *fetcher.Manager
	// readFollowers has as its keys the followers that consumers read from.
	readFollowers sync.Map

	// transfers has as its keys the Leaders that are preparing a leadership transfer. Once
	// shuttingDown is set, every new Leader joins them.
	transfers    sync.Map
	shuttingDown atomic.Bool

	repairs            chan struct{} // has a token for each repair that is under way
	isrCheckWanted     chan struct{} // has a token when the next check should not wait for its timer
	isrChanges         *batchQueue[*Leader]
	lostReplicaReports *batchQueue[*Partition]
	missingLogReports  *batchQueue[*Partition]
	logDirReports      *batchQueue[struct{}]
	failedDirs         *batchQueue[*storage.LogDir]
	movedLogs          *batchQueue[*storage.Log]
	deletedTopics      *batchQueue[metadata.TopicID]
}

// Start takes over the logs. It returns once the controller knows of every log that is missing or
// corrupt, so the broker may then be unfenced. No partition has a role until the caller passes the
// whole metadata to Apply.
func Start(ctx context.Context, options Options) (*ReplicaManager, error) {
	m := &ReplicaManager{
		options:            options,
		self:               metadata.ISRMember{Broker: options.Self.ID, BrokerEpoch: options.Self.Epoch},
		log:                options.Logger,
		maxLag:             config.ReplicaLagTimeMax.Get(options.Settings),
		sessionTimeout:     config.BrokerSessionTimeout.Get(options.Settings),
		clientsStuck:       make(chan struct{}, 1),
		routineEvents:      newRoutineEvents(),
		hasSeveralDirs:     len(options.Logs.DirStatuses()) > 1,
		assigned:           map[metadata.TopicIDPartition]*Partition{},
		workers:            map[*storage.LogDir]*logDirWorkers{},
		repairs:            make(chan struct{}, maxRepairs),
		isrCheckWanted:     make(chan struct{}, 1),
		isrChanges:         newBatchQueue[*Leader](),
		lostReplicaReports: newBatchQueue[*Partition](),
		missingLogReports:  newBatchQueue[*Partition](),
		logRetries:         newLogRetries(),
		logDirReports:      newBatchQueue[struct{}](),
		failedDirs:         newBatchQueue[*storage.LogDir](),
		movedLogs:          newBatchQueue[*storage.Log](),
		offline:            offlineReplicas{reasons: map[metadata.TopicIDPartition]offlineReason{}},
		deletedTopics:      newBatchQueue[metadata.TopicID](),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.jobsCtx, m.stopJobs = context.WithCancelCause(m.ctx)
	m.fetchServer = fetchserver.New(m.ctx, fetchserver.Options{
		Leader: m.leaderForFollowers, Routines: &m.routines, Logger: m.log,
	})
	m.fetchers = fetcher.New(m.ctx, fetcher.Options{
		Self: m.self, Dial: m.dialLeader, Settings: options.Settings, Routines: &m.routines, Logger: m.log,
	})
	if err := m.adoptLogs(ctx); err != nil {
		m.cancel()
		return nil, err
	}
	m.routines.Go(func() { m.isrChanges.run(m, "change an ISR", m.sendISRChanges) })
	m.routines.Go(func() { m.lostReplicaReports.run(m, "report a corrupt log", m.reportLostReplicas) })
	m.routines.Go(func() { m.deletedTopics.run(m, "confirm a deletion", m.confirmDeletions) })
	m.routines.Go(func() { m.logDirReports.run(m, "report the log directories", m.sendLogDirReport) })
	m.routines.Go(func() { m.failedDirs.run(m, "take a log directory offline", m.takeDirsOffline) })
	m.routines.Go(func() { m.movedLogs.run(m, "adopt a moved log", m.adoptMovedLogs) })
	options.Logs.SubscribeMoves(func(log *storage.Log) { m.movedLogs.add(log) })
	m.routines.Go(func() { m.missingLogReports.run(m, "report a missing log", m.reportMissingLogs) })
	m.routines.Go(m.runLogRetries)
	m.routines.Go(m.runDiskChecks)
	m.routines.Go(m.runISRChecks)
	m.routines.Go(m.runContactChecks)
	return m, nil
}

// SubscribeLeadership adds a listener, which is told of each epoch that this broker starts to lead,
// and with a nil Leader of its end. Calls for one partition come in order, and those for different
// partitions concurrently. A listener must not block. Subscribe before the first Apply.
func (m *ReplicaManager) SubscribeLeadership(listener func(topic string, partition int32, leader *Leader)) {
	m.listeners = append(m.listeners, listener)
}

// Close waits for the ReplicaManager's goroutines and ends every role. Apply must have returned.
func (m *ReplicaManager) Close() {
	m.cancel()
	m.fetchServer.Close()
	m.routines.Wait()
	m.routineEvents.summarize(m.log, 0)
	for p := range m.allPartitions {
		p.stop()
	}
}

// ServeFollower answers a follower's fetches on conn, which carries one of the replication streams,
// until either side closes it.
func (m *ReplicaManager) ServeFollower(conn net.Conn, name peer.Stream) {
	m.fetchServer.Serve(conn, formatOf(name))
}

// LastHeard returns when a broker last sent anything as a follower or as a leader, or the zero time.
func (m *ReplicaManager) LastHeard(broker int32) time.Time {
	return slices.MaxFunc([]time.Time{m.fetchServer.Followers.LastHeard(broker), m.fetchers.Leaders.LastHeard(broker)}, time.Time.Compare)
}

func formatOf(name peer.Stream) stream.Version {
	if name == peer.ReplicationV1 {
		return stream.V1
	}
	return stream.V2
}

func (m *ReplicaManager) dialLeader(ctx context.Context, broker int32) (net.Conn, stream.Version, error) {
	leader := m.options.Cluster.Image().Broker(broker)
	if leader == nil {
		return nil, 0, fmt.Errorf("broker %d is not registered", broker)
	}
	name := peer.ReplicationV2
	if leader.MaxLevel < version.LevelReplicationV2 {
		name = peer.ReplicationV1
	}
	conn, err := m.options.Cluster.Dial(ctx, leader.Node, name)
	return conn, formatOf(name), err
}

// Partition returns this broker's replica of a partition, whatever its role, or nil if it has none.
func (m *ReplicaManager) Partition(key metadata.TopicIDPartition) *Partition {
	found, _ := m.partitions.Load(key)
	p, _ := found.(*Partition)
	return p
}

func (m *ReplicaManager) allPartitions(yield func(*Partition) bool) {
	m.partitions.Range(func(_, p any) bool { return yield(p.(*Partition)) })
}

// Leader returns the partition's Leader if this broker leads it, and otherwise the error for the
// client. A leaderEpoch other than -1 is the client's current leader epoch, and must match (KIP-320).
// It waits only if the metadata has made this broker the leader and that is still being applied.
func (m *ReplicaManager) Leader(ctx context.Context, key metadata.TopicIDPartition, leaderEpoch int32) (*Leader, error) {
	leader := m.CurrentLeader(key)
	if leader == nil || leader.epoch < leaderEpoch {
		image := m.options.Cluster.Image()
		state := image.Partition(key)
		if state == nil {
			return nil, kerr.UnknownTopicOrPartition
		}
		if state.Leader == m.self.Broker {
			// The client may have just read this image, as after CreateTopics, and is not at fault.
			waiting, cancel := context.WithTimeout(ctx, maxApplyWait)
			_ = m.awaitPartition(waiting, image.Version(), key) // If that is slow, the client tries again.
			cancel()
		}
		if leader = m.CurrentLeader(key); leader == nil {
			if err := m.OfflineError(key); err != nil {
				return nil, err
			}
			if disk := m.hungDiskOf(key); disk != nil && state.Leader == m.self.Broker {
				return nil, m.hungError(disk)
			}
			if slices.Contains(state.Replicas, m.self.Broker) {
				if err := checkLeaderEpoch(leaderEpoch, state.LeaderEpoch); err != nil {
					return nil, err
				}
			}
			return nil, kerr.NotLeaderForPartition
		}
	}
	if err := checkLeaderEpoch(leaderEpoch, leader.epoch); err != nil {
		return nil, err
	}
	if leader.partition.disk().Hung() {
		if err := leader.checkNotBlocked(ctx); err != nil {
			return nil, err
		}
	}
	// A consumer whose position is beyond the part that has been restored would take it for lost.
	if leader.isIsolated() || leader.Mirror().Restoring() {
		return nil, kerr.NotLeaderForPartition
	}
	return leader, nil
}

// CurrentLeader returns the partition's Leader if this broker leads it, whether or not that serves clients, or nil.
func (m *ReplicaManager) CurrentLeader(key metadata.TopicIDPartition) *Leader {
	if p := m.Partition(key); p != nil {
		if l := p.leader.Load(); l != nil && l.IsCurrent() {
			return l
		}
	}
	return nil
}

func checkLeaderEpoch(requested, current int32) error {
	switch {
	case requested == -1 || requested == current:
		return nil
	case requested < current:
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}
