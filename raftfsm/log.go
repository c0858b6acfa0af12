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
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// heartbeatTimeout is how long a follower waits for its leader, and a leader for a quorum. An election
// starts after one to three of these. It can afford to be long enough for a busy machine, because a
// leader that is known to be down is replaced at once (see Campaign).
const heartbeatTimeout = 750 * time.Millisecond

var (
	// ErrStale means that a proposal was not applied, because the term or the Image had changed.
	ErrStale = errors.New("the proposal was based on outdated metadata")

	errClosed        = errors.New("the metadata log is closed")
	errUnknownRecord = errors.New("it holds a record of no known type")
)

// Options is what a Log runs on. Every field but SnapshotEntries is required.
type Options struct {
	Store   *Store
	Network Network
	Logger  *zap.Logger
	// OnFailure is called when the log cannot be read or written, or has diverged. It must not block.
	OnFailure func(error)
	// SnapshotEntries, unless it is 0, is how many entries call for a snapshot, which is then taken within
	// two seconds. It lets a short test reach snapshots.
	SnapshotEntries uint64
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
	halt    store.Halt
	// snapshots is for PendingBytes. It is opened once, because opening writes and removes a test file, and
	// so fails if another goroutine does the same.
	snapshots store.Snapshots
	announced announcedLeader
	// lastVoteRequest and splitVoteRetries are for winsSplitVote.
	lastVoteRequest  atomic.Pointer[raft.RequestVoteRequest]
	splitVoteRetries rate.Sometimes

	ctx    context.Context
	cancel context.CancelFunc
	// closing is held by Close while it cancels ctx, so that spawn adds nothing to futures afterwards.
	closing sync.RWMutex
	futures sync.WaitGroup
}

// Start starts Raft. A node without a log stays idle until it calls Bootstrap or a leader adds it.
func Start(options Options) (*Log, error) {
	l := &Log{self: options.Store.Identity().Node, store: options.Store, started: make(chan struct{}), fail: options.OnFailure}
	if err := l.loadApplied(); err != nil {
		return nil, err
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.splitVoteRetries.Interval = splitVoteInterval
	l.halt = store.Halt{Dir: l.store.options.Dir, OnHalt: l.fail}
	l.fsm = newFSM(&l.changed, l.halt.Fail)
	config := raftConfig(l.self)
	config.Logger = raftLogger(l.ctx, options.Logger)
	if entries := options.SnapshotEntries; entries > 0 {
		config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = time.Second, entries, entries/2
	}
	streams := streamLayer{options.Network, l.self, &l.halt}
	l.transport = &transport{log: l, requests: make(chan raft.RPC), NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams, Logger: config.Logger, Timeout: rpcTimeout, MaxPool: pooledConnections,
		MaxRPCsInFlight: 1, // Pipelining would bypass transport.AppendEntries.
	})}
	if err := l.startRaft(config); err != nil {
		l.cancel()
		return nil, errors.Join(fmt.Errorf("cannot load the metadata in %s: %w", l.store.options.Dir, err), l.transport.Close())
	}
	close(l.started)
	l.spawn(l.transport.forwardRequests)
	l.spawn(l.saveApplied)
	l.spawn(l.compactLargeLog)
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

// raftProtocol is pinned because the library's default is its newest version, which an upgrade could change.
const raftProtocol = 3

func raftConfig(self metadata.NodeID) *raft.Config {
	config := raft.DefaultConfig()
	config.ProtocolVersion = raftProtocol
	config.LocalID = raft.ServerID(self)
	config.LeaderLeaseTimeout = heartbeatTimeout
	config.HeartbeatTimeout = heartbeatTimeout + time.Millisecond // skipFirstTimeout lowers it a little.
	config.ElectionTimeout = config.HeartbeatTimeout
	// Each write is followed by a barrier that tells the followers of its commit. So this timer is only a
	// fallback, and can be long enough not to keep an idle cluster busy.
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

func (l *Log) startRaft(config *raft.Config) error {
	stores, err := l.store.db.ForRaft(config.Logger, &l.halt)
	if err != nil {
		return err
	}
	if l.snapshots, err = l.store.db.Snapshots(); err != nil {
		return err
	}
	if l.store.Identity().InitialBrokers > 0 {
		// A node that crashed in Bootstrap may have stored a term but no first entry, which Raft
		// would take for an existing cluster. The empty stable store hides that term.
		err := raft.BootstrapCluster(config, stores.Logs, raft.NewInmemStore(), stores.Snapshots, l.transport, singleVoter(l.self))
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
	}
	if l.raft, err = raft.NewRaft(config, l.fsm, stores.Logs, stores.Stable, stores.Snapshots, l.transport); err != nil {
		return cmp.Or(l.halt.Cause(), err) // Raft's own error does not say why a snapshot could not be loaded.
	}
	if cause := l.halt.Cause(); cause != nil {
		l.cancel()
		close(l.started)
		return errors.Join(cause, l.raft.Shutdown().Error())
	}
	return nil
}

// singleVoter returns the configuration of a cluster of one.
func singleVoter(node metadata.NodeID) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(node), Address: raft.ServerAddress(node)}}}
}

// Bootstrap makes this node the only voter of a new cluster. Identity.InitialBrokers must be stored
// first, so that the next Start finishes the job if a crash interrupts it.
func (l *Log) Bootstrap(ctx context.Context) error {
	if err := l.await(ctx, func() error { return l.raft.BootstrapCluster(singleVoter(l.self)).Error() }); err != nil {
		return err
	}
	l.skipFirstTimeout()
	return nil
}

// Image returns the metadata as applied so far. After a restart it is stale until a leader has told
// this node what is committed.
func (l *Log) Image() *metadata.Image { return l.fsm.image() }

// Progress returns how far this node has applied its own log. After ApplyAhead, the Image may be newer.
func (l *Log) Progress() Progress { return l.fsm.state.Load().progress() }

// Changed returns a channel that is closed when the Image, the members or the leader may next have changed.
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

// spawn runs work on a goroutine that Close waits for. It does nothing once the Log is closing.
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
	// Raft never completes some futures once it has shut down, so they are waited for first.
	l.futures.Wait()
	return errors.Join(err, l.raft.Shutdown().Error())
}
