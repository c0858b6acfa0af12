// Package lifecycle is the broker's side of its registration with the controller, like Kafka's
// BrokerLifecycleManager (KIP-500, KIP-631).
//
// A broker calls [Manager.Register], recovers its logs, calls [Manager.Unfence], serves clients, and at
// the end calls [Manager.ControlledShutdown]. Meanwhile [Manager.SendHeartbeats] keeps its session with
// the controller alive. Unlike in Kafka, heartbeats start before the registration, because the first
// one also asks the controller to add the node to Raft.
package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/membership/identity"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// MetadataLog is this node's copy of the metadata log. It is a *raftfsm.Log.
type MetadataLog interface {
	Image() *metadata.Image
	Progress() raftfsm.Progress
	Leader() metadata.NodeID
	Changed() <-chan struct{}
}

// Controller makes requests to the controller, wherever that runs.
type Controller interface {
	Register(ctx context.Context, registration decide.Registration) (*metadata.Broker, error)
	ControlledShutdown(ctx context.Context, broker int32, brokerEpoch int64) error
	UnrecordedShutdown(ctx context.Context, broker int32, brokerEpoch int64) error
}

// Quorum checks on the Raft voters. It is a quorum.Monitor.
type Quorum interface {
	Reachable(ctx context.Context) bool
	CampaignIfDown(ctx context.Context, leader metadata.NodeID)
	CampaignIfUnreachable(ctx context.Context, leader metadata.NodeID) (again bool)
}

// Options is what a Manager works with. Every field is required.
type Options struct {
	// Lifetime ends when the node stops or fails, with the reason as its cause.
	Lifetime context.Context
	Settings *config.Settings
	// Build names the binary in the broker's registration.
	Build      string
	Local      *identity.Local
	Port       *peer.Port
	Log        MetadataLog
	Controller Controller
	Quorum     Quorum
	// Resign passes the Raft leadership to another voter, if this node has it.
	Resign func(context.Context)
	// OnNoController is called whenever heartbeats have no controller to go to. It must not block.
	OnNoController func()
	Logger         *zap.Logger
	// Fail stops the node.
	Fail func(error)
}

// Manager holds one broker process's registration and its session with the controller.
type Manager struct {
	options Options
	// registration is nil until this process has registered.
	registration  atomic.Pointer[metadata.Broker]
	wantsUnfenced atomic.Bool
	// leaderHint is the last node that claimed to be the controller. It is used while Raft knows no leader.
	leaderHint atomic.Pointer[metadata.NodeID]
	// heartbeatNow is raised when wantsUnfenced or leaderHint changes.
	heartbeatNow notify.Signal
	// lastAnswer is nil until a heartbeat has been answered.
	lastAnswer   atomic.Pointer[heartbeatAnswer]
	metadataAge  metadataAge
	recording    sync.WaitGroup
	metadataRoom atomic.Int64
}

// NewManager returns a Manager that does nothing until it is called.
func NewManager(options Options) *Manager { return &Manager{options: options} }

func (m *Manager) sessionTimeout() time.Duration {
	return config.BrokerSessionTimeout.Get(m.options.Settings)
}

// whileRunning returns a context that also ends, with the same cause, when the node stops or fails.
func (m *Manager) whileRunning(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(m.options.Lifetime, func() { cancel(context.Cause(m.options.Lifetime)) })
	return ctx, func(cause error) {
		stop()
		cancel(cause)
	}
}

// Unfence asks the controller to unfence the registered broker, now and whenever it is fenced again. It
// returns once the broker is unfenced, and in a new cluster once the initial brokers have registered.
func (m *Manager) Unfence(ctx context.Context) error {
	m.setWantsUnfenced(true)
	ctx, cancel := m.whileRunning(ctx)
	defer cancel(nil)
	if err := notify.Until(ctx, m.options.Log.Changed, func() bool { return m.notServing() == "" }); err != nil {
		return cmp.Or(context.Cause(m.options.Lifetime), err)
	}
	return nil
}

func (m *Manager) setWantsUnfenced(wanted bool) {
	m.wantsUnfenced.Store(wanted)
	m.heartbeatNow.Raise()
}

// notServing returns why the broker may not serve clients, or "".
func (m *Manager) notServing() string {
	broker, _ := m.currentRegistration()
	switch awaited := m.options.Log.Image().Cluster().InitialBrokers; {
	case m.options.Port.Self().Cluster == "":
		return "the broker has not founded or joined a cluster yet"
	case broker == nil:
		return "the broker has not registered with a controller yet"
	case broker.State != metadata.Live:
		return "the broker is " + broker.State.String()
	case awaited > 0:
		return fmt.Sprintf("the new cluster waits for its first %d brokers", awaited)
	}
	return ""
}

// Unready returns "" if the broker is unfenced and up to date with the metadata log, and the voter set is
// complete. Otherwise it returns the reason.
func (m *Manager) Unready() string {
	if reason := m.notServing(); reason != "" {
		return reason
	}
	last, own := m.lastAnswer.Load(), m.options.Log.Progress()
	switch {
	case last == nil || time.Since(last.at) > m.sessionTimeout():
		return "the broker is not in touch with a controller"
	case !last.serving || own.Version < last.response.Progress.Version || own.ConfigurationIndex < last.response.Progress.ConfigurationIndex:
		return "the broker is catching up with the metadata log"
	}
	return last.response.VotersIncomplete
}

// ControlledShutdown asks the controller to move this broker's partition leaderships away, waits for that,
// and then passes on the Raft leadership. It gives up when ctx ends, or as soon as no quorum is reachable.
func (m *Manager) ControlledShutdown(ctx context.Context) {
	if m.options.Lifetime.Err() != nil { // A broker that has been removed has nothing to move.
		return
	}
	m.setWantsUnfenced(false)
	ctx, cancel := m.whileRunning(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		for m.options.Quorum.Reachable(ctx) && notify.Sleep(ctx, 100*time.Millisecond, nil) {
		}
		cancel(errors.New("a quorum of the voters is out of reach"))
	})
	if broker := m.registration.Load(); broker != nil {
		if err := m.requestShutdown(ctx, broker); err != nil {
			m.options.Logger.Info("stopping without a controlled shutdown", zap.NamedError("reason", cmp.Or(context.Cause(ctx), err)))
		}
	}
	m.options.Resign(ctx)
}

// recordTimeout is how long a controlled shutdown waits for the broker's own disk.
const recordTimeout = 500 * time.Millisecond

// requestShutdown records the request on this node's disk and sends it. If the disk does not take the
// record in time, it sends a request that needs none.
func (m *Manager) requestShutdown(ctx context.Context, broker *metadata.Broker) error {
	recorded := make(chan error, 1)
	m.recording.Go(func() { recorded <- m.options.Local.RecordShutdownRequest() })
	var late <-chan time.Time
	if m.options.Log.Image().Cluster().Level >= version.LevelLogDirs {
		late = time.After(recordTimeout)
	}
	select {
	case err := <-recorded:
		if err != nil {
			return err
		}
		return m.options.Controller.ControlledShutdown(ctx, broker.ID, broker.Epoch)
	case <-late:
		return m.options.Controller.UnrecordedShutdown(ctx, broker.ID, broker.Epoch)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Wait returns once no write that ControlledShutdown has begun is in flight.
func (m *Manager) Wait() { m.recording.Wait() }
