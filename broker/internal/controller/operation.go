package controller

import (
	"context"
	"reflect"

	"github.com/fxamacker/cbor/v2"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// request and reply wrap an operation's own messages on the cluster port.
type request struct {
	Operation string          `cbor:"1,keyasint"`
	Body      cbor.RawMessage `cbor:"2,keyasint"`
}

type reply struct {
	// Retry means that the node is not the controller, or ceased to be while it decided.
	Retry bool `cbor:"1,keyasint,omitempty"`
	// Version is that of an Image which includes the outcome.
	Version uint64          `cbor:"2,keyasint,omitempty"`
	Refusal *kafkaerr.Error `cbor:"3,keyasint,omitempty"`
	Body    cbor.RawMessage `cbor:"4,keyasint,omitempty"`
}

// keyed gives a message that is no struct the key 1, so that it can become one and gain fields.
func keyed[T any](message *T) any {
	kind := reflect.TypeFor[T]()
	if kind.Kind() == reflect.Struct || kind.Kind() == reflect.Pointer {
		return message
	}
	return &sole[*T]{message}
}

type sole[T any] struct {
	Value T `cbor:"1,keyasint"`
}

// audience says who must have applied an outcome before its caller hears of it.
type audience bool

const (
	caller audience = false
	// everyBroker is for what a Kafka client may at once ask another broker about.
	everyBroker audience = true
)

// None is the result of an operation that has nothing to tell.
type None struct{}

// operation is a request type. Its name and the CBOR keys of its messages cross the cluster port.
type operation[Request, Result any] struct {
	name     string
	audience audience
	decide   func(*Draft, Request) (Result, error)
}

// gatherer is a request whose decision needs facts that are not in the Image. They are fetched
// into its unexported fields first, so that the writer waits for nobody.
type gatherer interface {
	gather(ctx context.Context, t *activeController)
}

// operations is filled by define during initialization, and only read afterwards.
var operations = map[string]interface {
	serve(ctx context.Context, t *activeController, body []byte) reply
	messages() (request, result any)
}{}

func define[Request, Result any](name string, audience audience, decide func(*Draft, Request) (Result, error)) operation[Request, Result] {
	op := operation[Request, Result]{name, audience, decide}
	operations[name] = op
	return op
}

func (operation[Request, Result]) messages() (request, result any) {
	return keyed(new(Request)), keyed(new(Result))
}

func (op operation[Request, Result]) serve(ctx context.Context, t *activeController, body []byte) reply {
	var request Request
	if err := frame.Unmarshal(body, keyed(&request)); err != nil {
		return reply{Refusal: kafkaerr.New(kerr.InvalidRequest, "the controller cannot read this %s request: %v", op.name, err)}
	}
	if g, ok := any(&request).(gatherer); ok {
		g.gather(ctx, t)
	}
	var result Result
	outcome, err := t.writer.submit(ctx, func(d *Draft) (err error) {
		result, err = op.decide(d, request)
		return err
	})
	if err != nil {
		return reply{Retry: true}
	}
	if op.audience == everyBroker {
		t.awaitBrokers(ctx, outcome.version)
	}
	answer := reply{Version: outcome.version}
	if err = outcome.refusal; err == nil {
		answer.Body, err = frame.Marshal(0, keyed(&result))
	}
	answer.Refusal = kafkaerr.Of(err)
	return answer
}

func (op operation[Request, Result]) call(ctx context.Context, c *Client, message Request) (result Result, err error) {
	body, err := frame.Marshal(0, keyed(&message))
	if err != nil {
		return result, err
	}
	// What a broker asks on its own account has no deadline, or is a report.
	_, limited := ctx.Deadline()
	_, isReport := any(message).(interface{ isReport() })
	answer, err := c.send(ctx, request{op.name, body}, limited && !isReport)
	if err != nil {
		return result, err
	}
	if answer.Refusal != nil {
		return result, answer.Refusal
	}
	err = frame.Unmarshal(answer.Body, keyed(&result))
	return result, err
}
