package controller

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// Options is what a Controller runs on.
type Options struct {
	Log      *raftfsm.Log
	Port     *peer.Port
	Settings *config.Settings
	Logger   *zap.Logger
	// InitialCluster gives the log's first record. Only the founder ever leads an empty log.
	InitialCluster func() metadata.Cluster
	// LogEnds answers the controller, wherever it runs, about this broker's replicas.
	LogEnds func(keys []metadata.TopicIDPartition) (brokerEpoch int64, ends []metadata.LogEnd)
	// LogSizes measures this broker's replicas, for plans.
	LogSizes func() []LogSize
	// LastHeartbeatResponse is the last answer to this node's heartbeats and its age, or zero.
	LastHeartbeatResponse func() (HeartbeatResponse, time.Duration)
}

// Controller runs on every node, and acts while its node leads the metadata log.
type Controller struct {
	Options
	Metrics Metrics
	active  atomic.Pointer[activeController]
	// changed is raised when term, or the leadership behind it, changes.
	changed notify.Signal
	outage  atomic.Pointer[error]
}

// SetOutage tells clients why no controller can be elected, or with nil that one can. It returns
// the previous reason.
func (c *Controller) SetOutage(reason error) error {
	if previous := c.outage.Swap(&reason); previous != nil {
		return *previous
	}
	return nil
}

// New takes the controller's streams on the port, which must not be open yet.
func New(options Options) *Controller {
	c := &Controller{Options: options}
	c.Port.Handle(peer.Heartbeats, c.serveHeartbeats)
	peer.Serve(c.Port, peer.Controller, c.serveRequest)
	peer.Serve(c.Port, peer.LogEnds, c.answerLogEnds)
	peer.Serve(c.Port, peer.LogSizes, c.answerLogSizes)
	return c
}

// Client makes a client whose calls fail once lifetime ends.
func (c *Controller) Client(lifetime context.Context) *Client {
	return &Client{log: c.Log, port: c.Port, outage: &c.outage, lifetime: lifetime}
}

// Run returns when ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var number uint64
	leading := func() bool {
		number = c.Log.LeaderTerm()
		return number != 0
	}
	backoff := notify.Backoff{Limit: 50 * time.Millisecond}
	for notify.Until(ctx, c.Log.Changed, leading) == nil {
		notify.While(ctx, c.Log.Changed, func() bool { return c.Log.LeaderTerm() == number }, func(ctx context.Context) {
			c.Logger.Debug("no longer acting as the controller", zap.Error(c.lead(ctx, number)))
		})
		c.changed.Raise()
		// Raft also refuses writes without a change of term, while it transfers the leadership.
		if !backoff.Wait(ctx, nil) {
			return
		}
	}
}

func (c *Controller) lead(ctx context.Context, number uint64) error {
	if err := c.Log.Barrier(ctx); err != nil {
		return err
	}
	if image := c.Log.Image(); image.Cluster().ID == "" {
		if err := c.Log.Propose(ctx, number, image.Version(), []metadata.Record{{Cluster: new(c.InitialCluster())}}); err != nil {
			return err
		}
	}
	c.Logger.Info("this broker is the controller", zap.Uint64("term", number))
	t := activate(ctx, c.Options, number, &c.Metrics)
	c.active.Store(t)
	defer c.active.Store(nil)
	c.changed.Raise()
	return t.tasks.Wait()
}

// awaitActive waits for a node that has won an election to take office. It is nil on other nodes.
func (c *Controller) awaitActive(ctx context.Context) *activeController {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = notify.Until(ctx, c.changed.Next, func() bool { return c.active.Load() != nil || c.Log.LeaderTerm() == 0 })
	return c.active.Load()
}

func (c *Controller) serveRequest(ctx context.Context, message request) reply {
	op := operations[message.Operation]
	if op == nil {
		return reply{Refusal: kafkaerr.New(kerr.UnsupportedVersion, "the controller knows no request named %.100q", message.Operation)}
	}
	t := c.awaitActive(ctx)
	if t == nil {
		return reply{Retry: true}
	}
	return op.serve(ctx, t, message.Body)
}

// Resign passes the leadership to a live voter, if this node has it and there is one.
func (c *Controller) Resign(ctx context.Context) {
	self := c.Port.Self().Node
	for backoff := (notify.Backoff{Limit: 100 * time.Millisecond}); c.Log.LeaderTerm() != 0; {
		if t := c.awaitActive(ctx); t != nil {
			nodes, _ := t.raftNodes()
			next, expected := RaftTransferTarget(nodes, self)
			if !expected {
				return
			}
			if next != "" && c.Log.TransferLeadership(ctx, next) == nil {
				// The election may need this node's vote.
				_ = notify.Until(ctx, c.Log.Changed, func() bool { return c.Log.Leader() != "" })
				continue
			}
		}
		if !backoff.Wait(ctx, nil) {
			return
		}
	}
}
