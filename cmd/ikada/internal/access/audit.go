package access

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/operations/trail"
)

// maxAuditDetails is how many of an event's changes its row lists.
const maxAuditDetails = 12

// Audit returns the command that reads the audit trail.
func Audit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show who changed what, and who was refused",
		Long: `List the events of the audit trail, oldest first: the changes to topics, settings, offsets, users,
ACLs, quotas, brokers, links and backups, and the failed logins and denials. With ACLs, this
needs READ on the topic __ikada_audit. The exit status is 1 if a part of the trail cannot be read.

JSON: {events, more, problems}.`,
		Example: `  ikada audit --since 24h
  ikada audit --principal alice --kind changes
  ikada audit --resource topic:orders -o json`,
		Args: cobra.NoArgs,
	}
	cluster, printer := client.AddFlags(cmd), output.AddFlag(cmd)
	var query trail.Query
	cmd.Flags().StringVar(&query.Since, "since", "", "only from this `TIME` on: 2026-03-01T09:30:00Z, 2026-03-01 in local time, or a time ago such as 15m or 7d")
	cmd.Flags().StringVar(&query.Until, "until", "", "only up to this `TIME`")
	cmd.Flags().StringVar(&query.User, "principal", "", "only what this `USER` did")
	cmd.Flags().StringVar(&query.Resource, "resource", "", "only the resource with this `NAME`, or TYPE:NAME, or TYPE: for all of a type")
	cmd.Flags().StringVar(&query.Outcome, "outcome", "", "only events with this `OUTCOME`: succeeded, failed, denied, partial or unknown")
	kind := output.AddChoice(cmd, "kind", "", "kind of event", "all", "changes", "offsets", "refusals")
	limit := cmd.Flags().Int("limit", 1000, "list only the latest `COUNT` events of each kind; 0 lists all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		kinds, err := audit.ParseKinds(kind.String())
		if err != nil {
			return err
		}
		filter, err := query.Filter(time.Now(), "--")
		if err != nil {
			return err
		}
		if *limit < 0 {
			return fmt.Errorf("--limit is a number of events, or 0 for all, not %d", *limit)
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			found, err := c.Ikada.Audit(ctx, filter, kinds, *limit)
			if err != nil {
				return err
			}
			table := output.NewTable("TIME", "USER", "FROM", "ACTION", "RESOURCE", "OUTCOME", "DETAILS")
			for _, e := range found.Events {
				table.Add(e.Time, e.User, e.Address, e.Action, e.Resource, e.Outcome, strings.Join(e.FirstDetails(maxAuditDetails), "; "))
			}
			if err := printer.Print(found, table); err != nil {
				return err
			}
			if found.More {
				output.Report(cmd.ErrOrStderr(), fmt.Errorf("there are earlier events than the latest %d of each kind; raise --limit, or set it to 0", *limit))
			}
			if len(found.Problems) > 0 {
				return errors.New(strings.Join(found.Problems, "\n"))
			}
			return nil
		})
	}
	return cmd
}
