package topic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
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
	partitions := cmd.Flags().Int32P("partitions", "p", -1, "how many partitions; -1 is the cluster's default")
	replicas := cmd.Flags().Int16P("replication-factor", "r", -1, "how many replicas of each partition; -1 is the cluster's default")
	settings := cmd.Flags().StringArrayP("config", "c", nil, "a topic setting, as `KEY=VALUE`; may be repeated")
	mayExist := cmd.Flags().Bool("if-not-exists", false, "if the topic exists, show it as it is instead of failing")
	assignment := cmd.Flags().String("replica-assignment", "", "the `BROKERS` of each partition, preferred leader first: 1:2,2:3 is two partitions")
	dryRun := cmd.Flags().Bool("dry-run", false, "check the topic, but do not create it")
	printer := output.AddFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("replica-assignment", "partitions")
	cmd.MarkFlagsMutuallyExclusive("replica-assignment", "replication-factor")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		topic := kmsg.CreateTopicsRequestTopic{Topic: args[0], NumPartitions: *partitions, ReplicationFactor: *replicas}
		if topic.Configs, err = parseConfigs(*settings); err != nil {
			return err
		}
		if cmd.Flags().Changed("replica-assignment") {
			if topic.ReplicaAssignment, err = parseAssignment(*assignment); err != nil {
				return err
			}
		}
		created, err := create(ctx, c, topic, *dryRun, *mayExist)
		if err != nil {
			return err
		}
		return printer.Print(created, summaryTable(created))
	})
	return cmd
}

func create(ctx context.Context, c *client.Client, topic kmsg.CreateTopicsRequestTopic, dryRun, mayExist bool) (summary, error) {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics, request.ValidateOnly, request.TimeoutMillis = append(request.Topics, topic), dryRun, c.BrokerWaitMillis()
	response, err := request.RequestWith(ctx, c)
	if err == nil && len(response.Topics) != 1 {
		err = fmt.Errorf("the broker's answer is about %d topics", len(response.Topics))
	}
	if err != nil {
		return summary{}, fmt.Errorf("cannot create topic %q: %w", topic.Topic, err)
	}
	result := response.Topics[0]
	if err = kerr.ErrorForCode(result.ErrorCode); mayExist && errors.Is(err, kerr.TopicAlreadyExists) {
		existing, replication, err := lookUp(ctx, c, topic.Topic)
		return summarise(existing, replication), err
	} else if err != nil {
		return summary{}, fmt.Errorf("cannot create topic %q: %w", topic.Topic, operations.BrokerError(err, *cmp.Or(result.ErrorMessage, new(""))))
	}
	created := summary{Name: topic.Topic, PartitionCount: int(result.NumPartitions), ReplicationFactor: int(result.ReplicationFactor)}
	if !dryRun {
		created.ID = idText(result.TopicID)
	}
	return created, nil
}

// parseConfigs lets a later value replace an earlier one.
func parseConfigs(settings []string) (configs []kmsg.CreateTopicsRequestTopicConfig, _ error) {
	values := map[string]*string{}
	for _, setting := range settings {
		key, value, found := strings.Cut(setting, "=")
		if !found {
			return nil, fmt.Errorf("--config %q must be KEY=VALUE", setting)
		}
		values[strings.TrimSpace(key)] = &value
	}
	for key, value := range values {
		configs = append(configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: value})
	}
	return configs, nil
}

func parseAssignment(text string) (partitions []kmsg.CreateTopicsRequestTopicReplicaAssignment, _ error) {
	for index, list := range strings.Split(text, ",") {
		partition := kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(index)}
		for word := range strings.SplitSeq(list, ":") {
			id, err := strconv.ParseInt(strings.TrimSpace(word), 10, 32)
			if err != nil {
				return nil, fmt.Errorf("--replica-assignment has %q for a broker ID of partition %d; the form is 1:2,2:3", word, index)
			}
			partition.Replicas = append(partition.Replicas, int32(id))
		}
		partitions = append(partitions, partition)
	}
	return partitions, nil
}
