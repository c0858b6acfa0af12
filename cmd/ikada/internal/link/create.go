package link

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

func createCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Start to mirror another cluster",
		Long: `Start to mirror a source's topics, by default all but the internal ones, and any that it gains
later. The command lists what is copied and what is not, and the copy goes on in the brokers.
--dry-run also tries to read each partition, and changes nothing.

The link's user at the source needs Read and DescribeConfigs on the topics, Describe on the
groups, and for ACLs, quotas and sizes Describe and DescribeConfigs on the cluster.

JSON: {source_cluster_id, topics, group_count, acl_count, quota_count, left_out}, where topics is
an array of {topic, partition_count, records, bytes}, with -1 for what the source does not tell.`,
		Example: `  ikada link create move --source kafka1:9092 --dry-run
  ikada link create standby --source a:9092,b:9092 --source-config client.properties --topics 'orders.*'`,
		Args: cobra.ExactArgs(1),
	}
	flags, printer := addLinkFlags(cmd), output.AddFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "only report what would be copied, and what would not")
	skipACLs := cmd.Flags().Bool("skip-acls", false, "do not copy the source's ACLs")
	skipQuotas := cmd.Flags().Bool("skip-quotas", false, "do not copy the source's quotas")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		request, err := flags.request(args[0], true)
		if err != nil {
			return err
		}
		request.DryRun, request.SkipACLs, request.SkipQuotas = *dryRun, *skipACLs, *skipQuotas
		plan, err := c.Ikada.CreateLink(ctx, request)
		if err != nil {
			return err
		}
		return printPlan(cmd, printer, request, plan)
	})
	return cmd
}

func printPlan(cmd *cobra.Command, printer output.Printer, request admin.LinkRequest, plan admin.LinkPlan) error {
	topics := output.NewTable("TOPIC", "PARTITIONS", "RECORDS", "SIZE")
	var total output.Bytes
	sized := true
	for _, topic := range plan.Topics {
		size := ""
		if sized = sized && topic.Bytes >= 0; topic.Bytes >= 0 {
			size, total = output.Bytes(topic.Bytes).String(), total+output.Bytes(topic.Bytes)
		}
		topics.Add(topic.Topic, topic.Partitions, admin.Known(topic.Records), size)
	}
	if err := printer.Print(plan, topics, output.List("LEFT OUT", plan.LeftOut)); err != nil || printer.JSON() {
		return err
	}
	size := "a size that the source does not tell"
	if sized {
		size = total.String() + " for each replica"
	}
	what := fmt.Sprintf("%d topic(s) of %s, the offsets of up to %d group(s), %d ACL(s) and %d quota(s)", len(plan.Topics), size, plan.Groups, plan.ACLs, plan.Quotas)
	if request.DryRun {
		fmt.Fprintf(cmd.OutOrStdout(), "\nThe link would copy %s. Nothing has been changed.\n", what)
	} else {
		fmt.Fprintf(cmd.OutOrStdout(), "\nLink %s copies %s. 'ikada link describe %[1]s' shows its progress.\n", request.Name, what)
	}
	return nil
}
