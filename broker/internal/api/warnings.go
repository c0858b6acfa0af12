package api

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

// warnings keeps refused clients from flooding the log.
type warnings struct {
	start   sync.Once
	limit   *rate.Limiter
	skipped atomic.Int64
}

// warn names the client in the log.
func (s *connection) warn(message string, fields ...zap.Field) {
	w := &s.warnings
	if w.start.Do(func() { w.limit = rate.NewLimiter(20, 1000) }); !w.limit.Allow() {
		w.skipped.Add(1)
		return
	}
	if skipped := w.skipped.Swap(0); skipped > 0 {
		fields = append(fields, zap.Int64("skipped_warnings", skipped))
	}
	s.Logger.Warn(message, append(fields,
		zap.String("principal", s.caller.Principal), zap.Stringer("client", s.client.Address), zap.String("client_id", clip(s.clientID)))...)
}

// warnIfOverLimit logs an error that is for being past one of the broker's limits, and returns it.
func (s *connection) warnIfOverLimit(err error) error {
	if err != nil && (errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.GroupMaxSizeReached)) {
		s.warn("refusing a request that is past a limit", zap.Error(err))
	}
	return err
}

func clip(text string) string { return text[:min(len(text), 500)] }
