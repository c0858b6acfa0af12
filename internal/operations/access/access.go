// Package access administers who may use a cluster, and how much: users, ACLs and quotas.
package access

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/operations"
)

// Spelling turns the JSON name of a request's field into what the user has typed for it, such as a flag.
// Errors use it to say which field to change.
type Spelling func(field string) string

// AsJSON is the Spelling for a caller that uses the JSON names.
func AsJSON(field string) string { return field }

// refused returns the error in a response, or nil.
func refused(code int16, message *string) error {
	return operations.BrokerError(kerr.ErrorForCode(code), *cmp.Or(message, new("")))
}
