package store

import (
	"fmt"
	"sync/atomic"
)

// Halt is the first failure of a Store on which Raft runs. After a failed fsync nothing is known about a
// file's contents, and a corrupt entry cannot be skipped, so the node must stop.
//
// hashicorp/raft has no way to be told that. It panics if it cannot store its term or read a committed
// entry, which would end a program that embeds the broker, and after any other failure it tries again.
// So the RaftStores of a halted Store pretend to do those two things, and refuse every other write.
// Raft's state is false from then on: whoever runs it must let it send nothing while Cause is not nil.
type Halt struct {
	// Dir is the directory of the Store.
	Dir string
	// OnHalt is called once, with the Cause. It must not block.
	OnHalt func(error)
	cause  atomic.Pointer[error]
}

// Cause returns why the Store has halted, or nil.
func (h *Halt) Cause() error {
	if cause := h.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Fail halts the Store, unless it has halted already.
func (h *Halt) Fail(err error) {
	if h.cause.CompareAndSwap(nil, &err) {
		h.OnHalt(err)
	}
}

// check halts the Store unless err is nil, and returns err.
func (h *Halt) check(err error) error {
	if err != nil {
		h.Fail(fmt.Errorf("cannot use the metadata store in %s: %w", h.Dir, err))
	}
	return err
}

// write makes a change unless the Store has halted, and halts it if that fails.
func (h *Halt) write(change func() error) error {
	if cause := h.Cause(); cause != nil {
		return cause
	}
	return h.check(change())
}
