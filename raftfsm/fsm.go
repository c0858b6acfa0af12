package raftfsm

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// Progress is how far a node has applied the log. Raft's own indexes do not serve: they count
// entries that are merely queued, or that never reach the state machine.
type Progress struct {
	// Version is that of the Image: the index of the last accepted proposal.
	Version uint64 `cbor:"1,keyasint"`
	// ConfigurationIndex is the index of the last change of members.
	ConfigurationIndex uint64 `cbor:"2,keyasint"`
}

// state is everything that the log determines. It never changes.
type state struct {
	image              *metadata.Image
	configurationIndex uint64
}

func (s *state) progress() Progress { return Progress{s.image.Version(), s.configurationIndex} }

// fsm applies committed entries. It has no side effects, since Raft replays old entries as if
// they were new. Raft calls its methods from one goroutine.
type fsm struct {
	state   atomic.Pointer[state]
	changed *notify.Signal
	fail    func(error)
	// halted is why nothing more is applied: skipping an entry would make this node diverge.
	halted error

	mu            sync.Mutex // makes a new state and its Change appear together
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
	current := f.state.Load()
	records, err := readEntry(log, current.image.Version())
	if errors.Is(err, ErrStale) {
		return ErrStale
	} else if err != nil {
		return f.halt(unreadable(log.Index, err))
	}
	image, change := current.image.Apply(log.Index, records)
	f.publish(&state{image, current.configurationIndex}, change)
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

func (f *fsm) publish(next *state, change metadata.Delta) {
	f.mu.Lock()
	f.state.Store(next)
	for subscription := range f.subscriptions {
		subscription.add(change)
	}
	f.mu.Unlock()
	f.changed.Raise()
}
