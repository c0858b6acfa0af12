package controller

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/reachability"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// Options is what a Controller needs. Every field is required.
type Options struct {
	Log      *raftfsm.Log
	Port     *peer.Port
	Settings *config.Settings
	Logger   *zap.Logger
	// Reachability checks on the brokers whose heartbeats are late.
	Reachability *reachability.Checker
	// Rand is the source of topic IDs and of each controller term's ID.
	Rand *env.Rand
	// InitialCluster returns the first record of the metadata log. It is called only on the node that
	// creates the cluster, since no other ever leads an empty log.
	InitialCluster func() metadata.Cluster
	// LogEnds and LogSizes describe this broker's replicas when the active controller, on whichever
	// node, asks for them.
	LogEnds  func(keys []metadata.TopicIDPartition) (brokerEpoch int64, ends []metadata.LogEnd)
	LogSizes func() []client.LogSize
	// LastHeartbeatResponse returns the last response to this node's own heartbeats, and its age.
	// Both are zero if there has been none.
	LastHeartbeatResponse func() (HeartbeatResponse, time.Duration)
}

// Controller runs on every node, and acts as the controller while its node is the Raft leader.
type Controller struct {
	Options
	Metrics    Metrics
	operations map[string]client.Operation
	// active is nil unless this node is the controller.
	active atomic.Pointer[activeController]
	// changed is raised when active changes, and when this node stops being the Raft leader.
	changed notify.Signal
	outage  atomic.Pointer[error]
}

// New registers the controller's streams on the port, which must not be open yet.
func New(options Options) *Controller {
	c := &Controller{Options: options, operations: client.Operations()}
	c.outage.Store(new(error))
	c.Port.Handle(peer.Heartbeats, c.serveHeartbeats)
	peer.Serve(c.Port, peer.Controller, c.serveRequest)
	peer.Serve(c.Port, peer.LogEnds, c.serveLogEnds)
	peer.Serve(c.Port, peer.LogSizes, func(context.Context, decide.None) client.LogSizesResponse {
		return client.LogSizesResponse{Logs: c.LogSizes()}
	})
	return c
}

// Client returns a client for this node, whose calls fail once lifetime ends.
func (c *Controller) Client(lifetime context.Context) *client.Client {
	return client.New(lifetime, client.Options{Log: c.Log, Port: c.Port, Rand: c.Rand, Outage: func() error { return *c.outage.Load() }})
}

// SetOutage gives this node's clients the reason why no controller can be elected, so that they fail
// at once. A nil reason ends the outage. It returns the previous reason.
func (c *Controller) SetOutage(reason error) error { return *c.outage.Swap(&reason) }

// Run acts as the controller whenever this node is the Raft leader, until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var raftTerm uint64
	leading := func() bool {
		raftTerm = c.Log.LeaderTerm()
		return raftTerm != 0
	}
	backoff := notify.Backoff{Limit: 50 * time.Millisecond}
	for notify.Until(ctx, c.Log.Changed, leading) == nil {
		notify.While(ctx, c.Log.Changed, func() bool { return c.Log.LeaderTerm() == raftTerm }, func(ctx context.Context) {
			c.Logger.Debug("no longer acting as the controller", zap.Error(c.lead(ctx, raftTerm)))
		})
		c.changed.Raise()
		// Raft also refuses writes while it transfers the leadership. The term is unchanged then, so
		// without a pause this loop would spin.
		if !backoff.Wait(ctx, nil) {
			return
		}
	}
}

// lead acts as the controller until ctx ends or a proposal fails.
func (c *Controller) lead(ctx context.Context, raftTerm uint64) error {
	// The barrier makes sure that the Image has everything that earlier controllers committed.
	if err := c.Log.Barrier(ctx); err != nil {
		return err
	}
	if image := c.Log.Image(); image.Cluster().ID == "" {
		if err := c.Log.Propose(ctx, raftTerm, image.Version(), []metadata.Record{{Cluster: new(c.InitialCluster())}}); err != nil {
			return err
		}
	}
	c.Logger.Info("this broker is the controller", zap.Uint64("term", raftTerm))
	a := activate(ctx, c.Options, raftTerm, &c.Metrics)
	c.active.Store(a)
	defer c.active.Store(nil)
	c.changed.Raise()
	return a.tasks.Wait()
}

// awaitActive returns the active controller, or nil if this node is not the Raft leader. On a node
// that has just been elected it waits up to a second for the controller to become active.
func (c *Controller) awaitActive(ctx context.Context) *activeController {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = notify.Until(ctx, c.changed.Next, func() bool { return c.active.Load() != nil || c.Log.LeaderTerm() == 0 })
	return c.active.Load()
}
