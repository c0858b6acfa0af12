package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
)

type topicsTool struct {
	topic                                  string
	partitions                             int32
	replicas                               int16
	configs                                []string
	ifExists, ifNotExists, excludeInternal bool
	out                                    io.Writer
}

func topics() *cobra.Command {
	cmd, connect := newTool("kafka-topics", "ikada topic")
	action := chooseAction(cmd, "create", "list", "describe", "alter", "delete")
	var t topicsTool
	cmd.Flags().StringVar(&t.topic, "topic", "", "the topic's `NAME`; except with --create, a regular expression")
	cmd.Flags().Int32Var(&t.partitions, "partitions", -1, "the number of partitions, for --create and --alter")
	cmd.Flags().Int16Var(&t.replicas, "replication-factor", -1, "the number of replicas, for --create")
	cmd.Flags().StringArrayVar(&t.configs, "config", nil, "a setting as `KEY=VALUE`, for --create; may be repeated")
	cmd.Flags().BoolVar(&t.ifExists, "if-exists", false, "succeed if no topic matches")
	cmd.Flags().BoolVar(&t.ifNotExists, "if-not-exists", false, "succeed if the topic of --create exists")
	cmd.Flags().BoolVar(&t.excludeInternal, "exclude-internal", false, "leave out internal topics")
	cmd.MarkFlagsMutuallyExclusive("partitions", "list", "describe", "delete")
	for _, flag := range []string{"replication-factor", "config"} {
		cmd.MarkFlagsMutuallyExclusive(flag, "list", "describe", "alter", "delete")
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		t.out = cmd.OutOrStdout()
		switch action := action(); {
		case t.topic == "" && action != "list" && action != "describe":
			return fmt.Errorf("--%s needs --topic", action)
		case action == "alter" && t.partitions < 1:
			return errors.New("--alter needs --partitions")
		case action == "create":
			return connect(t.create)
		default:
			return connect(func(ctx context.Context, c *client.Client) error { return t.forMatches(ctx, c, action) })
		}
	}
	return cmd
}

func (t topicsTool) create(ctx context.Context, c *client.Client) error {
	configs, err := parsePairs("config", t.configs)
	if err != nil {
		return err
	}
	created, err := c.Admin.CreateTopic(ctx, t.partitions, t.replicas, configs, t.topic)
	switch {
	case t.ifNotExists && errors.Is(err, kerr.TopicAlreadyExists):
	case err != nil:
		return fmt.Errorf("cannot create topic %q: %w", t.topic, operations.BrokerError(err, created.ErrMessage))
	default:
		fmt.Fprintf(t.out, "Created topic %s.\n", t.topic)
	}
	return nil
}

func (t topicsTool) forMatches(ctx context.Context, c *client.Client, action string) error {
	pattern, err := regexp.Compile("^(?:" + strings.ReplaceAll(cmp.Or(t.topic, ".*"), ",", "|") + ")$")
	if err != nil {
		return fmt.Errorf("--topic must be a name or a regular expression: %w", err)
	}
	all, err := c.Admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return err
	}
	matches := slices.DeleteFunc(all.Sorted(), func(topic kadm.TopicDetail) bool {
		return !pattern.MatchString(topic.Topic) || topic.IsInternal && (t.excludeInternal || action == "delete" || action == "alter")
	})
	if len(matches) == 0 && t.topic != "" && action != "list" && !t.ifExists {
		return fmt.Errorf("topic %q does not exist", t.topic)
	}
	for _, topic := range matches {
		if err := t.act(ctx, c, action, topic); err != nil {
			return fmt.Errorf("cannot %s topic %q: %w", action, topic.Topic, err)
		}
	}
	return nil
}

func (t topicsTool) act(ctx context.Context, c *client.Client, action string, topic kadm.TopicDetail) error {
	switch action {
	case "describe":
		return t.describe(ctx, c, topic)
	case "delete":
		deleted, err := c.Admin.DeleteTopic(ctx, topic.Topic)
		return operations.BrokerError(err, deleted.ErrMessage)
	case "alter":
		results, err := c.Admin.UpdatePartitions(ctx, int(t.partitions), topic.Topic)
		return cmp.Or(err, operations.BrokerError(results[topic.Topic].Err, results[topic.Topic].ErrMessage))
	}
	fmt.Fprintln(t.out, topic.Topic)
	return nil
}

func (t topicsTool) describe(ctx context.Context, c *client.Client, topic kadm.TopicDetail) error {
	overrides, err := topicOverrides(ctx, c, topic.Topic)
	if err = cmp.Or(topic.Err, err); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "Topic: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n",
		topic.Topic, len(topic.Partitions), topic.Partitions.NumReplicas(), strings.Join(overrides, ","))
	for _, p := range topic.Partitions.Sorted() {
		leader := fmt.Sprint(p.Leader)
		if p.Leader < 0 {
			leader = "none"
		}
		fmt.Fprintf(t.out, "\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s\n", topic.Topic, p.Partition, leader, output.IDs(p.Replicas), output.IDs(p.ISR))
	}
	return nil
}

// topicOverrides returns a topic's own settings as KEY=VALUE.
func topicOverrides(ctx context.Context, c *client.Client, topic string) (overrides []string, err error) {
	described, err := c.Admin.DescribeTopicConfigs(ctx, topic)
	for _, resource := range described {
		err = cmp.Or(err, operations.BrokerError(resource.Err, resource.ErrMessage))
		for _, setting := range resource.Configs {
			if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
				overrides = append(overrides, setting.Key+"="+setting.MaybeValue())
			}
		}
	}
	return slices.Sorted(slices.Values(overrides)), err
}
