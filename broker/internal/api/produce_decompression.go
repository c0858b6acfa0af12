package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	// maxDecompressedPerRequest is the output after which a request's other compressed batches are refused.
	maxDecompressedPerRequest = 2 * batch.MaxDecompressedBytes
	// A request is highly compressed once it has decompressed to freeExpansion more than usualRatio times its size.
	usualRatio, freeExpansion = 100, 1 << 20
	// maxExpansionWait is how long after its arrival a highly compressed request may still get a turn. It is
	// short, because a waiting request keeps its buffer.
	maxExpansionWait = 5 * time.Second
	// The response to a request that got no turn waits a second for each refusedExpansionRate bytes that were
	// decompressed in vain, up to maxRefusalDelay. With maxExpansionWait, that is below the clients' usual timeout.
	refusedExpansionRate, maxRefusalDelay = 512 << 10, 15 * time.Second
	// minAttempt is the least buffer that is worth trying. It holds two blocks of zstd.
	minAttempt = 256 << 10
)

// These errors are retriable, so that a producer sends the batches again instead of losing them.
var (
	errRequestExpands = kafkaerr.New(kerr.RequestTimedOut,
		"the request's earlier batches decompress to %d MiB, which is the limit for one request; send this batch again", maxDecompressedPerRequest>>20)
	errNoTurnToExpand = kafkaerr.New(kerr.RequestTimedOut,
		"the request decompresses to more than %d times its size, and too many such requests are waiting; send this batch again", usualRatio)
)

// expansion is what a Produce request has decompressed so far.
type expansion struct {
	// ctx is that of the request while it is validated.
	ctx context.Context
	// free is what the request may decompress without taking turns, and spent what it has decompressed.
	free, spent int
	// reserved is what the current attempt has been charged to the built-in limit.
	reserved int
	// refused means that the request got no turn.
	refused bool
}

// refusalDelay is how long the response to a request that got no turn is held back. The request keeps no buffer
// by then. A throttle time would not slow a client that reconnects.
func (e *expansion) refusalDelay() time.Duration {
	return min(time.Duration(e.spent/refusedExpansionRate)*time.Second, maxRefusalDelay)
}

// BeforeDecompressing implements batch.Meter. A request quota takes the place of the built-in limit on highly
// compressed requests, since it counts their time.
func (p *pendingProduce) BeforeDecompressing(most int) (allowed int, err error) {
	e, t := &p.expansion, &p.conn.throttling
	switch {
	case e.spent+most <= min(e.free, maxDecompressedPerRequest) || !hasBuiltInLimits(p.handler.image()):
		return most, nil
	case e.spent >= maxDecompressedPerRequest:
		return 0, errRequestExpands
	case t.quotas == nil || t.limit.Rate > 0:
		return most, nil
	case e.spent < e.free:
		return min(most, max(e.free-e.spent, minAttempt)), nil
	}
	return most, p.awaitTurnToExpand(most)
}

// awaitTurnToExpand reserves that many bytes of the limit that highly compressed requests share.
func (p *pendingProduce) awaitTurnToExpand(most int) error {
	e, t := &p.expansion, &p.conn.throttling
	now := time.Now()
	maxWait := max(maxExpansionWait-now.Sub(p.began), 0)
	if p.noWait {
		maxWait = 0
	}
	wait, admitted := t.quotas.Admit(quota.ForExpansion(), most, maxWait, now)
	switch {
	case !admitted && p.noWait:
		return wire.ErrWouldWait
	case !admitted:
		e.refused = true
		return errNoTurnToExpand
	}
	if e.reserved = most; wait > 0 {
		t.metrics.Throttled(quota.Expansion, wait)
		if !notify.Sleep(e.ctx, wait, nil) {
			p.AfterDecompressing(0)
			return errNoTurnToExpand
		}
	}
	return nil
}

// AfterDecompressing implements batch.Meter.
func (p *pendingProduce) AfterDecompressing(bytes int) {
	e := &p.expansion
	if e.spent += bytes; e.reserved > 0 {
		p.conn.throttling.quotas.Record(quota.ForExpansion(), bytes-e.reserved, time.Now())
		e.reserved = 0
	}
}
