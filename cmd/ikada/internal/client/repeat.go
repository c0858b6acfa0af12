package client

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/internal/operations"
)

// Repeater gives an operation Poll.
func Repeater(cmd *cobra.Command) operations.Repeater {
	return func(timeout time.Duration, interrupted string, step operations.Step) error {
		return Poll(cmd, timeout, interrupted, step)
	}
}
