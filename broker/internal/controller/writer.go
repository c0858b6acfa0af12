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
func (w *writer) run(ctx context.Context) (err error) {
	for jobs := []job(nil); err == nil; {
		if len(jobs) == 0 {
			select {
			case first := <-w.queue:
				jobs = append(jobs, first)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		jobs, err = w.writeBatch(ctx, w.appendWaiting(jobs))
	}
	return err
}

// appendWaiting adds the jobs whose callers are waiting now.
func (w *writer) appendWaiting(jobs []job) []job {
	for {
		select {
		case next := <-w.queue:
			jobs = append(jobs, next)
		default:
			return jobs
		}
	}
}

// writeBatch commits the first jobs as one proposal, and returns those that did not fit.
//
// No job may join a batch once its draft has begun. The draft would lack what that job's caller
// collected just before submitting it, such as the answers that allow a leadership transfer.
func (w *writer) writeBatch(ctx context.Context, jobs []job) (rest []job, err error) {
	d := w.begin()
	refusals := map[chan outcome]error{}
	for ; len(jobs) > 0 && len(d.Records()) < batchRecords; jobs = jobs[1:] {
		refusals[jobs[0].done] = d.Run(jobs[0].decision)
	}
	version, err := w.commit(ctx, d.Image().Version(), d.Records())
	if err != nil {
		return nil, err
	}
	for done, refusal := range refusals {
		done <- outcome{refusal, version}
	}
	return jobs, nil
}
