package controller

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/raftfsm"
)

// Client reaches the controller from any node. Its calls retry across elections until their
// context ends, and then fail with a refusal that says why; one that a client waits for
// fails at once during an outage. They return once the outcome is applied on this node.
type Client struct {
	log    *raftfsm.Log
	port   *peer.Port
	outage *atomic.Pointer[error]
	// lifetime ends when the node closes.
	lifetime context.Context
}

var (
	errNotJoined  = errors.New("this broker has not joined a cluster yet")
	errNoAnswer   = errors.New("the controller did not answer in time")
	errNotApplied = errors.New("the controller decided it, but this broker has not received the outcome")
)

func (c *Client) send(ctx context.Context, message request, impatient bool) (reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.lifetime, cancel)()
	for backoff := (notify.Backoff{Limit: 250 * time.Millisecond}); ; {
		changed := c.log.Changed()
		answer, err := c.attempt(ctx, message)
		if err == nil {
			if notify.Until(ctx, c.log.Changed, func() bool { return c.log.Image().Version() >= answer.Version }) == nil {
				return answer, nil
			}
			err = errNotApplied
		}
		if outage := c.outage.Load(); impatient && outage != nil && *outage != nil && c.log.Leader() == "" {
			return reply{}, c.giveUp(message.Operation, *outage)
		}
		if !backoff.Wait(ctx, changed) {
			return reply{}, c.giveUp(message.Operation, err)
		}
	}
}

func (c *Client) attempt(ctx context.Context, message request) (answer reply, err error) {
	leader := c.log.Leader()
	if leader == "" {
		return answer, c.noController()
	}
	notify.While(ctx, c.log.Changed, func() bool { return c.log.Leader() == leader }, func(ctx context.Context) {
		err = c.port.Call(ctx, leader, peer.Controller, message, &answer)
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("the controller cannot be reached, and no quorum has elected another: %w", err)
		} else if err != nil || answer.Retry {
			err = errNoAnswer
		}
	})
	return answer, err
}

func (c *Client) noController() error {
	voters := len(c.log.Voters())
	if voters == 0 {
		return errNotJoined
	}
	return fmt.Errorf("the cluster has no controller: electing one takes a quorum of %d of its %d voters", voters/2+1, voters)
}

func (c *Client) giveUp(operation string, cause error) error {
	if c.lifetime.Err() != nil {
		return kafkaerr.New(kerr.NotController, "%s is unconfirmed: this broker is stopping", operation)
	}
	return kafkaerr.New(kerr.RequestTimedOut, "%s is unconfirmed: %v", operation, cause)
}
