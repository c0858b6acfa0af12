package moves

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
)

const (
	longestPause = 500 * time.Millisecond
	// lagAllowance is how long work must look undone before that is believed. The broker that is
	// asked may not have heard of its start yet.
	lagAllowance = 3 * time.Second
)

// standing is how far some work is.
type standing struct {
	pending []admin.Progress
	done    bool
	// undone says how someone has put an end to the work.
	undone error
}

// judge reads a standing from a status.
type judge func(context.Context, admin.Status) (standing, error)

// arrivalOf is done once the moves have ended at their targets.
func arrivalOf(c *client.Client, moves []admin.Move) judge {
	awaited := map[client.Partition]bool{}
	for _, m := range moves {
		awaited[partitionOf(m)] = true
	}
	return func(ctx context.Context, status admin.Status) (standing, error) {
		pending := slices.DeleteFunc(status.Moving, func(p admin.Progress) bool { return !awaited[partitionOf(p.Move)] })
		if len(pending) > 0 {
			return standing{pending: pending}, nil
		}
		layout, err := c.Layout(ctx)
		var astray []error
		for _, m := range moves {
			if p, exists := layout[partitionOf(m)]; exists && !slices.Equal(p.Replicas, m.To) {
				astray = append(astray, fmt.Errorf("%s is on %v instead of %v: its move was cancelled or replaced", partitionOf(m), p.Replicas, m.To))
			}
		}
		return standing{done: astray == nil, undone: output.FirstErrors(astray)}, err
	}
}

// departureOf is done once the cluster has removed a draining broker.
func departureOf(id int32) judge {
	return func(_ context.Context, status admin.Status) (s standing, _ error) {
		broker, missing := client.Registered(status, id)
		if s.done = missing != nil; !s.done && !broker.Draining {
			s.undone = fmt.Errorf("the decommissioning of broker %d was cancelled", id)
		} else if broker.Obstacle != "" {
			s.undone = fmt.Errorf("broker %d stays marked as draining, but cannot be emptied: %s", id, broker.Obstacle)
		}
		s.pending = involving(status.Moving, id)
		return s, nil
	}
}

// follow waits for work, however long it takes, as long as the cluster answers.
func (m *Mover) follow(c *client.Client, decide judge) error {
	if m.detach {
		return nil
	}
	ctx, release := client.UntilSignal(m.cmd.Context())
	defer release()
	display := newDisplay(m.cmd.ErrOrStderr(), output.IsTerminal(m.cmd.ErrOrStderr()))
	defer display.close()
	var undoneSince time.Time
	answered := time.Now()
	for pause := (notify.Backoff{Limit: longestPause}); pause.Wait(ctx, nil); {
		status, s, err := look(ctx, c, decide)
		if err != nil {
			if ctx.Err() == nil && time.Since(answered) > c.Timeout {
				return fmt.Errorf("cannot follow the moves, which go on: %w", err)
			}
			continue
		}
		answered = time.Now()
		switch {
		case s.done:
			display.finish()
			return nil
		case s.undone == nil:
			undoneSince = time.Time{}
			display.show(status, s.pending)
		case undoneSince.IsZero():
			undoneSince = answered
		case answered.Sub(undoneSince) > min(lagAllowance, c.Timeout):
			return s.undone
		}
	}
	return errors.New("interrupted; the moves go on, and 'ikada reassign list' shows them")
}

func look(ctx context.Context, c *client.Client, decide judge) (admin.Status, standing, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout/3) // a silent broker must leave time to ask another
	defer cancel()
	status, err := c.Ikada.Status(ctx)
	if err != nil {
		return status, standing{}, err
	}
	s, err := decide(ctx, status)
	return status, s, err
}
