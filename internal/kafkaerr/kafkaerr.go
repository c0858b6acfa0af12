// Package kafkaerr is the error that a Kafka client is meant to see: a protocol error code
// with a sentence that names the cause.
package kafkaerr

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Error crosses the cluster port, so its fields carry CBOR keys.
type Error struct {
	Code    int16  `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint"`
}

// New refuses with the code of kind.
func New(kind *kerr.Error, format string, args ...any) *Error {
	return &Error{Code: kind.Code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Unwrap lets errors.Is match the kerr value of the code.
func (e *Error) Unwrap() error { return kerr.ErrorForCode(e.Code) }

// Code is the one place that maps errors to wire codes. It is 0 for nil.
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

// Of is any error in the form that crosses the cluster port. It is nil for nil.
func Of(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{Code: Code(err), Message: *Message(err)}
}

// maxMessage keeps a message that quotes a client's text within a protocol string.
const maxMessage = 2000

// Message is the text for a response's error message field. It is nil for nil.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	return new(fmt.Sprintf("%.*s", maxMessage, err.Error()))
}
