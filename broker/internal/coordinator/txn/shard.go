package txn

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

const (
	commitTimeout = 5 * time.Second
	// markerWait is how long a request waits for the markers of the transaction before it.
	// They usually take a few milliseconds, and a client that is told to retry sleeps for longer.
	markerWait = time.Second
)

// transitionFunc is one of the state package's, with its arguments bound.
type transitionFunc func(*state.Transaction, state.Inputs) (*state.Transaction, error)

// shard holds the transactions of one partition for one leader epoch.
type shard struct {
	coordinator *Coordinator
	log         coordinator.Log
	logger      *zap.Logger
	leading     context.Context
	loaded      chan struct{}
	finishers   sync.WaitGroup

	// mu makes a transition and its append one event.
	mu      sync.Mutex
	entries map[string]*entry
	ongoing map[string]*entry
}

type entry struct {
	*state.Transaction
	// written is the offset that must be committed before this state is shown or acted on.
	written int64
	// completed is closed when an Ending transaction is complete.
	completed chan struct{}
}

func newShard(leading context.Context, c *Coordinator, partition int32, log coordinator.Log) *shard {
	logger := c.options.Logger.With(zap.Int32("transactions_partition", partition))
	return &shard{coordinator: c, log: log, logger: logger, leading: leading, loaded: make(chan struct{})}
}

func (s *shard) run() {
	defer s.awaitFinishers()
	if !s.load() {
		return
	}
	close(s.loaded)
	settings := s.coordinator.options.Settings
	timeouts := time.NewTicker(config.TransactionTimeoutCheckInterval.Get(settings))
	defer timeouts.Stop()
	expiries := time.NewTicker(config.TransactionalIDExpiryCheckInterval.Get(settings))
	defer expiries.Stop()
	for {
		select {
		case <-s.leading.Done():
			return
		case <-timeouts.C:
			s.abortTimedOut()
		case <-expiries.C:
			s.removeExpired(config.TransactionalIDExpiration.Get(settings))
		}
	}
}

// awaitFinishers relies on store starting none once the shard has resigned.
func (s *shard) awaitFinishers() {
	s.mu.Lock()
	s.entries, s.ongoing = nil, nil
	s.mu.Unlock()
	s.finishers.Wait()
}

// load also resumes the transactions that the last coordinator decided and did not complete.
func (s *shard) load() bool {
	var found map[string]*state.Transaction
	loaded := coordinator.Load(s.leading, s.log, s.logger, func() func(batch.Batch) error {
		found = map[string]*state.Transaction{}
		return func(b batch.Batch) error { return replay(found, b) }
	})
	if !loaded {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries, s.ongoing = make(map[string]*entry, len(found)), map[string]*entry{}
	_, end := s.log.Bounds()
	for id, t := range found {
		s.install(id, t, end)
	}
	return true
}

func replay(found map[string]*state.Transaction, b batch.Batch) error {
	var undecodable error
	err := b.Walk(func(record batch.Record) bool {
		id, t, err := state.Decode(record)
		if found[id], undecodable = t, err; t == nil {
			delete(found, id)
		}
		return undecodable == nil
	})
	return cmp.Or(err, undecodable)
}

// transition runs a transition, and returns once its result is committed. Even a refusal waits,
// since it too tells of the state.
func (s *shard) transition(ctx context.Context, id string, next transitionFunc) (*state.Transaction, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	spareID := int64(-1)
	for {
		e, refused, err := s.step(id, next, spareID)
		switch {
		case err != nil:
		case errors.Is(refused, state.ErrNeedsProducerID):
			if spareID, err = s.coordinator.options.NewProducerID(ctx); err == nil {
				continue
			}
		case errors.Is(refused, kerr.ConcurrentTransactions) && s.awaitCompleted(ctx, e):
			continue
		default:
			err = s.log.AwaitHighWatermark(ctx, e.written)
		}
		return e.Transaction, cmp.Or(coordinator.ClientError(err), refused)
	}
}

func (s *shard) awaitCompleted(ctx context.Context, e entry) bool {
	select {
	case <-e.completed:
		return true
	case <-time.After(markerWait):
	case <-s.leading.Done():
	case <-ctx.Done():
	}
	return false
}

// step returns the entry as it then stands, the transition's refusal, and the log's failure.
func (s *shard) step(id string, next transitionFunc, spareID int64) (_ entry, refused, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leading.Err() != nil {
		return entry{}, nil, kerr.NotLeaderForPartition
	}
	present, now := s.entry(id), time.Now().UnixMilli()
	t, refused := next(present.Transaction, state.Inputs{Now: now, NewProducerID: spareID})
	if t == present.Transaction {
		return present, refused, nil
	}
	if present.Transaction == nil && len(s.entries) >= int(config.MaxTransactionalIDs.Get(s.coordinator.options.Settings)) {
		return present, kafkaerr.New(kerr.PolicyViolation,
			"the partition for this transactional ID has %d others (cluster.max.transactional.ids.per.partition)", len(s.entries)), nil
	}
	end, err := s.log.Append(batch.Build([]batch.Record{state.Encode(id, t, now)}))
	if err != nil {
		return present, nil, err
	}
	s.install(id, t, end)
	return s.entry(id), refused, nil
}

func (s *shard) entry(id string) entry {
	if e := s.entries[id]; e != nil {
		return *e
	}
	_, end := s.log.Bounds() // the ID's tombstone may not be committed yet
	return entry{written: end}
}

func (s *shard) install(id string, t *state.Transaction, written int64) {
	delete(s.ongoing, id)
	if t == nil {
		delete(s.entries, id)
		return
	}
	e := &entry{Transaction: t, written: written}
	s.entries[id] = e
	switch {
	case t.State == state.Ongoing:
		s.ongoing[id] = e
	case t.IsPrepared():
		e.completed = make(chan struct{})
		s.finishers.Go(func() { s.completeTransaction(id, e) })
	}
}

func (s *shard) matching(among map[string]*entry, wanted func(*entry) bool) (ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, e := range among {
		if wanted(e) {
			ids = append(ids, id)
		}
	}
	return ids
}

// abortTimedOut leaves what the log refuses to the next round.
func (s *shard) abortTimedOut() {
	now := time.Now().UnixMilli()
	for _, id := range s.matching(s.ongoing, func(e *entry) bool { return e.TimedOut(now) }) {
		e, refused, err := s.step(id, (*state.Transaction).AbortIfTimedOut, -1)
		if errors.Is(refused, state.ErrNeedsProducerID) {
			e.Transaction, err = s.transition(s.leading, id, (*state.Transaction).AbortIfTimedOut)
		}
		if err == nil && e.State == state.PrepareAbort {
			s.logger.Info("aborting a transaction that has passed its timeout", zap.String("id", id), zap.Int32("timeout_ms", e.TimeoutMs))
		}
	}
}

func (s *shard) removeExpired(after time.Duration) {
	now := time.Now().UnixMilli()
	forget := func(t *state.Transaction, _ state.Inputs) (*state.Transaction, error) {
		if t != nil && t.Expired(now, after.Milliseconds()) {
			return nil, nil
		}
		return t, nil
	}
	for _, id := range s.matching(s.entries, func(e *entry) bool { return e.Expired(now, after.Milliseconds()) }) {
		if _, _, err := s.step(id, forget, -1); err != nil {
			return
		}
	}
}

func (s *shard) list(ctx context.Context, all map[string]*state.Transaction) error {
	if err := coordinator.AwaitLoaded(ctx, s.loaded, s.leading.Done()); err != nil {
		return err
	}
	s.mu.Lock()
	for id, e := range s.entries {
		all[id] = e.Transaction
	}
	_, end := s.log.Bounds()
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	return s.log.AwaitHighWatermark(ctx, end)
}
