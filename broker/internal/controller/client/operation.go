package client

import (
	"context"
	"maps"
	"reflect"

	"github.com/fxamacker/cbor/v2"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
)

// Request is the envelope in which every operation's request crosses the cluster port.
type Request struct {
	Operation string          `cbor:"1,keyasint"`
	Body      cbor.RawMessage `cbor:"2,keyasint"`
	// ID is random, and the same in every attempt at one request. It is set for the operations that are
	// forEveryBroker, from version.LevelAdminResults on. See decide.Once.
	ID uint64 `cbor:"3,keyasint,omitempty"`
	// Actor is the client for which the request is made, if any. It is set from version.LevelAudit on.
	Actor *audit.Actor `cbor:"4,keyasint,omitempty"`
}

// Response is the envelope of the controller's answer.
type Response struct {
	// Retry means that the node is not the controller, or stopped being it during the request.
	Retry bool `cbor:"1,keyasint,omitempty"`
	// Version is the version of an Image that includes the outcome.
	Version uint64 `cbor:"2,keyasint,omitempty"`
	// Refusal is the error that the decision returned. Body is set if there is none.
	Refusal *kafkaerr.Error `cbor:"3,keyasint,omitempty"`
	Body    cbor.RawMessage `cbor:"4,keyasint,omitempty"`
}

// Operation is one type of request, as the controller sees it.
type Operation interface {
	// Decode reads the body of a Request.
	Decode(body []byte) (*Call, error)
	// Messages returns empty values of the request and the result as they are encoded, for the test
	// that keeps their formats from changing.
	Messages() (request, result any)
}

// Call is a decoded request that the controller has yet to decide.
type Call struct {
	// Operation is the name of the request's type. AddsMetadata says that clients can use it to make the
	// metadata ever larger.
	Operation    string
	AddsMetadata bool
	// Actor is that of the Request.
	Actor *audit.Actor
	// Request points to the request. If the decision needs facts that are not in the Image, the
	// controller fills them in here first.
	Request any
	// AwaitBrokers says that the response should wait until every live broker has applied the outcome.
	AwaitBrokers bool
	// Decide runs the decision. It may run more than once, and the last result is kept.
	Decide func(*decide.Draft) error
	// EncodeResult returns the result as the body of a Response.
	EncodeResult func() ([]byte, error)
}

// operations is filled by define while the package is initialized, and only read afterwards.
var operations = map[string]Operation{}

// Operations returns every operation by name.
func Operations() map[string]Operation { return maps.Clone(operations) }

// kind says who an operation is for, which decides what a call waits for.
type kind uint8

const (
	// forCaller returns once the calling broker has applied the outcome.
	forCaller kind = iota
	// forEveryBroker also waits briefly for the other live brokers, because a Kafka client may ask any
	// of them about the outcome straight away. It takes effect only once, however often it is retried.
	forEveryBroker
	// brokerReport is like forCaller, but keeps retrying during an outage even if the call has a
	// deadline, because no Kafka client is waiting for it.
	brokerReport
)

// operation is an Operation with its types. Its name and the CBOR keys of both types cross the
// network, so they must never change.
type operation[Req, Result any] struct {
	name     string
	kind     kind
	decision func(*decide.Draft, Req) (Result, error)
	// addsMetadata is the value of Call.AddsMetadata.
	addsMetadata bool
}

func define[Req, Result any](name string, kind kind, decision func(*decide.Draft, Req) (Result, error)) operation[Req, Result] {
	op := operation[Req, Result]{name: name, kind: kind, decision: decision}
	operations[name] = op
	return op
}

// addingMetadata marks an operation that the controller refuses when a broker has no room for its records.
func (op operation[Req, Result]) addingMetadata() operation[Req, Result] {
	op.addsMetadata = true
	operations[op.name] = op
	return op
}

// asStruct wraps a message that is not a struct in one with the single key 1, so that a later
// release can add fields to it.
func asStruct[T any](message *T) any {
	kind := reflect.TypeFor[T]().Kind()
	if kind == reflect.Struct || kind == reflect.Pointer {
		return message
	}
	return &struct {
		Value *T `cbor:"1,keyasint"`
	}{message}
}

func (operation[Req, Result]) Messages() (request, result any) {
	return asStruct(new(Req)), asStruct(new(Result))
}

func (op operation[Req, Result]) Decode(body []byte) (*Call, error) {
	var request Req
	if err := frame.Unmarshal(body, asStruct(&request)); err != nil {
		return nil, kafkaerr.New(kerr.InvalidRequest, "the controller cannot read this %s request: %v", op.name, err)
	}
	var result Result
	return &Call{
		Operation:    op.name,
		AddsMetadata: op.addsMetadata,
		Request:      &request,
		AwaitBrokers: op.kind == forEveryBroker,
		Decide: func(d *decide.Draft) (err error) {
			result, err = op.decision(d, request)
			return err
		},
		EncodeResult: func() ([]byte, error) { return encodeResult(&result) },
	}, nil
}

// call sends a request to the controller and returns the decision's result.
func (op operation[Req, Result]) call(ctx context.Context, c *Client, request Req) (result Result, err error) {
	body, err := frame.Marshal(0, asStruct(&request))
	if err != nil {
		return result, err
	}
	envelope := Request{Operation: op.name, Body: body, Actor: c.actorOf(ctx, op.name)}
	if op.kind == forEveryBroker && c.log.Image().Cluster().Level >= version.LevelAdminResults {
		envelope.ID = c.random.Uint64()
	}
	// A call with a deadline, other than a report, is one that a Kafka client is waiting for.
	_, hasDeadline := ctx.Deadline()
	response, err := c.send(ctx, envelope, hasDeadline && op.kind != brokerReport)
	if err != nil {
		return result, err
	}
	if response.Refusal != nil {
		return result, response.Refusal
	}
	err = frame.Unmarshal(response.Body, asStruct(&result))
	return result, err
}
