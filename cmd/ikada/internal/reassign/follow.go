package reassign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

// metadataLagGrace is how long work must look undone before that is believed. The broker that is
// asked may not have heard of its start yet.
const metadataLagGrace = 3 * time.Second

// progressState is what is left of the work that a command waits for.
type progressState struct {
	pending []admin.ReassignmentProgress
	done    bool
	// undone says how someone has put an end to the work.
	undone error
}

// progressFunc derives the progress of some work from the cluster's status.
type progressFunc func(context.Context, admin.Status) (progressState, error)

// reassignmentsDone returns a progressFunc that is done once every partition has its target replicas.
func reassignmentsDone(c *client.Client, moves []clusterops.Move) progressFunc {
	awaited := map[operations.Partition]bool{}
	for _, m := range moves {
		awaited[m.Partition] = true
	}
	return func(ctx context.Context, status admin.Status) (progressState, error) {
		pending := slices.DeleteFunc(status.Reassigning, func(p admin.ReassignmentProgress) bool { return !awaited[partitionOf(p.Reassignment)] })
		if len(pending) > 0 {
			return progressState{pending: pending}, nil
		}
		layout, err := c.Layout(ctx)
		var elsewhere []error
		for _, m := range moves {
			if p, exists := layout[m.Partition]; exists && !slices.Equal(p.Replicas, m.To) {
				elsewhere = append(elsewhere, fmt.Errorf("%s is on %v instead of %v: its reassignment was cancelled or replaced", m.Partition, p.Replicas, m.To))
			}
		}
		return progressState{done: elsewhere == nil, undone: output.FirstErrors(elsewhere)}, err
	}
}

// brokerRemoved returns a progressFunc that is done once the cluster has removed a broker that is
// being decommissioned.
func brokerRemoved(id int32) progressFunc {
	return func(_ context.Context, status admin.Status) (s progressState, _ error) {
		broker, missing := operations.Registered(status, id)
		if s.done = missing != nil; !s.done && !broker.Draining {
			s.undone = fmt.Errorf("the decommissioning of broker %d was cancelled", id)
		} else if broker.Obstacle != "" {
			s.undone = fmt.Errorf("broker %d stays marked as draining, but cannot be emptied: %s", id, broker.Obstacle)
		}
		s.pending = slices.DeleteFunc(status.Reassigning, func(p admin.ReassignmentProgress) bool {
			return !slices.Contains(p.From, id) && !slices.Contains(p.To, id)
		})
		return s, nil
	}
}

// follow waits for work, however long it takes, as long as the cluster answers.
func (r *Runner) follow(c *client.Client, decide progressFunc) error {
	if r.detach {
		return nil
	}
	ctx, release := client.UntilSignal(r.cmd.Context())
	defer release()
	display := newDisplay(r.cmd.ErrOrStderr(), output.IsTerminal(r.cmd.ErrOrStderr()))
	defer display.Close()
	var undoneSince time.Time
	answered := time.Now()
	for pause := (notify.Backoff{Limit: client.LongestPause}); pause.Wait(ctx, nil); {
		status, s, err := pollProgress(ctx, c, decide)
		if err != nil {
			if ctx.Err() == nil && time.Since(answered) > c.Timeout {
				return fmt.Errorf("cannot follow the reassignments, which continue: %w", err)
			}
			continue
		}
		answered = time.Now()
		switch {
		case s.done:
			display.Finish()
			return nil
		case s.undone == nil:
			undoneSince = time.Time{}
			display.show(status, s.pending)
		case undoneSince.IsZero():
			undoneSince = answered
		case answered.Sub(undoneSince) > min(metadataLagGrace, c.Timeout):
			return s.undone
		}
	}
	return errors.New("interrupted; the reassignments continue, and 'ikada reassign list' shows them")
}

func pollProgress(ctx context.Context, c *client.Client, decide progressFunc) (admin.Status, progressState, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout/3) // a silent broker must leave time to ask another
	defer cancel()
	status, err := c.Ikada.Status(ctx)
	if err != nil {
		return status, progressState{}, err
	}
	s, err := decide(ctx, status)
	return status, s, err
}
