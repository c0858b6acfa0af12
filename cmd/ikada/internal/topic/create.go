package topic

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

func createCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create TOPIC",
		Short: "Create a topic",
		Long:  "Create a topic, with its replicas spread over the brokers and racks.\n\nJSON: {" + summaryFields + "}.",
		Example: `  ikada topic create orders
  ikada topic create orders --partitions 12 --replication-factor 3
  ikada topic create accounts --config cleanup.policy=compact --if-not-exists`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	partitions := cmd.Flags().Int32P("partitions", "p", -1, "how many partitions; -1 is the cluster's default")
	replicas := cmd.Flags().Int16P("replication-factor", "r", -1, "how many replicas of each partition; -1 is the cluster's default")
	settings := cmd.Flags().StringArrayP("config", "c", nil, "a topic setting, as `KEY=VALUE`; may be repeated")
	mayExist := cmd.Flags().Bool("if-not-exists", false, "if the topic exists, show it as it is instead of failing")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		name := args[0]
		configs, err := parseConfigs(*settings)
		if err != nil {
			return err
		}
		response, err := c.Admin.CreateTopic(ctx, *partitions, *replicas, configs, name)
		created := summary{Name: name, ID: idText(response.ID), PartitionCount: int(response.NumPartitions), ReplicationFactor: int(response.ReplicationFactor)}
		if *mayExist && errors.Is(err, kerr.TopicAlreadyExists) {
			existing, err := c.Topic(ctx, name)
			if err != nil {
				return err
			}
			created = summarise(existing)
		} else if err != nil {
			return fmt.Errorf("cannot create topic %q: %w", name, client.Refusal(err, response.ErrMessage))
		}
		return printer.Print(created, summaryTable(created))
	})
	return cmd
}

func parseConfigs(settings []string) (map[string]*string, error) {
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, found := strings.Cut(setting, "=")
		if !found {
			return nil, fmt.Errorf("--config %q must be KEY=VALUE", setting)
		}
		configs[strings.TrimSpace(key)] = &value
	}
	return configs, nil
}
