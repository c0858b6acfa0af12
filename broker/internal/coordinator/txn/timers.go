package txn

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/config"
)

// NextTimer implements [coordinator.Machine].
func (s *shard) NextTimer() time.Time {
	if s.nextExpiryCheck.Before(s.nextTimeoutCheck) {
		return s.nextExpiryCheck
	}
	return s.nextTimeoutCheck
}

// OnTimer implements [coordinator.Machine]. It finds the candidates in one pass under the lock, and
// then takes the lock for each, so every transition checks its condition again.
func (s *shard) OnTimer() {
	now, expiration := time.Now(), config.TransactionalIDExpiration.Get(s.coordinator.options.Settings)
	var timedOut, expired []string
	// If the shard has been unloaded, both lists stay empty.
	_ = s.runtime.Update(func(coordinator.Appender) error {
		timeoutsDue, expiryDue := s.takeDueChecks(now)
		if timeoutsDue {
			timedOut = idsWhere(s.ongoing, func(e *entry) bool { return e.TimedOut(now.UnixMilli()) })
		}
		if expiryDue {
			expired = idsWhere(s.entries, func(e *entry) bool { return e.Expired(now.UnixMilli(), expiration.Milliseconds()) })
		}
		return nil
	})
	s.abortTimedOut(timedOut)
	s.removeExpired(expired, expiration)
}

// takeDueChecks reports which of the periodic checks are due, and schedules the next run of those.
func (s *shard) takeDueChecks(now time.Time) (timeouts, expiry bool) {
	settings := s.coordinator.options.Settings
	if timeouts = !now.Before(s.nextTimeoutCheck); timeouts {
		s.nextTimeoutCheck = now.Add(config.TransactionTimeoutCheckInterval.Get(settings))
	}
	if expiry = !now.Before(s.nextExpiryCheck); expiry {
		s.nextExpiryCheck = now.Add(config.TransactionalIDExpiryCheckInterval.Get(settings))
	}
	return timeouts, expiry
}

func idsWhere(entries map[string]*entry, matches func(*entry) bool) (ids []string) {
	for id, e := range entries {
		if matches(e) {
			ids = append(ids, id)
		}
	}
	return ids
}

// abortTimedOut aborts the transactions that are open past their timeout. If an append fails, the
// next check finds that transaction again.
func (s *shard) abortTimedOut(ids []string) {
	for _, id := range ids {
		e, rejection, err := s.step(id, (*state.Transaction).AbortIfTimedOut, -1)
		if errors.Is(rejection, state.ErrNeedsProducerID) {
			e.Transaction, err = s.transition(s.runtime.Context(), id, (*state.Transaction).AbortIfTimedOut)
		}
		if err == nil && e.Transaction != nil && e.State == state.PrepareAbort {
			s.runtime.Logger().Info("aborting a transaction that has passed its timeout", zap.String("id", id), zap.Int32("timeout_ms", e.TimeoutMs))
		}
	}
}

// removeExpired writes a tombstone for each ID that has been unused for the given time. It stops at
// the first append that fails.
func (s *shard) removeExpired(ids []string, expiration time.Duration) {
	remove := func(t *state.Transaction, in state.Inputs) (*state.Transaction, error) {
		if t != nil && t.Expired(in.Now, expiration.Milliseconds()) {
			return nil, nil
		}
		return t, nil
	}
	for _, id := range ids {
		if _, _, err := s.step(id, remove, -1); err != nil {
			return
		}
	}
}
