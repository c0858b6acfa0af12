package controller

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
)

// batchRecords is the number of records at which the writer stops adding decisions to a Raft entry. An
// entry exceeds it by at most the records of one decision.
const batchRecords = 10_000

// writer runs decisions one at a time, and commits those that are queued together as one Raft entry. It
// is the only source of records during its term, so each of its drafts starts from the latest Image.
type writer struct {
	queue   chan job
	stopped <-chan struct{}
	// begin makes a draft of the committed Image.
	begin func() *decide.Draft
	// commit proposes records that are based on a version, and returns the new version once they are
	// applied. With no records, it only confirms that this node is still the Raft leader, so that no
	// answer is based on a deposed controller's Image.
	commit func(ctx context.Context, base uint64, records []metadata.Record) (uint64, error)
}

type job struct {
	decision func(*decide.Draft) error
	done     chan outcome
}

// outcome is the error that a decision returned, and the version of an Image that includes its records.
type outcome struct {
	refusal error
	version uint64
}

// submit runs a decision and commits its records. If it returns an error, the records may or may not
// be committed, and the decision may still be running.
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

// run serves the queue until ctx ends or a commit fails. After a failure, the writer cannot know what
// the Image will hold, so the controller has to start again with a Raft barrier.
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
