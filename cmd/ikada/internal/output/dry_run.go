package output

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

type previewKey struct{}

// AsPreview returns the context for a dry run whose output is shown above the question whether to go ahead.
func AsPreview(ctx context.Context) context.Context {
	return context.WithValue(ctx, previewKey{}, true)
}

// ReportDryRun writes a dry run's note that it has changed nothing, and then the effect of a real run, which may be empty.
// A preview gets only the effect, because the note would mislead just above the question.
func ReportDryRun(cmd *cobra.Command, note, effect string) {
	if cmd.Context().Value(previewKey{}) == nil {
		Report(cmd.ErrOrStderr(), errors.New(note+effect))
	} else if effect != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), effect)
	}
}
