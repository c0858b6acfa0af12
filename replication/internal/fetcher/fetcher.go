// Package fetcher is the follower's side of the replication protocol that package stream defines.
//
// A Manager spreads the partitions that a broker follows over fetchers, num.replica.fetchers of them
// for each leader. A fetcher keeps one connection, and redials it when it breaks. On it, one
// goroutine sends a fetch, gives each part of the response to its Replica, and names those partitions
// again in the next fetch. A second goroutine writes while that fetch waits at the leader: it
// acknowledges what has been flushed since, and interrupts the fetch whenever another partition needs
// to be named.
//
// All of a fetcher's partitions wait for its one fetching goroutine, so a Replica does slow work
// elsewhere, and calls Partition.Flushed or Partition.Refetch when that is done.
//
// Locks are taken in this order: conn.writeMu, a Replica's own lock, Manager.mu, fetcher.mu.
package fetcher

import (
	"context"
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/ready"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/replication/internal/throttle"
	"github.com/ikada-io/ikada/storage"
)

// maxRedialDelay is the longest pause before a fetcher dials again.
const maxRedialDelay = 500 * time.Millisecond

// Replica is this broker's copy of a partition, in one epoch that another broker leads.
type Replica interface {
	// NextFetch returns the partition's part of the next fetch. If that has the flag Forget, the
	// fetcher asks again after a pause. Unless send, the partition is left out until Refetch is called.
	NextFetch(version stream.Version) (request stream.FetchPartition, send bool)
	// NextAcknowledgement is called after Partition.Flushed. It reports whether the leader has yet to
	// hear of the result.
	NextAcknowledgement() (acknowledgement stream.Acknowledgement, send bool)
	// HandleResponse applies the leader's answer. It must not keep either argument.
	HandleResponse(response *stream.PartitionResponse, payload []byte, version stream.Version) Outcome
	Log() *storage.Log
	// FetchRate is the partition's throttle, or config.Unthrottled. It must take no lock.
	FetchRate() int64
}

// Outcome says when a partition should be fetched again after a response.
type Outcome int

const (
	// FetchNext names the partition in the next fetch.
	FetchNext Outcome = iota
	// RetryLater names it after a pause, because the response could not be applied.
	RetryLater
	// AwaitRefetch leaves it out until Refetch is called.
	AwaitRefetch
)

// Options configure a Manager. Every field is required.
type Options struct {
	Self metadata.ISRMember
	// Dial opens a replication stream to a broker.
	Dial     func(ctx context.Context, broker int32) (net.Conn, stream.Version, error)
	Settings *config.Settings
	// Routines is given every goroutine that the Manager starts. They end with its context.
	Routines *sync.WaitGroup
	Logger   *zap.Logger
}

// Manager holds a broker's fetchers. None of its methods, or those of Partition, blocks.
type Manager struct {
	ctx     context.Context
	options Options
	buckets throttle.Buckets
	// Leaders says when each leader last sent anything.
	Leaders *stream.Contacts
	// connections numbers the connections, so that a leader can tell which of two is the newer.
	connections atomic.Int64
	// perLogDir is the number of fetchers for each leader and log directory.
	perLogDir atomic.Uint32

	mu       sync.Mutex
	fetchers map[fetcherID]*fetcher
}

// fetcherID names one of the num.replica.fetchers fetchers for a leader.
type fetcherID struct{ leader, index int32 }

// fetcher copies some partitions from one leader. It exists for as long as it has any.
type fetcher struct {
	manager *Manager
	id      fetcherID
	stop    context.CancelFunc
	// interrupt has a token when the waiting fetch should be ended, so that the next can be sent.
	interrupt chan struct{}

	// flushed holds the partitions that may have something to acknowledge. While fetchFollows is set,
	// the fetching goroutine is applying a response, and its next fetch will take them along. Otherwise
	// acknowledge gets a token.
	flushed      ready.Queue[*Partition]
	fetchFollows atomic.Bool
	acknowledge  chan struct{}

	mu         sync.Mutex
	partitions map[metadata.TopicIDPartition]*Partition
	// changed holds the partitions that the next fetch names, including those that have been removed.
	changed map[metadata.TopicIDPartition]struct{}
}

// Partition is a Replica's place in a fetcher.
type Partition struct {
	ready.Mark
	fetcher *fetcher
	key     metadata.TopicIDPartition
	logDir  int32
	replica Replica
	// caughtUp means that the last throttled response brought the log up to the leader's high
	// watermark. Only the fetching goroutine uses it.
	caughtUp bool
}

// New returns a Manager whose fetchers run until ctx ends.
func New(ctx context.Context, options Options) *Manager {
	m := &Manager{ctx: ctx, options: options, Leaders: stream.NewContacts(), fetchers: map[fetcherID]*fetcher{}}
	m.SetFetchers(options.Settings.ReplicaFetchers())
	return m
}

// SetFetchers puts a new num.replica.fetchers in force for the partitions that are added from now on. The caller
// removes each partition that is then Misplaced, and adds it again.
func (m *Manager) SetFetchers(count int) { m.perLogDir.Store(uint32(count)) }

// Misplaced reports whether the partition belongs with another fetcher since SetFetchers.
func (p *Partition) Misplaced() bool {
	return p.fetcher.id != p.fetcher.manager.fetcherFor(p.key, p.fetcher.id.leader, p.logDir)
}

func (m *Manager) fetcherFor(key metadata.TopicIDPartition, leader, logDir int32) fetcherID {
	// The multiplier scatters a topic's partitions, of which one leader often has every third.
	hash := binary.BigEndian.Uint32(key.Topic[:]) + uint32(key.Partition)*2654435761>>16
	// A directory's indexes do not depend on the setting, so two directories share no fetcher while it changes.
	return fetcherID{leader, logDir*config.MaxReplicaFetchers + int32(hash%m.perLogDir.Load())}
}

// Add starts to fetch a partition from a leader. The Partition that was last added for key must have
// been removed. logDir numbers the replica's log directory. Each has fetchers of its own, so that an append
// to a disk that hangs holds up no other disk's partitions.
func (m *Manager) Add(key metadata.TopicIDPartition, leader, logDir int32, replica Replica) *Partition {
	id := m.fetcherFor(key, leader, logDir)
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.fetchers[id]
	if f == nil {
		ctx, stop := context.WithCancel(m.ctx)
		f = &fetcher{
			manager: m, id: id, stop: stop, interrupt: make(chan struct{}, 1), acknowledge: make(chan struct{}, 1),
			partitions: map[metadata.TopicIDPartition]*Partition{}, changed: map[metadata.TopicIDPartition]struct{}{},
		}
		m.fetchers[id] = f
		m.options.Routines.Go(func() { f.run(ctx) })
	}
	p := &Partition{fetcher: f, key: key, logDir: logDir, replica: replica}
	f.mu.Lock()
	f.partitions[key], f.changed[key] = p, struct{}{}
	f.mu.Unlock()
	notify.Poke(f.interrupt)
	return p
}

// Remove stops fetching the partition, and ends its fetcher if that has no other. It does not wait
// for a call of the Replica that is under way.
func (p *Partition) Remove() {
	f, m := p.fetcher, p.fetcher.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	f.mu.Lock()
	delete(f.partitions, p.key)
	f.changed[p.key] = struct{}{}
	idle := len(f.partitions) == 0
	f.mu.Unlock()
	if idle {
		f.stop()
		delete(m.fetchers, f.id)
	} else {
		notify.Poke(f.interrupt)
	}
}

// Refetch has the partition named in a fetch as soon as possible.
func (p *Partition) Refetch() {
	if p.markChanged() {
		notify.Poke(p.fetcher.interrupt)
	}
}

// markChanged has the next fetch name the partition. It fails if that has been removed.
func (p *Partition) markChanged() bool {
	f := p.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.partitions[p.key] != p {
		return false
	}
	f.changed[p.key] = struct{}{}
	return true
}

// run keeps a connection to the leader until ctx ends.
func (f *fetcher) run(ctx context.Context) {
	for backoff := (notify.Backoff{Limit: maxRedialDelay}); ; {
		began := time.Now()
		err := f.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > maxRedialDelay {
			backoff.Reset()
			f.manager.options.Logger.Info("lost the connection to a leader", zap.Int32("leader", f.id.leader), zap.Error(err))
		}
		backoff.Wait(ctx, f.interrupt)
	}
}
