// Package txn has the `ikada txn` commands.
package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Command is `ikada txn`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "txn",
		Short: "Inspect transactions, and find and abort hung ones",
		Example: `  ikada txn list --open
  ikada txn hung`,
	}
	cluster := client.AddFlags(cmd)
	cluster.UsesCoordinators = true
	cmd.AddCommand(listCommand(cluster), describeCommand(cluster), producersCommand(cluster), hungCommand(cluster), abortCommand(cluster))
	return cmd
}

// transaction is a transactional ID in JSON output. Its field names are promises to scripts.
type transaction struct {
	ID            string             `json:"transactional_id"`
	State         string             `json:"state"`
	Coordinator   int32              `json:"coordinator"`
	ProducerID    int64              `json:"producer_id"`
	ProducerEpoch int16              `json:"producer_epoch"`
	TimeoutMs     int32              `json:"timeout_ms"`
	StartedMs     *int64             `json:"started_ms"`
	Partitions    map[string][]int32 `json:"partitions"`
}

const (
	transactionForm = `{transactional_id, state, coordinator, producer_id, producer_epoch,
timeout_ms, started_ms, partitions}. started_ms is null unless a transaction is open, and
partitions maps each of its topics to an array of numbers.`

	ongoing = "Ongoing"
)

// OpenStates are those in which the coordinator has yet to write markers.
var OpenStates = []string{ongoing, "PrepareCommit", "PrepareAbort", "PrepareEpochFence"}

func newTransaction(d kadm.DescribedTransaction) transaction {
	t := transaction{d.TxnID, d.State, d.Coordinator, d.ProducerID, d.ProducerEpoch, d.TimeoutMillis, nil, map[string][]int32{}}
	if slices.Contains(OpenStates, d.State) {
		t.StartedMs = admin.Known(d.StartTimestamp)
	}
	for topic, partitions := range d.Topics {
		t.Partitions[topic] = slices.Sorted(maps.Keys(partitions))
	}
	return t
}

func transactionTable(transactions ...transaction) *output.Table {
	table := output.NewTable("TRANSACTIONAL-ID", "STATE", "COORDINATOR", "PRODUCER", "EPOCH", "TIMEOUT", "STARTED")
	for _, t := range transactions {
		table.Add(t.ID, t.State, t.Coordinator, t.ProducerID, t.ProducerEpoch, time.Duration(t.TimeoutMs)*time.Millisecond, output.Time(t.StartedMs))
	}
	return table
}

// list gives the transactional IDs in some states, or in any, by name.
func list(ctx context.Context, c *client.Client, states []string) ([]transaction, error) {
	transactions := []transaction{}
	listed, err := c.ListTransactions(ctx, states)
	if err == nil && len(listed) > 0 {
		var described kadm.DescribedTransactions
		described, err = c.Admin.DescribeTransactions(ctx, listed.TransactionalIDs()...)
		for _, d := range described.Sorted() {
			if d.Err == nil && (states == nil || slices.Contains(states, d.State)) {
				transactions = append(transactions, newTransaction(d))
			} else if !errors.Is(d.Err, kerr.TransactionalIDNotFound) {
				err = cmp.Or(err, d.Err)
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list transactions: %w", err)
	}
	return transactions, nil
}

func lookUp(ctx context.Context, c *client.Client, id string) (transaction, error) {
	described, err := c.Admin.DescribeTransactions(ctx, id)
	if err = cmp.Or(err, described[id].Err); errors.Is(err, kerr.TransactionalIDNotFound) {
		return transaction{}, c.Missing(ctx, operations.Transactions, id)
	} else if err != nil {
		return transaction{}, fmt.Errorf("cannot describe transactional ID %q: %w", id, err)
	}
	return newTransaction(described[id]), nil
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List transactional IDs",
		Long:  "List transactional IDs, each with the state of its latest transaction.\n\nJSON: an array of " + transactionForm,
		Example: `  ikada txn list
  ikada txn list --open -o json`,
		Args: cobra.NoArgs,
	}
	open := cmd.Flags().Bool("open", false, "only those with a transaction that has not ended")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		var states []string
		if *open {
			states = OpenStates
		}
		transactions, err := list(ctx, c, states)
		if err != nil {
			return err
		}
		return printer.Print(transactions, transactionTable(transactions...))
	})
	return cmd
}

func describeCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "describe TRANSACTIONAL-ID",
		Short:             "Show a transaction and its partitions",
		Long:              "Show the latest transaction of a transactional ID, and its partitions.\n\nJSON: " + transactionForm,
		Example:           `  ikada txn describe billing-1`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Transactions),
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		t, err := lookUp(ctx, c, args[0])
		if err != nil {
			return err
		}
		partitions := output.NewTable("TOPIC", "PARTITIONS")
		for _, topic := range slices.Sorted(maps.Keys(t.Partitions)) {
			partitions.Add(topic, t.Partitions[topic])
		}
		return printer.Print(t, transactionTable(t), partitions)
	})
	return cmd
}
