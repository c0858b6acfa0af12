package txn

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// callTimeout bounds a call between brokers, after which the caller looks for a new leader.
const callTimeout = 3 * time.Second

// Request goes between a coordinator and the leader of a partition. One field is set.
type Request struct {
	Enrol *Enrolment   `cbor:"1,keyasint,omitempty"`
	Mark  *markRequest `cbor:"2,keyasint,omitempty"`
}

// Enrolment asks whether a producer's transaction includes partitions that it is writing to.
type Enrolment struct {
	ID         string      `cbor:"1,keyasint"`
	Producer   Producer    `cbor:"2,keyasint"`
	Partitions []Partition `cbor:"3,keyasint"`
	// Add includes them first, as protocol version 2 has it.
	Add bool `cbor:"4,keyasint,omitempty"`
}

type markRequest struct {
	Marker     batch.Marker `cbor:"1,keyasint"`
	Partitions []Partition  `cbor:"2,keyasint"`
}

// Reply has an entry for each of the request's partitions, which is nil for success.
type Reply struct {
	Refusals []*kafkaerr.Error `cbor:"1,keyasint"`
	// EnrolledAt is the coordinator's time for the transaction. Any marker that ends it is later.
	EnrolledAt int64 `cbor:"2,keyasint,omitempty"`
}

func replyOf(failures []error) Reply {
	reply := Reply{Refusals: make([]*kafkaerr.Error, len(failures))}
	for i, err := range failures {
		reply.Refusals[i] = kafkaerr.Of(err)
	}
	return reply
}

// failure is the outcome for partition i of a call that ended with err.
func (r Reply) failure(i int, err error) error {
	switch {
	case err != nil:
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "%v", err)
	case i >= len(r.Refusals):
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "the other broker is still starting")
	case r.Refusals[i] != nil:
		return r.Refusals[i]
	}
	return nil
}

// Answer serves another broker's Request, or this broker's own.
func (c *Coordinator) Answer(ctx context.Context, request Request) Reply {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch {
	case request.Enrol != nil:
		return c.enrolHere(ctx, request.Enrol)
	case request.Mark != nil:
		return c.markHere(ctx, request.Mark)
	}
	return Reply{}
}

func (c *Coordinator) ask(ctx context.Context, broker *metadata.Broker, request Request) (reply Reply, err error) {
	switch {
	case broker == nil:
		return reply, kerr.LeaderNotAvailable
	case broker.ID == c.options.Self:
		return c.Answer(ctx, request), nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = c.options.Call(ctx, broker.Node, request, &reply)
	return reply, err
}

// Enrol asks the transaction's coordinator, wherever it runs. It returns the time to append the
// writes under, and for each partition nil or a refusal.
func (c *Coordinator) Enrol(ctx context.Context, e Enrolment) (enrolled int64, failures []error) {
	image := c.options.Image()
	var host *metadata.Broker
	if partition := coordinator.Locate(image, metadata.TransactionsTopic, e.ID); partition != nil {
		host = image.Broker(partition.Leader)
	}
	reply, err := c.ask(ctx, host, Request{Enrol: &e})
	failures = make([]error, len(e.Partitions))
	for i := range failures {
		failures[i] = reply.failure(i, err)
	}
	return reply.EnrolledAt, failures
}

func (c *Coordinator) enrolHere(ctx context.Context, e *Enrolment) Reply {
	t, err := c.change(ctx, e.ID, func(t *state.Transaction, env state.Env) (*state.Transaction, error) {
		if !e.Add {
			return t, nil
		}
		// A partition that this broker does not know yet would later pass for a deleted one.
		for _, p := range e.Partitions {
			if !c.Exists(p) {
				return t, kerr.CoordinatorLoadInProgress
			}
		}
		return t.Add(env, e.Producer, e.Partitions)
	})
	failures := make([]error, len(e.Partitions))
	for i, p := range e.Partitions {
		if failures[i] = err; err == nil {
			failures[i] = t.Verify(e.Producer, p)
		}
	}
	reply := replyOf(failures)
	if t != nil {
		reply.EnrolledAt = t.Updated
	}
	return reply
}
