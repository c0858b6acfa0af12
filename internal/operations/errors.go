package operations

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// An operation's error carries a Kafka error code, from which the JSON API takes its HTTP status.

// Invalid is the error for a request that is wrong in itself.
func Invalid(format string, args ...any) error {
	return kafkaerr.New(kerr.InvalidRequest, format, args...)
}

// NotFound is the error for a request that names something which the cluster does not have.
func NotFound(format string, args ...any) error {
	return kafkaerr.New(kerr.ResourceNotFound, format, args...)
}

// Conflict is the error for a request that the present state of the cluster does not allow.
func Conflict(format string, args ...any) error {
	return kafkaerr.New(kerr.PolicyViolation, format, args...)
}

// ResponseError is BrokerError for the error code and the message in a response. It is nil for the code 0.
func ResponseError(code int16, message *string) error {
	return BrokerError(kerr.ErrorForCode(code), *cmp.Or(message, new("")))
}

// BrokerError returns an error with the broker's own message if it sent one, and otherwise with the
// general text of the error code.
func BrokerError(err error, message string) error {
	if err == nil || message == "" {
		return err
	}
	return &kafkaerr.Error{Code: kafkaerr.Code(err), Message: message}
}
