// Package kafkaerr defines the error that a Kafka client is meant to see: one of the protocol's error
// codes, with a sentence that names the cause. Any package may return one. Code and Message turn any
// error into the fields of a response.
package kafkaerr

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Error is an error code with a message. Brokers send it to each other over the cluster port, hence the CBOR
// keys.
type Error struct {
	Code    int16  `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint"`
}

// New returns an Error with the code of kind and a formatted message.
func New(kind *kerr.Error, format string, args ...any) *Error {
	return &Error{Code: kind.Code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Unwrap lets errors.Is match the kerr value of the code.
func (e *Error) Unwrap() error { return kerr.ErrorForCode(e.Code) }

// Code returns the protocol's error code for err, which is 0 for nil. Nothing else maps errors to codes.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return kind.Code
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return kerr.RequestTimedOut.Code
	}
	return kerr.UnknownServerError.Code
}

// Of converts any error into an Error, so that it can be sent to another broker. It returns nil for nil.
func Of(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{Code: Code(err), Message: *Message(err)}
}

// maxMessage keeps a message that quotes a client's text short enough for a protocol string.
const maxMessage = 2000

// Message is the text for a response's error message field. It is nil for nil.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	return new(fmt.Sprintf("%.*s", maxMessage, err.Error()))
}
