package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/raftfsm"
)

// Options is what a Client needs. Every field is required.
type Options struct {
	Log  *raftfsm.Log
	Port *peer.Port
	// Rand is the source of new topic IDs and request IDs.
	Rand *env.Rand
	// Outage returns the reason why no controller can be elected at present, or nil.
	Outage func() error
}

// Client sends requests to the active controller. It is safe for concurrent use.
//
// A call retries across elections until its context ends, and then fails with a Kafka error that
// says why. During an outage of the quorum, a call on behalf of a Kafka client fails at once. A call
// that succeeds returns only once this broker has applied the outcome.
type Client struct {
	log    *raftfsm.Log
	port   *peer.Port
	random *env.Rand
	outage func() error
	// lifetime ends when the broker stops.
	lifetime context.Context
}

// New returns a Client whose calls fail once lifetime ends.
func New(lifetime context.Context, options Options) *Client {
	return &Client{log: options.Log, port: options.Port, random: options.Rand, outage: options.Outage, lifetime: lifetime}
}

var (
	errNotJoined  = errors.New("this broker has not joined a cluster yet")
	errNoAnswer   = errors.New("the controller did not answer in time")
	errNotApplied = errors.New("the controller decided it, but this broker has not received the outcome")
)

// send repeats a request until it is answered and the outcome is applied here. A request that
// is forClient fails as soon as an outage is known, and waits its turn among the others of its kind.
func (c *Client) send(ctx context.Context, request Request, forClient bool) (Response, error) {
	defer notify.BeginWait(ctx).EndWait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.lifetime, cancel)()
	for backoff := (notify.Backoff{Limit: 250 * time.Millisecond}); ; {
		changed := c.log.Changed()
		response, err := c.attempt(ctx, request, forClient)
		if err == nil {
			if notify.Until(ctx, c.log.Changed, func() bool { return c.log.Image().Version() >= response.Version }) == nil {
				return response, nil
			}
			err = errNotApplied
		}
		if outage := c.outage(); forClient && outage != nil && c.log.Leader() == "" {
			return Response{}, c.giveUp(request.Operation, outage)
		}
		if !backoff.Wait(ctx, changed) {
			return Response{}, c.giveUp(request.Operation, err)
		}
	}
}

// attempt sends a request once, and abandons it if another node becomes the Raft leader.
func (c *Client) attempt(ctx context.Context, request Request, forClient bool) (response Response, err error) {
	leader := c.log.Leader()
	if leader == "" {
		return response, c.noController()
	}
	call := c.port.Call
	if forClient {
		call = c.port.CallForClient
	}
	notify.While(ctx, c.log.Changed, func() bool { return c.log.Leader() == leader }, func(ctx context.Context) {
		err = call(ctx, leader, peer.Controller, request, &response)
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("the controller cannot be reached, and no quorum has elected another: %w", err)
		} else if err != nil || response.Retry {
			err = errNoAnswer
		}
	})
	return response, err
}

func (c *Client) noController() error {
	voters := len(c.log.Voters())
	if voters == 0 {
		return errNotJoined
	}
	return fmt.Errorf("the cluster has no controller: electing one takes a quorum of %d of its %d voters", voters/2+1, voters)
}

// giveUp returns the error for an operation whose outcome is unknown: it may still take effect.
func (c *Client) giveUp(operation string, cause error) error {
	if c.lifetime.Err() != nil {
		return kafkaerr.New(kerr.NotController, "%s may or may not take effect: this broker is stopping", operation)
	}
	return kafkaerr.New(kerr.RequestTimedOut, "%s may or may not take effect: %v", operation, cause)
}
