package topic

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations/topics"
)

func createCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create TOPIC",
		Short: "Create a topic",
		Long:  "Create a topic, with its replicas spread over the brokers and racks.\n\nJSON: {" + summaryFields + "}.",
		Example: `  ikada topic create orders
  ikada topic create orders --partitions 12 --replication-factor 3
  ikada topic create accounts --config cleanup.policy=compact --if-not-exists
  ikada topic create pinned --replica-assignment 1:2,2:3 --dry-run`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	partitions := cmd.Flags().Int32P("partitions", "p", topics.ClusterDefault, "how many partitions; -1 is the cluster's default")
	replicas := cmd.Flags().Int16P("replication-factor", "r", topics.ClusterDefault, "how many replicas of each partition; -1 is the cluster's default")
	settings := cmd.Flags().StringArrayP("config", "c", nil, "a topic setting, as `KEY=VALUE`, such as retention.ms=7d; may be repeated")
	mayExist := cmd.Flags().Bool("if-not-exists", false, "if the topic exists, show it as it is instead of failing")
	assignment := cmd.Flags().String("replica-assignment", "", "the `BROKERS` of each partition, preferred leader first: 1:2,2:3 is two partitions")
	dryRun := cmd.Flags().Bool("dry-run", false, "check the topic, but do not create it")
	printer := output.AddFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("replica-assignment", "partitions")
	cmd.MarkFlagsMutuallyExclusive("replica-assignment", "replication-factor")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		request := topics.CreateRequest{Name: args[0], Partitions: *partitions, ReplicationFactor: *replicas, DryRun: *dryRun}
		if request.Settings, err = parseConfigs(*settings); err != nil {
			return err
		}
		if cmd.Flags().Changed("replica-assignment") {
			if request.Assignment, err = parseAssignment(*assignment); err != nil {
				return err
			}
		}
		created, err := topics.Create(ctx, c.Cluster, request)
		if *mayExist && errors.Is(err, kerr.TopicAlreadyExists) {
			var existing topics.Found
			existing, err = topics.Find(ctx, c.Cluster, request.Name)
			created = existing.Summary
		}
		if err != nil {
			return err
		}
		return printer.Print(created, summaryTable(created))
	})
	return cmd
}

// parseConfigs lets a later value replace an earlier one.
func parseConfigs(settings []string) (map[string]string, error) {
	values := map[string]string{}
	for _, setting := range settings {
		key, value, found := strings.Cut(setting, "=")
		if !found {
			return nil, fmt.Errorf("--config %q must be KEY=VALUE", setting)
		}
		values[strings.TrimSpace(key)] = value
	}
	return values, nil
}

func parseAssignment(text string) (partitions [][]int32, _ error) {
	for index, list := range strings.Split(text, ",") {
		var replicas []int32
		for word := range strings.SplitSeq(list, ":") {
			id, err := strconv.ParseInt(strings.TrimSpace(word), 10, 32)
			if err != nil {
				return nil, fmt.Errorf("--replica-assignment has %q for a broker ID of partition %d; the form is 1:2,2:3", word, index)
			}
			replicas = append(replicas, int32(id))
		}
		partitions = append(partitions, replicas)
	}
	return partitions, nil
}
