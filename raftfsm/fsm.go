package raftfsm

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// Progress is how far a node has applied the log. The library's own applied index cannot be used for
// this, because it counts entries that are only queued, or that never reach the state machine.
type Progress struct {
	// Version is the Image's version, which is the index of the last proposal that took effect.
	Version uint64 `cbor:"1,keyasint"`
	// ConfigurationIndex is the index of the last change to the Raft configuration.
	ConfigurationIndex uint64 `cbor:"2,keyasint"`
}

// state is the result of applying the log up to some entry. It is immutable.
type state struct {
	image              *metadata.Image
	configurationIndex uint64
}

func (s *state) progress() Progress { return Progress{s.image.Version(), s.configurationIndex} }

// fsm is the Raft state machine, which applies committed entries. It has no side effects, since after a
// restart Raft replays old entries as if they were new. Raft calls its methods from one goroutine.
type fsm struct {
	state atomic.Pointer[state]
	// ahead is nil unless ApplyAhead has made an Image that is newer than that of state. It changes under mu.
	ahead   atomic.Pointer[metadata.Image]
	changed *notify.Signal
	fail    func(error)
	// halted is the error that stopped the state machine for good. To skip an entry would be to diverge.
	halted error
	// sinceSnapshot counts the bytes of the entries that have been applied since the last snapshot.
	sinceSnapshot atomic.Int64

	mu            sync.Mutex // makes a new state and its Delta visible to subscriptions together
	subscriptions map[*Subscription]struct{}
}

func newFSM(changed *notify.Signal, fail func(error)) *fsm {
	f := &fsm{changed: changed, fail: fail, subscriptions: map[*Subscription]struct{}{}}
	f.state.Store(&state{image: metadata.NewImage()})
	return f
}

// Apply returns nil, or the error that kept the entry from taking effect.
func (f *fsm) Apply(log *raft.Log) any {
	if f.halted != nil {
		return f.halted
	}
	f.sinceSnapshot.Add(int64(len(log.Data)))
	current := f.state.Load()
	records, err := readEntry(log, current.image.Version())
	if errors.Is(err, ErrStale) {
		return ErrStale
	} else if err != nil {
		return f.halt(store.EntryError(log.Index, err))
	}
	image, delta := current.image.Apply(log.Index, records)
	f.publish(&state{image, current.configurationIndex}, delta)
	return nil
}

// StoreConfiguration implements raft.ConfigurationStore.
func (f *fsm) StoreConfiguration(index uint64, _ raft.Configuration) {
	f.state.Store(&state{f.state.Load().image, index})
	f.changed.Raise()
}

func (f *fsm) halt(err error) error {
	f.halted = err
	f.fail(err)
	return err
}

func (f *fsm) publish(next *state, delta metadata.Delta) {
	f.mu.Lock()
	f.state.Store(next)
	ahead := f.ahead.Load()
	if ahead == nil || next.image.Version() > ahead.Version() {
		f.notifySubscriptions(delta)
	}
	if ahead != nil && next.image.Version() >= ahead.Version() {
		f.ahead.Store(nil)
	}
	f.mu.Unlock()
	f.changed.Raise()
}

// notifySubscriptions is called with f.mu held.
func (f *fsm) notifySubscriptions(delta metadata.Delta) {
	for subscription := range f.subscriptions {
		subscription.add(delta)
	}
}
