package raftfsm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// heartbeatTimeout is how long a leader and its followers bear each other's silence. An election
// follows after one to three of these, so it can be long enough for a busy machine: a leader
// that is known to be dead is replaced at once, by Campaign.
const heartbeatTimeout = 750 * time.Millisecond

// Options is what a Log runs on.
type Options struct {
	Store   *Store
	Network Network
	Logger  *zap.Logger
	// OnFailure hears that the log cannot be read or written. It must not block.
	OnFailure func(error)
}

// Log is this node's copy of the replicated metadata log.
type Log struct {
	self      metadata.NodeID
	raft      *raft.Raft
	started   chan struct{} // closed once raft is set
	transport *transport
	fsm       *fsm
	store     *Store
	// applied is what the data directory had applied when this process started.
	applied appliedFile
	changed notify.Signal
	fail    func(error)
	// lastVoteRequest is the last request for this node's vote.
	lastVoteRequest  atomic.Pointer[raft.RequestVoteRequest]
	splitVoteRetries rate.Sometimes

	ctx    context.Context
	cancel context.CancelFunc
	// closing keeps futures from being added once Close waits for them.
	closing sync.RWMutex
	futures sync.WaitGroup
}

// Start runs Raft. A node without a log idles until it calls Found or a leader adds it.
func Start(options Options) (*Log, error) {
	l := &Log{self: options.Store.Identity().Node, store: options.Store, started: make(chan struct{}), fail: options.OnFailure}
	if err := l.loadApplied(); err != nil {
		return nil, err
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.splitVoteRetries.Interval = splitVoteInterval
	l.fsm = newFSM(&l.changed, l.fail)
	config := raftConfig(l.self)
	config.Logger = raftLogger(l.ctx, options.Logger)
	streams := streamLayer{options.Network, l.self}
	l.transport = &transport{log: l, requests: make(chan raft.RPC), NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams, Logger: config.Logger, Timeout: rpcTimeout, MaxPool: pooledConnections,
		MaxRPCsInFlight: 1, // no pipeline, which would bypass transport.AppendEntries
	})}
	if err := l.startRaft(config, options.Store); err != nil {
		l.cancel()
		return nil, errors.Join(fmt.Errorf("cannot load the metadata in %s: %w", options.Store.dir, err), l.transport.Close())
	}
	close(l.started)
	l.spawn(l.transport.forwardRequests)
	l.spawn(l.saveApplied)
	l.raft.RegisterObserver(raft.NewObserver(nil, false, func(event *raft.Observation) bool {
		if voteRequest, ok := event.Data.(raft.RequestVoteRequest); ok {
			l.lastVoteRequest.Store(&voteRequest)
		}
		l.changed.Raise()
		return false
	}))
	l.skipFirstTimeout()
	return l, nil
}

// The library's defaults are its newest versions, which an upgrade of it would change.
const raftProtocol, raftSnapshotVersion = 3, 1

func raftConfig(self metadata.NodeID) *raft.Config {
	config := raft.DefaultConfig()
	config.ProtocolVersion = raftProtocol
	config.LocalID = raft.ServerID(self)
	config.LeaderLeaseTimeout = heartbeatTimeout
	config.HeartbeatTimeout = heartbeatTimeout + time.Millisecond // room for skipFirstTimeout
	config.ElectionTimeout = config.HeartbeatTimeout
	// Each write is followed by a barrier that tells followers of its commit, so this timer,
	// which otherwise keeps an idle cluster busy, is only a fallback.
	config.CommitTimeout = 500 * time.Millisecond
	config.ShutdownOnRemove = false
	config.NoLegacyTelemetry = true
	// One entry may rewrite every partition, so the log is kept far shorter than by default.
	config.MaxAppendEntries = 32
	config.SnapshotInterval = 10 * time.Second
	config.SnapshotThreshold = 1024
	config.TrailingLogs = 512
	return config
}

func (l *Log) startRaft(config *raft.Config, store *Store) error {
	snapshots, err := store.snapshots(config.Logger)
	if err == nil {
		err = snapshots.discardSupersededEntries() // a crash may have come first
	}
	if err != nil {
		return err
	}
	fail := func(err error) { l.fail(fmt.Errorf("cannot use the metadata store in %s: %w", store.dir, err)) }
	logs, votes := logStore{store.bolt, snapshots, fail}, &voteStore{store: store.bolt, fail: fail}
	if store.Identity().Founders > 0 {
		// A founder that crashed in Found may have stored a term but no first entry, which Raft
		// takes for a cluster that exists. The blank stable store hides that term.
		err := raft.BootstrapCluster(config, logs, raft.NewInmemStore(), snapshots, l.transport, l.singleVoter())
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
	}
	if l.raft, err = raft.NewRaft(config, l.fsm, logs, votes, watchedSnapshots{snapshots, fail}, l.transport); err != nil {
		return cmp.Or(l.fsm.halted, err) // Raft does not say why a snapshot could not be loaded
	}
	return nil
}

func (l *Log) singleVoter() raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(l.self), Address: raft.ServerAddress(l.self)}}}
}

// Bootstrap makes this node the only voter of a new cluster. Identity.Founders must be stored first;
// from then on the next Start finishes what a crash interrupts.
func (l *Log) Bootstrap(ctx context.Context) error {
	if err := l.await(ctx, func() error { return l.raft.BootstrapCluster(l.singleVoter()).Error() }); err != nil {
		return err
	}
	l.skipFirstTimeout()
	return nil
}

// Image is the metadata as applied so far. After a restart it is old until a leader is heard.
func (l *Log) Image() *metadata.Image { return l.fsm.state.Load().image }

// Progress is how far this node has applied the log.
func (l *Log) Progress() Progress { return l.fsm.state.Load().progress() }

// Changed is closed when the Image, the members or the leader may next have changed.
func (l *Log) Changed() <-chan struct{} { return l.changed.Next() }

// await runs wait, which blocks on a Raft future, but returns as soon as ctx ends.
func (l *Log) await(ctx context.Context, wait func() error) error {
	result := make(chan error, 1)
	l.spawn(func() { result <- wait() })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-l.ctx.Done():
		return errClosed
	}
}

// spawn does nothing once the Log is closing.
func (l *Log) spawn(work func()) {
	l.closing.RLock()
	defer l.closing.RUnlock()
	if l.ctx.Err() == nil {
		l.futures.Go(work)
	}
}

// Close stops Raft and closes the Network.
func (l *Log) Close() error {
	l.closing.Lock()
	l.cancel()
	l.closing.Unlock()
	err := l.transport.Close()
	// Raft abandons some futures when it shuts down, so they are settled first.
	l.futures.Wait()
	return errors.Join(err, l.raft.Shutdown().Error())
}
