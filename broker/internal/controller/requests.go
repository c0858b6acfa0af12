package controller

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

// serveRequest answers a client.Client.
func (c *Controller) serveRequest(ctx context.Context, request client.Request) client.Response {
	op := c.operations[request.Operation]
	if op == nil {
		return client.Response{Refusal: kafkaerr.New(kerr.UnsupportedVersion, "the controller knows no request named %.100q", request.Operation)}
	}
	a := c.awaitActive(ctx)
	if a == nil {
		return client.Response{Retry: true}
	}
	call, err := op.Decode(request.Body)
	if err != nil {
		return client.Response{Refusal: kafkaerr.Of(err)}
	}
	call.Actor = request.Actor
	return a.serve(ctx, request.ID, call)
}

// decisionOf returns the decision of a call, which takes effect once, and leaves its answer in body.
func (a *activeController) decisionOf(requestID uint64, call *client.Call, body *[]byte) func(*decide.Draft) error {
	return a.withinMetadataRoom(call, func(d *decide.Draft) (err error) {
		*body, err = decide.Once(d, requestID, func(d *decide.Draft) ([]byte, error) {
			if err := a.audited(call, call.Decide)(d); err != nil {
				return nil, err
			}
			return call.EncodeResult()
		})
		return err
	})
}

func (a *activeController) serve(ctx context.Context, requestID uint64, call *client.Call) client.Response {
	if a.Log.Image().AdminResult(requestID) == nil {
		a.collectInputs(ctx, call)
	}
	var body []byte
	outcome, err := a.writer.submit(ctx, a.decisionOf(requestID, call, &body))
	if err != nil {
		return client.Response{Retry: true}
	}
	if call.AwaitBrokers {
		a.awaitBrokers(ctx, outcome.version)
	}
	if outcome.refusal != nil {
		return client.Response{Version: outcome.version, Refusal: kafkaerr.Of(outcome.refusal)}
	}
	return client.Response{Version: outcome.version, Body: body}
}

// collectInputs fetches whatever a decision needs that is not in the Image. It runs before the
// decision is queued, so that the writer never waits for a broker.
func (a *activeController) collectInputs(ctx context.Context, call *client.Call) {
	trial := func(d *decide.Draft) { _ = call.Decide(d) }
	switch request := call.Request.(type) {
	case *decide.ElectionRequest:
		if request.Unclean {
			request.Queries = a.queryForUncleanElection(ctx, request.Partitions)
		} else {
			a.prepareTransfers(ctx, trial)
		}
	case *decide.ControlledShutdownRequest:
		a.prepareTransfers(ctx, trial)
	case *decide.ReassignRequest:
		// A reassignment that copies nothing, such as a cancellation, is then complete by the time the
		// request is answered, rather than a moment later.
		a.prepareTransfers(ctx, trial)
	case *decide.RemoveBrokerRequest:
		request.Sizes = client.AskReplicaSizes(ctx, a.Port, a.Log.Image())
	case *client.DescribeQuorumRequest:
		request.Quorum = a.describeQuorum()
	}
}

// propagationTimeout limits the wait for other brokers to apply an outcome.
const propagationTimeout = time.Second

// awaitBrokers waits until the heartbeats of all live brokers show that they have applied a version.
func (a *activeController) awaitBrokers(ctx context.Context, version uint64) {
	ctx, cancel := context.WithTimeout(ctx, propagationTimeout)
	defer cancel()
	defer context.AfterFunc(a.ctx, cancel)()
	_ = notify.Until(ctx, a.heartbeatsChanged.Next, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.heartbeats.allApplied(a.Log.Image(), version)
	})
}
