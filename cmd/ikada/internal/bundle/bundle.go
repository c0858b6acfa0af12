// Package bundle has `ikada cluster bundle`, which gathers what a bug report needs into one archive.
//
// Secrets and records stay out of it because nothing asks for them: the command sends no Fetch, takes no copy of the
// metadata, and reads neither users nor the audit trail. Brokers hide the settings that are secrets. What is left is
// free text, such as log lines and errors, and redact goes over that.
package bundle

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

// Command is `ikada cluster bundle`.
func Command(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle [FILE]",
		Short: "Gather what a bug report needs into one archive, without secrets or records",
		Long: `Write a zip archive with what a bug report needs. From each broker it has the version, status,
problems, settings, log directories, metrics, goroutine stacks and latest log lines. It also has
the partitions, topics' settings, groups, open transactions, links and the backup's status.
FILE must not exist, and is by default named after the time. With - the archive goes to
standard output, and the result to standard error.

The archive has no records, passwords, keys or tokens. It does have the names of topics,
groups, users and machines, so look through it before you publish it.

The command works on a cluster that is in trouble, and for a user with few rights. It waits a
third of --timeout for each part, lists what it could not get, and succeeds if any broker
answers. Stacks and log lines need Alter on the cluster.

JSON: {file, bytes, files, missing}. files names what the archive holds, and missing is an
array of {file, cause}, one for each part that is absent or incomplete.`,
		Example: `  ikada cluster bundle
  ikada cluster bundle incident.zip --timeout 2m
  ikada cluster bundle - > incident.zip`,
		Args: cobra.MaximumNArgs(1),
	}
	printer := output.AddTextFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		now := time.Now().UTC()
		archive, err := createArchive(cmp.Or(append(args, now.Format("ikada-bundle-20060102-150405.zip"))...), cmd.OutOrStdout(), now)
		if err != nil {
			return err
		}
		defer archive.discard()
		untilSignal, release := client.UntilSignal(cmd.Context())
		defer release()
		if err := cluster.Run(untilSignal, func(ctx context.Context, c *client.Client) error { return gather(ctx, c, archive) }); err != nil {
			return fmt.Errorf("no bundle was written: %w", err)
		}
		written, err := archive.finish()
		if err != nil {
			return err
		}
		place := written.File
		if place == standardOutput {
			place = "to standard output"
			cmd.SetOut(cmd.ErrOrStderr())
		}
		lines := []string{fmt.Sprintf("wrote %s (%d files, %s)", place, len(written.Files), output.Bytes(written.Bytes))}
		for _, gap := range written.Missing {
			lines = append(lines, fmt.Sprintf("  missing from %s: %s", gap.File, gap.Cause))
		}
		return printer.PrintLines(written, lines)
	}
	return cmd
}
