package link

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/config"
)

// linkFlags say where a link copies from, and what.
type linkFlags struct {
	cmd                            *cobra.Command
	source, config, topics, groups string
	throttle                       output.Rate
}

func addLinkFlags(cmd *cobra.Command) *linkFlags {
	f := &linkFlags{cmd: cmd}
	cmd.Flags().StringVar(&f.source, "source", "", "`HOST:PORT` of a broker of the source, or several with commas, as this cluster's brokers reach them")
	cmd.Flags().StringVar(&f.config, "source-config", "", "a Kafka client's properties `FILE`, for the source's TLS and login")
	cmd.Flags().StringVar(&f.topics, "topics", "", "copy the topics whose whole names match this `REGEX`")
	cmd.Flags().StringVar(&f.groups, "groups", "", "copy the offsets of the groups whose whole names match this `REGEX`")
	cmd.Flags().Var(&f.throttle, "throttle", "the `RATE` at which each broker may fetch from the source: 50MB, 1GiB, none")
	return f
}

// request has the flags that were given. With needsSource, the file's bootstrap.servers stand in for --source.
func (f *linkFlags) request(name string, needsSource bool) (admin.LinkRequest, error) {
	request, source := admin.LinkRequest{Name: name}, f.source
	if f.config != "" {
		settings, err := config.LoadClient(f.config)
		if err != nil {
			return request, err
		}
		credentials, err := clientauth.Read(settings)
		if err != nil {
			return request, fmt.Errorf("--source-config: %w", err)
		}
		if request.Credentials = &credentials; source == "" && needsSource {
			source = settings.Bootstrap
		}
	}
	request.Source = strings.FieldsFunc(source, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(request.Source) == 0 && (needsSource || source != "") {
		return request, errors.New("name the source with --source HOST:PORT, or with bootstrap.servers in --source-config")
	}
	if f.topics != "" {
		request.Topics = &f.topics
	}
	if f.groups != "" {
		request.Groups = &f.groups
	}
	if f.cmd.Flags().Changed("throttle") {
		request.Throttle = new(int64(f.throttle))
	}
	return request, nil
}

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
	if err := printer.Print(plan, topics, sentences("LEFT OUT", plan.LeftOut)); err != nil || printer.JSON() {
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

// sentences is a table of one column.
func sentences(title string, lines []string) *output.Table {
	table := output.NewTable(title)
	for _, line := range lines {
		table.Add(line)
	}
	return table
}

func alterCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter NAME",
		Short: "Change a link's throttle, addresses, login or choice of topics",
		Long: `Change what the flags name, and keep the rest. A new address or login is tried first, and must
lead to the same cluster. A topic that --topics no longer selects stays a mirror until it is
promoted, failed over or deleted.`,
		Example: `  ikada link alter move --throttle 20MB
  ikada link alter move --source-config client.properties`,
	}
	flags, printer := addLinkFlags(cmd), output.AddTextFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		request, err := flags.request(args[0], false)
		if err != nil {
			return err
		}
		if len(request.Source) == 0 && request.Credentials == nil && request.Topics == nil && request.Groups == nil && request.Throttle == nil {
			return errors.New("say what to change, with --source, --source-config, --topics, --groups or --throttle")
		}
		return alter(ctx, c, printer, request, "Changed")
	})
	return named(cluster, cmd)
}
