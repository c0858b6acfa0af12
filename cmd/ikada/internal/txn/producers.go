package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// producer is what a partition knows of one, in JSON output. Its field names are promises to scripts.
type producer struct {
	operations.Partition
	ID               int64  `json:"producer_id"`
	Epoch            int16  `json:"producer_epoch"`
	LastSequence     *int32 `json:"last_sequence"`
	LastTimestampMs  *int64 `json:"last_timestamp_ms"`
	CoordinatorEpoch *int32 `json:"coordinator_epoch"`
	StartOffset      *int64 `json:"transaction_start_offset"`
}

const producersForm = `an array of {topic, partition, producer_id, producer_epoch, last_sequence,
last_timestamp_ms, coordinator_epoch, transaction_start_offset}; the last four may be null.`

// producersOf gives what it could get, even with an error.
func producersOf(ctx context.Context, c *client.Client, partitions kadm.TopicsSet) ([]producer, error) {
	producers := []producer{}
	if len(partitions) == 0 { // to Admin, none means all
		return producers, nil
	}
	topics, err := c.Admin.DescribeProducers(ctx, partitions)
	var errs []error
	if err != nil {
		errs = append(errs, fmt.Errorf("cannot get the producers of every partition: %w", err))
	}
	for _, described := range topics.SortedPartitions() {
		at := operations.Partition{Topic: described.Topic, Index: described.Partition}
		if described.Err != nil {
			errs = append(errs, fmt.Errorf("cannot get the producers of %s: %w", at, operations.BrokerError(described.Err, described.ErrMessage)))
		}
		for _, p := range described.ActiveProducers.Sorted() {
			producers = append(producers, producer{
				at, p.ProducerID, p.ProducerEpoch, admin.Known(p.LastSequence), admin.Known(p.LastTimestamp),
				admin.Known(p.CoordinatorEpoch), admin.Known(p.CurrentTxnStartOffset),
			})
		}
	}
	return producers, output.FirstErrors(errs)
}

func printProducers(printer output.Printer, producers []producer) error {
	table := output.NewTable("TOPIC", "PARTITION", "PRODUCER", "EPOCH", "SEQUENCE", "LAST-WRITE", "START-OFFSET")
	for _, p := range producers {
		table.Add(p.Topic, p.Index, p.ID, p.Epoch, p.LastSequence, output.Time(p.LastTimestampMs), p.StartOffset)
	}
	return printer.Print(producers, table)
}

func producersCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "producers TOPIC",
		Short: "List the producers that a topic's partitions remember",
		Long: `List the idempotent and transactional producers that a topic's partitions remember. The
start offset is that of a producer's open transaction; consumers with read_committed stop
at the lowest one.

JSON: ` + producersForm,
		Example: `  ikada txn producers orders
  ikada txn producers orders --partition 3 -o json`,
		Args: cobra.ExactArgs(1),
	}
	return withProducers(cmd, cluster, producersOf)
}

// withProducers makes cmd print what find gives for the partitions that its arguments choose.
func withProducers(cmd *cobra.Command, cluster *client.Flags, find func(context.Context, *client.Client, kadm.TopicsSet) ([]producer, error)) *cobra.Command {
	cmd.ValidArgsFunction = cluster.Complete(operations.Topics)
	partitions := cmd.Flags().Int32SliceP("partition", "p", nil, "only these `PARTITIONS` of the topic")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		chosen, err := c.Choose(ctx, args, *partitions)
		if err != nil {
			return err
		}
		producers, err := find(ctx, c, chosen)
		if err != nil && len(producers) == 0 {
			return err
		}
		return errors.Join(err, printProducers(printer, producers))
	})
	return cmd
}
