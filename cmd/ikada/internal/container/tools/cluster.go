package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

// apiVersions asks every broker, and succeeds if any answers, so that one node's health check does not fail for another's sake.
func apiVersions() *cobra.Command {
	cmd, connect := newTool("kafka-broker-api-versions", "ikada cluster health")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return connect(func(ctx context.Context, c *client.Client) error {
			brokers, err := c.Admin.ListBrokers(ctx)
			for _, broker := range brokers {
				address, rack := fmt.Sprintf("%s:%d", broker.Host, broker.Port), "null"
				if broker.Rack != nil {
					rack = *broker.Rack
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%s (id: %d rack: %s) -> %s\n", address, broker.NodeID, rack, versionsOf(ctx, c, broker.NodeID, address))
			}
			return err
		})
	}
	return cmd
}

func versionsOf(ctx context.Context, c *client.Client, id int32, address string) string {
	if err := c.AwaitAnswer(ctx, address, c.Timeout/10); err != nil {
		return "ERROR: " + err.Error()
	}
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "ikada", "1"
	response, err := request.RequestWith(ctx, c.Broker(int(id)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return "ERROR: " + err.Error()
	}
	text := "(\n"
	for _, api := range response.ApiKeys {
		text += fmt.Sprintf("\t%s(%d): %d to %d\n", kmsg.NameForKey(api.ApiKey), api.ApiKey, api.MinVersion, api.MaxVersion)
	}
	return text + ")"
}

// onlyArgument accepts the one subcommand that a tool has here.
func onlyArgument(word, instead string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] != word {
			return fmt.Errorf("this image has only '%s %s', and '%s' for the rest", cmd.Name(), word, instead)
		}
		return nil
	}
}

func cluster() *cobra.Command {
	const instead = "ikada broker"
	cmd, connect := newTool("kafka-cluster cluster-id", instead)
	cmd.Args = onlyArgument("cluster-id", instead)
	file := cmd.Flags().StringP("config", "c", "", "the same as --command-config")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *file != "" {
			if err := cmd.Flags().Set("command-config", *file); err != nil {
				return err
			}
		}
		return connect(func(ctx context.Context, c *client.Client) error {
			described, err := c.Admin.BrokerMetadata(ctx)
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "Cluster ID:", described.Cluster)
			}
			return err
		})
	}
	return cmd
}

func quorum() *cobra.Command {
	const instead = "ikada cluster status"
	cmd, connect := newTool("kafka-metadata-quorum describe --status", instead)
	cmd.Args = onlyArgument("describe", instead)
	chooseAction(cmd, "status")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return connect(func(ctx context.Context, c *client.Client) error {
			described, err := c.Admin.BrokerMetadata(ctx)
			request := kmsg.NewPtrDescribeQuorumRequest()
			request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
			response, quorumErr := request.RequestWith(ctx, c)
			if err = cmp.Or(err, quorumErr); err != nil {
				return err
			}
			if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
				return cmp.Or(kerr.ErrorForCode(response.ErrorCode), errors.New("the broker describes no quorum"))
			}
			state := response.Topics[0].Partitions[0]
			if err := kerr.ErrorForCode(state.ErrorCode); err != nil {
				return err
			}
			var voters []int32
			for _, voter := range state.CurrentVoters {
				voters = append(voters, voter.ReplicaID)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "ClusterId: %s\nLeaderId: %d\nLeaderEpoch: %d\nHighWatermark: %d\nCurrentVoters: [%s]\n",
				described.Cluster, state.LeaderID, state.LeaderEpoch, state.HighWatermark, output.IDs(voters))
			return nil
		})
	}
	return cmd
}
