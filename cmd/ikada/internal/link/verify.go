package link

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

func verifyCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify NAME",
		Short: "Compare a link's records, settings and offsets with its source",
		Long: `Have the brokers read every record of the mirrors and of their sources, and compare them byte for
byte. Then compare the settings, ACLs, quotas and the groups' offsets. The exit status is 1 if
anything differs or could not be compared. Traffic may go on meanwhile, but a mirror that is
over five seconds behind counts as different. The link's throttle does not apply.

JSON: {done, partition_count, total_partitions, records, differences}.`,
		Example: `  ikada link verify move
  ikada link verify move --topics orders`,
	}
	printer := output.AddTextFlag(cmd)
	topics := cmd.Flags().String("topics", "", "compare only the topics whose whole names match this `REGEX`")
	cluster.Handle(cmd, func(_ context.Context, c *client.Client, args []string) error {
		request := admin.VerifyRequest{Name: args[0], Topics: *topics, Job: rand.Uint64()}
		var result admin.Verification
		err := client.Poll(cmd, c.Timeout, "the comparison ends within a minute", func(ctx context.Context) (_ string, _ bool, err error) {
			result, err = c.Ikada.VerifyLink(ctx, request)
			return fmt.Sprintf("compared %d of %d partitions, with %d records", result.Partitions, result.Total, result.Records), result.Done, err
		})
		if err != nil {
			return err
		}
		if len(result.Differences) == 0 {
			return printer.PrintLines(result, []string{fmt.Sprintf("No difference in %d partition(s) with %d record(s).", result.Partitions, result.Records)})
		}
		if err := printer.PrintLines(result, result.Differences); err != nil {
			return err
		}
		return fmt.Errorf("link %s has %d difference(s) from its source", args[0], len(result.Differences))
	})
	return withLinkName(cluster, cmd)
}
