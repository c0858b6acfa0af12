package txn

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	// commitTimeout is how long a request waits for its change to be committed.
	commitTimeout = 5 * time.Second
	// markerWait is how long a request waits for the previous transaction's markers before it gets
	// CONCURRENT_TRANSACTIONS. They usually take a few milliseconds, less than a client's backoff.
	markerWait = time.Second
)

// transitionFunc is a transition of package state, with the request's arguments bound.
type transitionFunc func(*state.Transaction, state.Inputs) (*state.Transaction, error)

// shard holds the transactional IDs of one partition of __transaction_state. It is the
// [coordinator.Machine] that stores the transitions of package state.
type shard struct {
	coordinator *Coordinator
	runtime     *coordinator.Shard

	// replayed collects the state of each ID while the shard loads.
	replayed map[string]*state.Transaction

	// The fields below are used only inside runtime.Update, once the shard has loaded.
	entries map[string]*entry
	// ongoing is the subset of entries that can time out.
	ongoing map[string]*entry
	// These are the times of the next abortTimedOut and removeExpired.
	nextTimeoutCheck, nextExpiryCheck time.Time
}

// entry is the current state of a transactional ID. A transition replaces the whole entry.
type entry struct {
	*state.Transaction
	// endOffset is what the high watermark must reach before this state is shown or acted on.
	endOffset int64
	// completed is set for a prepared transaction, and is closed when the transaction is complete.
	completed chan struct{}
}

func (c *Coordinator) newShard(runtime *coordinator.Shard) *shard {
	return &shard{coordinator: c, runtime: runtime, replayed: map[string]*state.Transaction{}}
}

// Replay implements [coordinator.Machine].
func (s *shard) Replay(b batch.Batch) error { return replay(s.replayed, b) }

// replay applies a batch to the states of transactional IDs.
func replay(states map[string]*state.Transaction, b batch.Batch) error {
	var decodeErr error
	err := b.Walk(func(record batch.Record) bool {
		id, t, err := state.Decode(record)
		if states[id], decodeErr = t, err; t == nil {
			delete(states, id)
		}
		return decodeErr == nil
	})
	return cmp.Or(err, decodeErr)
}

// Start implements [coordinator.Machine]. It also resumes the transactions that the previous
// coordinator prepared but did not complete.
func (s *shard) Start(logEnd int64) {
	s.entries, s.ongoing = make(map[string]*entry, len(s.replayed)), map[string]*entry{}
	for id, t := range s.replayed {
		s.install(id, t, logEnd)
	}
	s.replayed = nil
	s.takeDueChecks(time.Now()) // This schedules the first checks.
}

// transition runs a transition, and returns once the resulting state is committed. A rejection
// waits too, because it also reveals the state.
func (s *shard) transition(ctx context.Context, id string, next transitionFunc) (*state.Transaction, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	newProducerID := int64(-1)
	for {
		e, rejection, err := s.step(id, next, newProducerID)
		switch {
		case err != nil:
			return e.Transaction, coordinator.ClientError(err)
		case errors.Is(rejection, state.ErrNeedsProducerID):
			// Getting an ID may take a call to the controller, so it happens outside the lock.
			if newProducerID, err = s.coordinator.options.NewProducerID(ctx); err != nil {
				return e.Transaction, coordinator.ClientError(err)
			}
		case errors.Is(rejection, kerr.ConcurrentTransactions) && s.awaitCompleted(ctx, e):
			// The previous transaction is out of the way, so try again.
		default:
			return e.Transaction, cmp.Or(s.runtime.AwaitCommitted(ctx, e.endOffset), rejection)
		}
	}
}

// awaitCompleted reports whether a prepared transaction completes within markerWait.
func (s *shard) awaitCompleted(ctx context.Context, e entry) bool {
	defer notify.BeginWait(ctx).EndWait()
	select {
	case <-e.completed:
		return true
	case <-time.After(markerWait):
	case <-s.runtime.Context().Done():
	case <-ctx.Done():
	}
	return false
}

// step runs a transition under the shard's lock and appends the new state, without waiting for it
// to be committed. It returns the ID's entry afterwards, the transition's own error, and any failure
// to store the state.
func (s *shard) step(id string, next transitionFunc, newProducerID int64) (e entry, rejection, err error) {
	err = s.runtime.Update(func(log coordinator.Appender) error {
		e = s.entry(log, id)
		now := time.Now().UnixMilli()
		var t *state.Transaction
		if t, rejection = next(e.Transaction, state.Inputs{Now: now, NewProducerID: newProducerID}); t == e.Transaction {
			return nil
		}
		if e.Transaction == nil && len(s.entries) >= int(config.MaxTransactionalIDs.Get(s.coordinator.options.Settings)) {
			rejection = kafkaerr.New(kerr.PolicyViolation,
				"the partition for this transactional ID has %d others (cluster.max.transactional.ids.per.partition)", len(s.entries))
			return nil
		}
		end, err := log.Append(batch.Build([]batch.Record{state.Encode(id, t, now)}))
		if err != nil {
			rejection = nil
			return err
		}
		s.install(id, t, end)
		e = s.entry(log, id)
		return nil
	})
	return e, rejection, err
}

// entry returns a copy of an ID's entry. For an unknown ID, its Transaction is nil.
func (s *shard) entry(log coordinator.Appender, id string) entry {
	if e := s.entries[id]; e != nil {
		return *e
	}
	_, end := log.Bounds() // The ID may have a tombstone that is not committed yet.
	return entry{endOffset: end}
}

// install makes t the state of an ID, or removes the ID if t is nil. For a prepared transaction it
// starts the goroutine that writes the markers.
func (s *shard) install(id string, t *state.Transaction, endOffset int64) {
	delete(s.ongoing, id)
	if t == nil {
		delete(s.entries, id)
		return
	}
	e := &entry{Transaction: t, endOffset: endOffset}
	s.entries[id] = e
	switch {
	case t.State == state.Ongoing:
		s.ongoing[id] = e
	case t.IsPrepared():
		e.completed = make(chan struct{})
		s.runtime.Go(func() { s.completeTransaction(id, e) })
	}
}

// list adds the state of every ID to all, and waits until those states are committed.
func (s *shard) list(ctx context.Context, all map[string]*state.Transaction) error {
	var end int64
	err := s.runtime.Update(func(log coordinator.Appender) error {
		for id, e := range s.entries {
			all[id] = e.Transaction
		}
		_, end = log.Bounds()
		return nil
	})
	if err != nil {
		return err
	}
	return s.runtime.AwaitCommitted(ctx, end)
}
