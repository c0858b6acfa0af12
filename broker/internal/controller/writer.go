package controller

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
)

// batchRecords ends a batch, so that an entry is at most one decision larger than this.
const batchRecords = 10_000

// writer is the only author of records in its term, so each draft starts from the latest Image.
type writer struct {
	queue   chan job
	stopped <-chan struct{}
	// begin makes a draft of the committed Image.
	begin func() *decide.Draft
	// commit returns once records are applied, with the Image's version. With no records it proves
	// that this node still leads, so that no answer comes from a deposed controller's Image.
	commit func(ctx context.Context, base uint64, records []metadata.Record) (uint64, error)
}

type job struct {
	decision func(*decide.Draft) error
	done     chan outcome
}

type outcome struct {
	refusal error
	version uint64
}

// submit runs a decision and commits its records. After an error their fate is unknown, and the
// decision may still be running.
func (w *writer) submit(ctx context.Context, decision func(*decide.Draft) error) (outcome, error) {
	j := job{decision, make(chan outcome, 1)}
	for queue := w.queue; ; {
		select {
		case queue <- j:
			queue = nil
		case result := <-j.done:
			return result, nil
		case <-ctx.Done():
			return outcome{}, ctx.Err()
		case <-w.stopped:
			return outcome{}, context.Canceled
		}
	}
}

// run ends at the first failed commit: what the Image will hold is unknown until a new barrier.
func (w *writer) run(ctx context.Context) error {
	for {
		select {
		case first := <-w.queue:
			if err := w.writeBatch(ctx, first); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *writer) writeBatch(ctx context.Context, next job) error {
	d := w.begin()
	refusals := map[chan outcome]error{}
	for more := true; more; {
		refusals[next.done] = d.Run(next.decision)
		if len(d.Records()) >= batchRecords {
			break
		}
		select {
		case next = <-w.queue:
		default:
			more = false
		}
	}
	version, err := w.commit(ctx, d.Image().Version(), d.Records())
	if err != nil {
		return err
	}
	for done, refusal := range refusals {
		done <- outcome{refusal, version}
	}
	return nil
}
