package membership

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/membership/bootstrap"
	"github.com/ikada-io/ikada/broker/internal/membership/conflict"
	"github.com/ikada-io/ikada/broker/internal/membership/discovery"
	"github.com/ikada-io/ikada/broker/internal/membership/identity"
	"github.com/ikada-io/ikada/broker/internal/membership/lifecycle"
	"github.com/ikada-io/ikada/broker/internal/membership/quorum"
	"github.com/ikada-io/ikada/broker/internal/reachability"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// The failures that a broker does not treat as a crash.
var (
	// ErrRemoved means that the broker has been removed from the cluster, and should stop for good.
	ErrRemoved = lifecycle.ErrRemoved
	// ErrSuperseded means that the cluster has had a quorum recovery, which the broker joins by starting again.
	ErrSuperseded = conflict.ErrSuperseded
)

var errClosed = errors.New("the broker is stopping")

// Options connects a Node to the rest of its broker. Every field but Serve, Descriptors, WriteToLogDirs and
// the last three is required.
type Options struct {
	Env env.Env
	// Descriptors limits the connections of the cluster port.
	Descriptors *fdbudget.Account
	// RaftBackend holds the metadata store, and must be able to work on Env.FS.
	RaftBackend raftfsm.Backend
	Settings    *config.Settings
	Logger      *zap.Logger
	// Build names the binary in the broker's registration.
	Build string
	// OnFailure is called at most once, when the node cannot go on. It must not wait for Close.
	OnFailure func(error)
	// WriteToLogDirs is as in identity.Options.
	WriteToLogDirs func(write func(dir string) error) error
	// ServeFollower serves an unbuffered inbound replication connection, and returns when that closes.
	ServeFollower func(conn net.Conn, stream peer.Stream)
	// Serve adds the broker's own streams to the cluster port, before that opens.
	Serve func(*peer.Port)
	// LogEnds tells the controller where this broker's replicas end, for an election. It omits those that
	// cannot answer yet, and the controller soon asks again.
	LogEnds func(keys []metadata.TopicIDPartition) (brokerEpoch int64, ends []metadata.LogEnd)
	// LogSizes tells the controller the sizes of this broker's replicas, for reassignment plans.
	LogSizes func() []client.LogSize
	// LastReplicated returns when a broker last sent anything on a replication connection, or the zero time.
	LastReplicated func(broker int32) time.Time
	// MetadataSpace measures by how many bytes clients may make the metadata store grow. Nil is no limit.
	MetadataSpace func() (int64, error)
	// FoundingLevel is as in bootstrap.Options, and SnapshotEntries as in raftfsm.Options.
	FoundingLevel   int32
	SnapshotEntries uint64
}

// Node is one process's membership of a cluster. It only starts, connects and stops the parts, and a
// caller that needs one of them can be given just that part.
type Node struct {
	MetadataCache
	Dialer
	Lifecycle *lifecycle.Manager

	options    Options
	local      *identity.Local
	gossip     *discovery.Gossip
	conflicts  *conflict.Detector
	controller *controller.Controller
	client     *client.Client
	// obstacle is why the node is in no cluster yet or, after that, why no controller can be elected.
	obstacle atomic.Pointer[error]

	// ctx ends on Close, or on failure with the failure as its cause.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	failure sync.Once
	tasks   sync.WaitGroup
	close   func() error
}

// Start opens the metadata store and the cluster port. The node then founds or joins its cluster in the background.
func Start(options Options) (*Node, error) {
	n := &Node{options: options}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	// redial wakes the Redialer when gossip reports a process, or heartbeats need to find the controller.
	redial := new(notify.Signal)
	authenticator, err := n.open(redial)
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.run(authenticator, redial)
	return n, nil
}

// open does the steps of Start that can fail.
func (n *Node) open(redial *notify.Signal) (authenticator peer.Authenticator, err error) {
	o := n.options
	n.local, err = identity.Open(identity.Options{
		Env: o.Env, RaftBackend: o.RaftBackend, Settings: o.Settings.Node(), Logger: o.Logger, WriteToLogDirs: o.WriteToLogDirs,
	})
	if err == nil {
		authenticator, err = newAuthenticator(o, n.local.AddressBook)
	}
	if err == nil {
		err = conflict.CheckOriginalIsStopped(n.ctx, o.Env.Network, authenticator, n.local)
	}
	if err == nil {
		n.port, err = bindPort(o, authenticator, n.local)
	}
	if err == nil {
		err = n.local.RecordStart()
	}
	if err == nil {
		n.log, err = raftfsm.Start(raftfsm.Options{
			Store: n.local.Store, Network: n.port.Channel(peer.Raft), Logger: o.Logger, OnFailure: n.fail, SnapshotEntries: o.SnapshotEntries,
		})
	}
	if err == nil {
		n.gossip, err = discovery.StartGossip(n.port, n.local.Incarnation, o.Logger, redial.Raise)
	}
	return authenticator, err
}

// run builds the remaining parts, opens the port and starts the background tasks.
func (n *Node) run(authenticator peer.Authenticator, redial *notify.Signal) {
	o := n.options
	seeds := slices.Compact(slices.Sorted(slices.Values(o.Settings.Node().Seeds)))
	checker := &reachability.Checker{Port: n.port, SessionTimeout: config.BrokerSessionTimeout.Get(o.Settings), LastHeard: n.lastHeard}
	checker.Serve()
	monitor := quorum.Monitor{Log: n.log, Port: n.port, AddressBook: n.local.AddressBook, Reachability: checker, Logger: o.Logger}
	n.controller = controller.New(controller.Options{
		Log: n.log, Port: n.port, Settings: o.Settings, Logger: o.Logger, Rand: o.Env.Rand, Reachability: checker,
		InitialCluster: n.local.InitialCluster, LogEnds: o.LogEnds, LogSizes: o.LogSizes,
		LastHeartbeatResponse: func() (controller.HeartbeatResponse, time.Duration) { return n.Lifecycle.LastHeartbeatResponse() },
	})
	n.client = n.controller.Client(n.ctx)
	n.Lifecycle = lifecycle.NewManager(lifecycle.Options{
		Lifetime: n.ctx, Settings: o.Settings, Build: o.Build, Local: n.local, Port: n.port, Log: n.log, Controller: n.client,
		Quorum: monitor, Resign: n.controller.Resign, OnNoController: redial.Raise, Logger: o.Logger, Fail: n.fail,
	})
	n.conflicts = conflict.NewDetector(conflict.Options{
		Lifetime: n.ctx, Network: o.Env.Network, Authenticator: authenticator, Local: n.local, Port: n.port, Log: n.log,
		Registered: func() bool { return n.Lifecycle.Registered() != nil }, QuorumReachable: monitor.Reachable, Logger: o.Logger, Fail: n.fail,
	})
	bootstrapper := bootstrap.New(bootstrap.Options{
		Lifetime: n.ctx, Env: o.Env, Settings: o.Settings.Node(), Seeds: seeds, Store: n.local.Store, Log: n.log, Port: n.port, Logger: o.Logger, Fail: n.fail,
		OnWait: func(reason string) { n.setObstacle(errors.New(reason)) }, FoundingLevel: o.FoundingLevel,
	})
	redialer := discovery.NewRedialer(discovery.RedialerOptions{
		Prober: discovery.Prober{Port: n.port, Network: o.Env.Network}, Seeds: seeds, AddressBook: n.local.AddressBook, Gossip: n.gossip,
		Log: n.log, Conflicts: n.conflicts, Broker: n.Lifecycle, Wake: redial, Logger: o.Logger, Fail: n.fail,
	})

	for _, stream := range []peer.Stream{peer.ReplicationV1, peer.ReplicationV2} {
		n.port.Handle(stream, func(_ context.Context, conn net.Conn, _ peer.Identity) { o.ServeFollower(conn, stream) })
	}
	peer.Serve(n.port, peer.Probe, func(context.Context, struct{}) peer.ProbeReply {
		return peer.ProbeReply{Seeds: seeds, IsController: n.log.LeaderTerm() != 0}
	})
	slowDisk := quorum.SlowDiskHandler{Log: n.log, Port: n.port, Logger: o.Logger, Disks: o.Env.Disks, Dir: o.Settings.Node().MetadataDir}
	slowDisk.Serve()
	if o.Serve != nil {
		o.Serve(n.port)
	}
	n.port.Open(peer.Hooks{Verifier: n.conflicts, OnHandshake: func(caller peer.Identity, target metadata.NodeID) {
		n.conflicts.CheckClusterEpoch(caller)
		bootstrapper.OnHandshake(caller, target)
		if target == "" {
			n.conflicts.CheckProber(caller)
		}
	}})

	n.tasks.Go(func() { n.controller.Run(n.ctx) })
	if o.MetadataSpace != nil {
		n.tasks.Go(n.measureMetadataRoom)
	}
	n.tasks.Go(func() { n.fail(n.local.PersistAddresses(n.ctx)) })
	n.tasks.Go(func() {
		if err := bootstrapper.Run(); err != nil {
			n.fail(err)
			return
		}
		n.setObstacle(nil)
		n.tasks.Go(n.Lifecycle.SendHeartbeats)
		n.tasks.Go(func() { monitor.WatchForOutages(n.ctx, n.setOutage) })
		n.tasks.Go(func() { n.fail(n.local.PersistLevel(n.ctx, n.log, n.port)) })
		n.tasks.Go(func() { n.fail(slowDisk.RunProbes(n.ctx)) })
		n.tasks.Go(func() { slowDisk.Run(n.ctx) })
		redialer.Run(n.ctx)
	})
}

// lastHeard returns when a node was last heard from in replication or, if it leads the metadata log, by Raft.
func (n *Node) lastHeard(node metadata.NodeID) (last time.Time) {
	if broker := n.log.Image().BrokerByNode(node); broker != nil {
		last = n.options.LastReplicated(broker.ID)
	}
	if leader, contact := n.log.LastContact(); leader == node && contact.After(last) {
		return contact
	}
	return last
}

// StoredLevel returns the cluster level in the node's own files, which may lag behind the Image's.
func (n *Node) StoredLevel() int32 { return n.local.Store.Identity().Level }

// AwaitStoredLevel waits until StoredLevel has reached level, or ctx ends.
func (n *Node) AwaitStoredLevel(ctx context.Context, level int32) error {
	return n.local.AwaitLevel(ctx, level)
}

func (n *Node) setObstacle(reason error) { n.obstacle.Store(&reason) }

func (n *Node) setOutage(reason error) (previous error) {
	n.setObstacle(reason)
	return n.controller.SetOutage(reason)
}

// Obstacle returns why the node cannot found or join a cluster, or why its cluster cannot elect a
// controller. It returns nil if no such reason is known. The text has addresses, but no secret.
func (n *Node) Obstacle() error {
	if reason := n.obstacle.Load(); reason != nil {
		return *reason
	}
	return nil
}

// fail cancels the node's tasks, so that it stops acting as the controller and sending heartbeats, and
// tells the broker. It does nothing if err is nil, or if the node has already failed or is closing.
func (n *Node) fail(err error) {
	if err == nil {
		return
	}
	n.failure.Do(func() {
		if n.ctx.Err() == nil {
			err = conflict.WithAdvice(err)
			n.cancel(err)
			n.options.OnFailure(err)
		}
	})
}

// Close stops the node, without a controlled shutdown. It is safe to repeat.
func (n *Node) Close() error { return n.close() }

// Leave is the part of Close that waits for no disk. The other brokers then take the node for stopped.
func (n *Node) Leave() {
	if n.port != nil {
		n.port.StopListening()
	}
	n.cancel(errClosed)
}

// shutDown stops whichever parts have started, so it also undoes a Start that failed halfway.
func (n *Node) shutDown() (err error) {
	n.Leave()
	if n.gossip != nil {
		err = n.gossip.Close()
	}
	if n.log != nil {
		err = errors.Join(err, n.log.Close())
	}
	n.tasks.Wait()
	if n.Lifecycle != nil {
		n.Lifecycle.Wait()
	}
	if n.port != nil {
		n.port.Close()
	}
	if n.local != nil {
		err = errors.Join(err, n.local.Close())
	}
	return err
}

// Controller returns the client for requests to the controller, wherever that runs.
func (n *Node) Controller() *client.Client { return n.client }

// ControllerContact returns when the controller last answered a heartbeat, or the zero time.
func (n *Node) ControllerContact() time.Time { return n.Lifecycle.ControllerContact() }

// MetadataCurrentAt returns when Image was last known to have all that the controller had, or the zero time.
func (n *Node) MetadataCurrentAt() time.Time { return n.Lifecycle.MetadataCurrentAt() }

// ControllerMetrics returns the counts of this process's decisions as the controller.
func (n *Node) ControllerMetrics() *controller.Metrics { return &n.controller.Metrics }

// GossipMembers counts the nodes that gossip believes to be alive, this one included.
func (n *Node) GossipMembers() int { return len(n.gossip.Members()) }

// Splits describes each running broker that has this cluster's ID but is not part of it.
func (n *Node) Splits() []string { return n.conflicts.Splits() }

// OtherClusters lists the running brokers of other clusters that are this node's seeds, or have it as one.
func (n *Node) OtherClusters() []admin.OtherCluster { return n.conflicts.OtherClusters() }
