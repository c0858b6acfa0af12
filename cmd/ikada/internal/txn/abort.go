package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
)

func abortCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abort [TRANSACTIONAL-ID]",
		Short: "Abort an open or a hung transaction",
		Long: `Abort the open transaction of a transactional ID, in all its partitions. Its producer is
fenced, and must start again.

To abort a transaction that hangs in one partition, give the topic, partition and start
offset that 'ikada txn hung' shows. The command refuses to abort a transaction in this way
if a coordinator still tracks it, because it could still commit in other partitions.

JSON: for a transactional ID, as in 'ikada txn describe'; for a hung transaction, as in
'ikada txn hung'. Both show the transaction as it was before the abort.`,
		Example: `  ikada txn abort billing-1
  ikada txn abort --topic orders --partition 3 --start-offset 1500`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Transactions),
	}
	var start transactionStart
	cmd.Flags().StringVar(&start.partition.Topic, "topic", "", "the `TOPIC` in which the transaction hangs")
	cmd.Flags().Int32VarP(&start.partition.Index, "partition", "p", 0, "the `PARTITION` in which the transaction hangs")
	cmd.Flags().Int64Var(&start.offset, "start-offset", 0, "the `OFFSET` of the hung transaction's first record")
	printer := output.AddFlag(cmd)
	cmd.MarkFlagsRequiredTogether("topic", "partition", "start-offset")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("topic", cluster.Complete(operations.Topics)))
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if (len(args) > 0) == cmd.Flags().Changed("topic") {
			return errors.New("give either a transactional ID, or --topic, --partition and --start-offset")
		}
		if len(args) > 0 {
			t, err := abortOpen(ctx, c, args[0])
			if err != nil {
				return err
			}
			return printer.Print(t, transactionTable(t))
		}
		p, err := abortHung(ctx, c, start)
		if err != nil {
			return err
		}
		return printProducers(printer, []producer{p})
	})
	return cmd
}

// abortOpen takes the transactional ID over, as a new instance of its producer would.
func abortOpen(ctx context.Context, c *client.Client, id string) (transaction, error) {
	t, err := lookUp(ctx, c, id)
	if err != nil {
		return t, err
	}
	if t.State != ongoing {
		return t, fmt.Errorf("transactional ID %q has no transaction to abort: its state is %s", id, t.State)
	}
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, t.TimeoutMs
	for pause := (notify.Backoff{Limit: 250 * time.Millisecond}); ; {
		response, err := request.RequestWith(ctx, c)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err == nil {
			return t, nil
		}
		// The coordinator answers so until it has written the markers.
		if !errors.Is(err, kerr.ConcurrentTransactions) || !pause.Wait(ctx, nil) {
			return t, fmt.Errorf("cannot finish aborting the transaction of %q: %w", id, err)
		}
	}
}

func abortHung(ctx context.Context, c *client.Client, start transactionStart) (producer, error) {
	chosen, err := c.Choose(ctx, []string{start.partition.Topic}, []int32{start.partition.Index})
	if err != nil {
		return producer{}, err
	}
	hung, err := findHung(ctx, c, chosen)
	if err != nil {
		return producer{}, err
	}
	at := slices.IndexFunc(hung, start.matches)
	if at < 0 {
		return producer{}, notHung(ctx, c, chosen, start)
	}
	p := hung[at]
	marker := kadm.TxnMarkers{ProducerID: p.ID, ProducerEpoch: p.Epoch, CoordinatorEpoch: *cmp.Or(p.CoordinatorEpoch, new(int32)), Topics: chosen}
	responses, err := c.Admin.WriteTxnMarkers(ctx, marker)
	if err = cmp.Or(err, responses[p.ID].Topics[p.Topic].Partitions[p.Index].Err); err != nil {
		return p, fmt.Errorf("cannot abort the transaction in %s: %w", p.Partition, err)
	}
	return p, nil
}

func (o transactionStart) matches(p producer) bool {
	return p.StartOffset != nil && *p.StartOffset == o.offset
}

func notHung(ctx context.Context, c *client.Client, chosen kadm.TopicsSet, start transactionStart) error {
	producers, err := producersOf(ctx, c, chosen)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(producers, start.matches); at >= 0 {
		return fmt.Errorf("the transaction of producer %d is not hung; abort it whole by its transactional ID, which 'ikada txn list --open' shows", producers[at].ID)
	}
	return fmt.Errorf("no open transaction starts at offset %d of %s; 'ikada txn hung' shows those that hang", start.offset, start.partition)
}
