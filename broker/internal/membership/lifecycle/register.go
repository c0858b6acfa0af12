package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// ErrRemoved is the failure of a running broker that has been decommissioned, or removed as dead.
var ErrRemoved = errors.New("the broker has been removed from the cluster")

// Registration is the part of a registration request that the rest of the broker supplies.
type Registration struct {
	Endpoints []metadata.Endpoint
	// CleanEpoch is the broker epoch in the clean shutdown file (KIP-966), or 0 after an unclean shutdown.
	CleanEpoch int64
	// FlushedAll names the replicas that flushed everything that they acknowledged.
	FlushedAll []metadata.TopicIDPartition
	// LogDirs describes the log directories. Logs and MaybeSuperseded are as in decide.Registration.
	LogDirs               []metadata.LogDir
	Logs, MaybeSuperseded []metadata.TopicIDPartition
}

// Register registers this process, which starts out fenced, and waits until the registration is applied on
// this node. From then on the Image is current enough to act on. Unless ctx has ended, an error is final.
func (m *Manager) Register(ctx context.Context, registration Registration) (*metadata.Broker, error) {
	settings, local := m.options.Settings.Node(), m.options.Local
	broker := metadata.Broker{
		ID: settings.BrokerID, Node: local.ID, Incarnation: local.Incarnation, Rack: settings.Rack, Endpoints: registration.Endpoints,
		MinLevel: version.MinLevel, MaxLevel: version.MaxLevel, Build: m.options.Build,
	}
	if stored := local.Store.Identity().Broker; stored != metadata.NoBroker {
		broker.ID = stored
	}
	// At a lower level the controller may run an older binary, which does not know the field.
	if broker.LogDirs = registration.LogDirs; local.Store.Identity().Level < version.LevelLogDirs && !broker.HasOfflineLogDir() {
		broker.LogDirs = nil
	}
	registered, err := m.registerWithRetries(ctx, decide.Registration{
		Broker: broker, CleanEpoch: registration.CleanEpoch, FlushedAll: registration.FlushedAll, MayReplace: local.CheckNotOlderCopy,
		LogsVersion: m.logsVersion(), Logs: registration.Logs, MaybeSuperseded: registration.MaybeSuperseded,
	})
	if err == nil {
		if err = checkApplied(m.options.Log.Image(), registered); err != nil {
			m.options.Fail(err)
		}
	}
	if err == nil {
		err = local.RecordRegistration(registered)
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(m.options.Lifetime), err)
	}
	m.registration.Store(registered)
	if broker.ID == metadata.NoBroker {
		m.warnIfMeantAsReplacement(registered)
	}
	return registered, nil
}

// warnIfMeantAsReplacement warns if a broker that was assigned a new ID advertises the address of another.
// It was probably meant to replace that one, which need not have been fenced yet.
func (m *Manager) warnIfMeantAsReplacement(self *metadata.Broker) {
	shared := func(at metadata.Endpoint) bool { return slices.Contains(self.Endpoints, at) }
	for other := range m.options.Log.Image().Brokers() {
		if other.ID != self.ID && slices.ContainsFunc(other.Endpoints, shared) {
			m.options.Logger.Warn("this broker has taken a new ID at the advertised address of another broker",
				zap.Int32("broker", self.ID), zap.Int32("other", other.ID),
				zap.String("remedy", fmt.Sprintf("if it is meant to replace broker %d, stop it, start it on empty data directories with --id %[1]d, "+
					"and run `ikada broker remove %d`; if broker %[1]d is still running, correct advertised.listeners", other.ID, self.ID)))
		}
	}
}

// registerWithRetries retries for two session timeouts while another node has the broker ID. That node may
// be this machine before its disk was wiped, whose session has not expired yet. A session runs out only
// while a controller is at work, so the wait begins again after an attempt that had to wait for one.
func (m *Manager) registerWithRetries(ctx context.Context, registration decide.Registration) (*metadata.Broker, error) {
	broker, err := m.options.Controller.Register(ctx, registration)
	if errors.Is(err, kerr.DuplicateBrokerRegistration) {
		m.options.Logger.Warn("another node holds this broker ID; waiting to see whether it is still running", zap.Int32("broker", registration.Broker.ID))
	}
	deadline := time.Now().Add(2 * m.sessionTimeout())
	backoff := notify.Backoff{Limit: 250 * time.Millisecond}
	for errors.Is(err, kerr.DuplicateBrokerRegistration) && time.Now().Before(deadline) && backoff.Wait(ctx, nil) {
		began := time.Now()
		if broker, err = m.options.Controller.Register(ctx, registration); time.Since(began) > m.sessionTimeout()/3 {
			deadline = time.Now().Add(2 * m.sessionTimeout())
		}
	}
	return broker, err
}

// checkApplied fails unless the local Image has this process's registration. A request to the controller
// returns once the local Image has reached the version of its result. If the registration is missing even
// so, and nothing has removed or replaced it since, this node has applied other entries than the controller.
func checkApplied(image *metadata.Image, registered *metadata.Broker) error {
	switch here := image.Broker(registered.ID); {
	case here != nil && here.Incarnation == registered.Incarnation:
		return nil
	case here == nil && image.RemovedBroker(registered.Node) != nil:
		return ErrRemoved
	case here != nil && here.Epoch > registered.Epoch && (here.Node == registered.Node || image.RemovedBroker(registered.Node) != nil):
		return takenOver(registered.ID)
	}
	return fmt.Errorf("%w: the controller has registered this broker, and the metadata here does not say so", raftfsm.ErrDiverged)
}

func takenOver(id int32) error { return fmt.Errorf("another process has taken over broker ID %d", id) }

// Registered returns what Register returned, or nil if it has not succeeded.
func (m *Manager) Registered() *metadata.Broker { return m.registration.Load() }

// CheckRegistration stops the node, and returns the reason, if its registration has been removed or replaced.
func (m *Manager) CheckRegistration() error {
	_, err := m.currentRegistration()
	if err != nil {
		m.options.Fail(err)
	}
	return err
}

// currentRegistration returns this process's registration as the Image has it, or nil before Register.
// It fails if the registration has been removed or replaced.
func (m *Manager) currentRegistration() (*metadata.Broker, error) {
	registered := m.registration.Load()
	if registered == nil {
		return nil, nil
	}
	image := m.options.Log.Image()
	broker := image.Broker(registered.ID)
	if broker == nil && image.RemovedBroker(m.options.Local.ID) != nil {
		return nil, ErrRemoved
	}
	if broker == nil || broker.Epoch != registered.Epoch {
		return nil, takenOver(registered.ID)
	}
	return broker, nil
}

// logsVersion returns decide.Registration.LogsVersion.
func (m *Manager) logsVersion() uint64 {
	if m.OlderLogsUnflushed() {
		return 0
	}
	return max(1, m.options.Local.Store.NodeState().LogsVersion)
}

// OlderLogsUnflushed reports whether a power cut may still take away a log from before version.LevelLastKnownELR.
func (m *Manager) OlderLogsUnflushed() bool {
	store := m.options.Local.Store
	return store.Identity().Level < version.LevelLastKnownELR || store.NodeState().OlderLogsUnflushed
}

// RecordOlderLogsFlushed must be called once the stored level has been raised, and every log has been flushed since.
func (m *Manager) RecordOlderLogsFlushed() error {
	return m.options.Local.Store.UpdateNodeState(func(state *raftfsm.NodeState) { state.OlderLogsUnflushed = false })
}

// RecordLogsCreated must be called for each change of the metadata, once the broker has created the logs
// that the change assigns to it. The next registration reports how far that has got, so that the
// controller can tell a log that was lost from one that was never created.
func (m *Manager) RecordLogsCreated(image *metadata.Image, delta metadata.Delta) error {
	store := m.options.Local.Store
	recorded := store.NodeState().LogsVersion
	isNew := func(p *metadata.Partition) bool { return p != nil && p.CreatedVersion > recorded }
	found := delta.All && slices.ContainsFunc(slices.Collect(image.Partitions()), isNew)
	for key := range delta.Partitions {
		found = found || isNew(image.Partition(key))
	}
	if !found {
		return nil
	}
	return store.UpdateNodeState(func(state *raftfsm.NodeState) { state.LogsVersion = image.Version() })
}
