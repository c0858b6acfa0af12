// Package membership is a node's life in its cluster: finding the others, founding or joining,
// registering, heartbeats and the handover.
package membership

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// Options ties a Node to the rest of its broker. Every field but Serve and Network is required.
type Options struct {
	Settings *config.Settings
	Logger   *zap.Logger
	// Build names the binary in the broker's registration.
	Build string
	// OnFailure hears, once, that the node cannot go on. It must not wait for Close.
	OnFailure func(error)
	// ServeFollower gets an inbound replication stream, with nothing buffered, and returns when
	// it closes.
	ServeFollower func(conn net.Conn)
	// Serve adds the broker's own streams to the cluster port, before it opens.
	Serve func(*peer.Port)
	// LogEnds leaves out the replicas that cannot answer yet; the controller asks again soon.
	LogEnds func(keys []metadata.TopicIDPartition) (brokerEpoch int64, ends []metadata.LogEnd)
	// LogSizes measures the broker's replicas, for plans.
	LogSizes    func() []controller.LogSize
	Env         env.Env
	RaftBackend raftfsm.Backend
}

// Node is one process's membership of a cluster.
type Node struct {
	options     Options
	logger      *zap.Logger
	id          metadata.NodeID
	incarnation string
	seeds       []string // sorted

	store      *raftfsm.Store
	book       *peer.AddressBook
	guard      peer.Authenticator
	port       *peer.Port
	log        *raftfsm.Log
	gossip     *gossip
	controller *controller.Controller
	client     *controller.Client

	// registration is nil until this process has registered.
	registration atomic.Pointer[metadata.Broker]
	wantsLive    atomic.Bool
	contact      atomic.Pointer[contact]
	// hint is the last node that claimed to lead. It stands in while Raft knows no leader.
	hint atomic.Pointer[metadata.NodeID]
	// wishes is raised when wantsLive or hint changes, and sightings when there is news of a node.
	wishes, sightings notify.Signal
	// callers holds each node and cluster that called while this node had no cluster.
	callers sync.Map
	// incarnations maps a node to its process that was last accepted, and splits an address to a split.
	incarnations, splits     sync.Map
	complaints, splitReports rate.Sometimes
	// probed is closed once the peers have been probed for the first time, or have had the time for it.
	probed       chan struct{}
	finishProbes func()
	// started is closed once the fields above are set.
	started chan struct{}
	// enrolling is held while the enrolment is written.
	enrolling sync.Mutex

	// ctx ends on Close and on failure, with the failure as its cause.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	failure  sync.Once
	yielding sync.Once
	tasks    sync.WaitGroup
	close    func() error
}

var errClosed = errors.New("the broker is stopping")

// Start binds the cluster port. Founding or joining then goes on in the background.
func Start(options Options) (*Node, error) {
	n := &Node{options: options, logger: options.Logger, incarnation: rand.Text()[:12], started: make(chan struct{})}
	n.probed = make(chan struct{})
	n.finishProbes = sync.OnceFunc(func() { close(n.probed) })
	n.complaints.Interval, n.splitReports.Interval = repeatWait, repeatWait
	n.seeds = slices.Compact(slices.Sorted(slices.Values(options.Settings.Node().Seeds)))
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	for _, step := range []func() error{n.openStore, n.bindPort, n.recordStart, n.startLog, n.startGossip} {
		if err := step(); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	n.controller = controller.New(controller.Options{
		Log: n.log, Port: n.port, Settings: options.Settings, Logger: n.logger, InitialCluster: n.foundingRecord, LogEnds: options.LogEnds,
		LogSizes: options.LogSizes, LastHeartbeatResponse: n.lastStatus,
	})
	n.client = n.controller.Client(n.ctx)
	n.port.Handle(peer.Replication, func(_ context.Context, conn net.Conn, _ peer.Identity) { options.ServeFollower(conn) })
	peer.Serve(n.port, peer.Probe, n.answerProbe)
	peer.Serve(n.port, peer.Incarnation, n.answerIncarnation)
	if options.Serve != nil {
		options.Serve(n.port)
	}
	close(n.started)
	n.port.Open(peer.Hooks{OnHandshake: n.noteCaller, Verifier: introducer{n}})
	n.tasks.Go(func() { n.controller.Run(n.ctx) })
	n.tasks.Go(n.saveAddresses)
	n.tasks.Go(func() {
		if n.store.NodeState().Starts.Epoch > 0 {
			notify.Sleep(n.ctx, probeTimeout, n.probed)
		}
		n.finishProbes()
	})
	n.tasks.Go(func() {
		if err := n.form(); err != nil {
			n.fail(err)
			return
		}
		n.tasks.Go(n.sendHeartbeats)
		n.tasks.Go(n.watchQuorum)
		n.tasks.Go(n.followLevel)
		n.keepInTouch()
	})
	return n, nil
}

func (n *Node) openStore() error {
	settings := n.options.Settings.Node()
	if err := n.openOrRenewStore(); err != nil {
		return err
	}
	identity := n.store.Identity()
	if settings.BrokerID != metadata.NoBroker && identity.Broker != metadata.NoBroker && settings.BrokerID != identity.Broker {
		return fmt.Errorf("%s belongs to broker %d, but broker.id is %d", settings.MetadataDir, identity.Broker, settings.BrokerID)
	}
	if settings.ClusterID != "" && identity.Cluster != "" && settings.ClusterID != identity.Cluster {
		return wrongClusterID(settings, identity.Cluster)
	}
	saved, err := n.store.Addresses()
	n.id, n.book = identity.Node, peer.NewAddressBook(saved)
	return err
}

func wrongClusterID(settings config.Node, stored string) error {
	return fmt.Errorf("%s belongs to cluster %s, but cluster.id (CLUSTER_ID) is %s", settings.LogDirs[0], stored, settings.ClusterID)
}

func (n *Node) bindPort() error {
	settings, identity := n.options.Settings.Node(), n.store.Identity()
	guard, err := newGuard(n.options.Env.FS, settings, n.book)
	if err != nil {
		return err
	}
	n.guard = guard
	if err := n.checkOriginalIsStopped(); err != nil {
		return err
	}
	n.port, err = peer.Listen(peer.Options{
		Listen: settings.ClusterListen, Authenticator: guard, AddressBook: n.book, Logger: n.logger,
		Network: n.options.Env.Network,
		Self: peer.Identity{
			Cluster: identity.Cluster, ClusterEpoch: identity.ClusterEpoch, Node: n.id, Address: settings.ClusterAdvertise,
			Levels: peer.Levels{Min: version.MinLevel, Max: version.MaxLevel, InForce: identity.Level},
		},
	})
	if err == nil {
		n.book.Learn(n.id, n.port.Self().Address) // where a copy of this directory will look for its original
	}
	return err
}

func (n *Node) startLog() (err error) {
	n.log, err = raftfsm.Start(raftfsm.Options{Store: n.store, Network: n.port.Channel(peer.Raft), Logger: n.logger, OnFailure: n.fail})
	return err
}

func (n *Node) startGossip() (err error) {
	n.gossip, err = startGossip(n.port, n.incarnation, n.logger, n.sightings.Raise)
	return err
}

// fail stops the node's own work, so that it neither leads nor claims to be alive.
func (n *Node) fail(err error) {
	n.failure.Do(func() {
		if n.ctx.Err() == nil {
			err = withAdvice(err)
			n.cancel(err)
			n.options.OnFailure(err)
		}
	})
}

// Close stops the node without a handover. It is safe to repeat.
func (n *Node) Close() error { return n.close() }

// shutDown also undoes a Start that failed halfway.
func (n *Node) shutDown() (err error) {
	if n.port != nil {
		n.port.StopListening()
	}
	n.cancel(errClosed)
	if n.gossip != nil {
		err = n.gossip.close()
	}
	if n.log != nil {
		err = errors.Join(err, n.log.Close())
	}
	n.tasks.Wait()
	if n.port != nil {
		n.port.Close()
	}
	if n.store != nil {
		err = errors.Join(err, n.store.Close())
	}
	return err
}

// Image is the metadata as applied here. It may be old until Register has returned.
func (n *Node) Image() *metadata.Image { return n.log.Image() }

// Subscribe follows the Image.
func (n *Node) Subscribe() *raftfsm.Subscription { return n.log.Subscribe() }

// Controller makes requests to the controller, wherever it runs.
func (n *Node) Controller() *controller.Client { return n.client }

// ControllerID is the broker ID of the Raft leader, or metadata.NoBroker.
func (n *Node) ControllerID() int32 {
	if broker := controller.BrokerOn(n.Image(), n.log.Leader()); broker != nil {
		return broker.ID
	}
	return metadata.NoBroker
}

// Term is the Raft term, which rises with each election of a controller.
func (n *Node) Term() uint64 { return n.log.Term() }

// Changed is closed when the Image, the voters or the controller may next have changed.
func (n *Node) Changed() <-chan struct{} { return n.log.Changed() }

// Tally counts this process's decisions as the controller.
func (n *Node) Tally() *controller.Metrics { return &n.controller.Metrics }

// GossipMembers counts the nodes that gossip believes alive, this one included.
func (n *Node) GossipMembers() int { return len(n.gossip.members()) }

// Dial opens one of the streams that Options.Serve adds.
func (n *Node) Dial(ctx context.Context, node metadata.NodeID, stream peer.Stream) (net.Conn, error) {
	return n.port.Dial(ctx, node, stream)
}

// DialLeader opens a replication stream, with nothing buffered.
func (n *Node) DialLeader(ctx context.Context, node metadata.NodeID) (net.Conn, error) {
	return n.port.Dial(ctx, node, peer.Replication)
}
