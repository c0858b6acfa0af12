package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// Registration is what a broker process tells the controller of itself.
type Registration struct {
	Endpoints []metadata.Endpoint
	// CleanEpoch is the broker epoch in the clean-stop marker, or 0.
	CleanEpoch int64
	// FlushedAll names the replicas that flushed everything they acknowledged.
	FlushedAll []metadata.TopicIDPartition
}

// Register returns once this process's registration, still fenced, is applied here. From then
// on the Image is current enough to act on. Unless ctx has ended, an error is final.
func (n *Node) Register(ctx context.Context, registration Registration) (*metadata.Broker, error) {
	settings := n.options.Settings.Node()
	broker := metadata.Broker{
		ID: settings.BrokerID, Node: n.id, Incarnation: n.incarnation, Rack: settings.Rack, Endpoints: registration.Endpoints,
		MinLevel: version.MinLevel, MaxLevel: version.MaxLevel, Build: n.options.Build,
	}
	if stored := n.store.Identity().Broker; stored != metadata.NoBroker {
		broker.ID = stored
	}
	registered, err := n.registerPatiently(ctx, controller.Registration{
		Broker: broker, CleanEpoch: registration.CleanEpoch, FlushedAll: registration.FlushedAll, MayReplace: n.checkNotOlderCopy,
		LogsVersion: n.store.NodeState().LogsVersion,
	})
	if err == nil && !n.hasApplied(registered) {
		err = fmt.Errorf("%w: the controller has registered this broker, and the metadata here does not say so", raftfsm.ErrDiverged)
		n.fail(err)
	}
	if err == nil {
		err = n.recordRegistration(registered.Epoch)
	}
	if err == nil {
		err = n.store.UpdateIdentity(func(identity *raftfsm.Identity) { identity.Broker = registered.ID })
	}
	if err == nil {
		err = n.enrol()
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(n.ctx), err)
	}
	n.registration.Store(registered)
	return registered, nil
}

// hasApplied is false if the version at which a registration was committed is of another history here.
func (n *Node) hasApplied(registered *metadata.Broker) bool {
	here := n.Image().Broker(registered.ID)
	return here != nil && here.Incarnation == n.incarnation
}

// RecordLogsCreated follows each change of the metadata, once the broker has made the logs that it asks for.
func (n *Node) RecordLogsCreated(image *metadata.Image, change metadata.Delta) error {
	noted := n.store.NodeState().LogsVersion
	isNew := func(p *metadata.Partition) bool { return p != nil && p.CreatedVersion > noted }
	found := change.All && slices.ContainsFunc(slices.Collect(image.Partitions()), isNew)
	for key := range change.Partitions {
		found = found || isNew(image.Partition(key))
	}
	if !found {
		return nil
	}
	return n.store.UpdateNodeState(func(state *raftfsm.NodeState) { state.LogsVersion = image.Version() })
}

// registerPatiently outwaits the session of the ID's holder, which may be this machine before it was wiped.
func (n *Node) registerPatiently(ctx context.Context, registration controller.Registration) (*metadata.Broker, error) {
	broker, err := n.client.Register(ctx, registration)
	if errors.Is(err, kerr.DuplicateBrokerRegistration) {
		n.logger.Warn("another node holds this broker ID; waiting to see whether it is still running", zap.Int32("broker", registration.Broker.ID))
	}
	deadline := time.Now().Add(2 * n.session())
	backoff := notify.Backoff{Limit: 250 * time.Millisecond}
	for errors.Is(err, kerr.DuplicateBrokerRegistration) && time.Now().Before(deadline) && backoff.Wait(ctx, nil) {
		broker, err = n.client.Register(ctx, registration)
	}
	return broker, err
}

func (n *Node) session() time.Duration { return config.BrokerSessionTimeout.Get(n.options.Settings) }

// ErrRemoved is the failure of a running broker that has been decommissioned, or removed as dead.
var ErrRemoved = errors.New("the broker has been removed from the cluster")

// standing is this process's registration as the Image has it now, or nil.
func (n *Node) standing() (*metadata.Broker, error) {
	registered := n.registration.Load()
	if registered == nil {
		return nil, nil
	}
	image := n.Image()
	broker := image.Broker(registered.ID)
	if broker == nil && image.RemovedBroker(n.id) != nil {
		return nil, ErrRemoved
	}
	if broker == nil || broker.Epoch != registered.Epoch {
		return nil, fmt.Errorf("another process has taken over broker ID %d", registered.ID)
	}
	return broker, nil
}

// Unfence follows Register. It returns once the broker is live and the founders have registered.
// From then on the broker asks to be unfenced whenever it finds itself fenced.
func (n *Node) Unfence(ctx context.Context) error {
	n.setWantsLive(true)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	if err := notify.Until(ctx, n.log.Changed, func() bool { return n.notServing() == "" }); err != nil {
		return cmp.Or(context.Cause(n.ctx), err)
	}
	return nil
}

func (n *Node) setWantsLive(wanted bool) {
	n.wantsLive.Store(wanted)
	n.wishes.Raise()
}

func (n *Node) notServing() string {
	broker, _ := n.standing()
	switch founders := n.Image().Cluster().InitialBrokers; {
	case n.port.Self().Cluster == "":
		return "the broker has not founded or joined a cluster yet"
	case broker == nil:
		return "the broker has not registered with a controller yet"
	case broker.State != metadata.Live:
		return "the broker is " + broker.State.String()
	case founders > 0:
		return fmt.Sprintf("the new cluster waits for its first %d brokers", founders)
	}
	return ""
}

// Unready is "" once the broker is live and current in Raft and the voter set is complete, and
// otherwise the reason.
func (n *Node) Unready() string {
	if reason := n.notServing(); reason != "" {
		return reason
	}
	last, own := n.contact.Load(), n.log.Progress()
	switch {
	case last == nil || time.Since(last.at) > n.session():
		return "the broker is not in touch with a controller"
	case !last.live || own.Version < last.status.Progress.Version || own.ConfigurationIndex < last.status.Progress.ConfigurationIndex:
		return "the broker is catching up with the metadata log"
	}
	return last.status.VotersIncomplete
}

// ControlledShutdown records the broker as stopping, waits for its partitions to move, and passes on the
// Raft leadership. It gives up when ctx ends, or as soon as a quorum is out of reach.
func (n *Node) ControlledShutdown(ctx context.Context) {
	if n.ctx.Err() != nil { // a removed broker has nothing to hand over
		return
	}
	n.setWantsLive(false)
	ctx, cancel := context.WithCancelCause(ctx)
	defer context.AfterFunc(n.ctx, func() { cancel(errClosed) })()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		for n.quorumInReach(ctx) && notify.Sleep(ctx, 100*time.Millisecond, nil) {
		}
		cancel(errors.New("a quorum of the voters is out of reach"))
	})
	if broker := n.registration.Load(); broker != nil {
		err := n.recordStop()
		if err == nil {
			err = n.client.ControlledShutdown(ctx, broker.ID, broker.Epoch)
		}
		if err != nil {
			n.logger.Info("stopping without a handover", zap.NamedError("reason", cmp.Or(context.Cause(ctx), err)))
		}
	}
	n.controller.Resign(ctx)
}
