package txn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/operations"
)

func hungCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hung [TOPIC]",
		Short: "Find transactions that no coordinator will end",
		Long: `Find the transactions that are open in a partition but that no coordinator will end, in one
topic or in all. Each holds up consumers with read_committed until 'ikada txn abort' ends
it. A transaction that is merely long is not hung: 'ikada txn list --open' shows those.

JSON: ` + producersForm,
		Example: `  ikada txn hung
  ikada txn hung orders --partition 3`,
		Args: cobra.MaximumNArgs(1),
	}
	return withProducers(cmd, cluster, findHung)
}

// findHung looks at the partitions before and after it asks the coordinators, so that a
// transaction which ends meanwhile is not reported, whatever its age. A nil choice is all.
func findHung(ctx context.Context, c *client.Client, chosen kadm.TopicsSet) ([]producer, error) {
	layout, err := c.Layout(ctx)
	if err != nil {
		return nil, err
	}
	var online, suspect kadm.TopicsSet
	var errs []error
	for _, p := range slices.SortedFunc(maps.Keys(layout), operations.Partition.Compare) {
		switch offline := layout[p].Leader < 0; {
		case offline && p.Topic == internaltopic.Transactions:
			return nil, fmt.Errorf("cannot tell which transactions hang while %s, and so a coordinator, is offline", p)
		case chosen != nil && !chosen.Lookup(p.Topic, p.Index):
		case offline:
			errs = append(errs, fmt.Errorf("%s has no leader to ask", p))
		default:
			online.Add(p.Topic, p.Index)
		}
	}
	before, firstErr := producersOf(ctx, c, online)
	open, err := list(ctx, c, OpenStates)
	if err != nil {
		return nil, err
	}
	orphans := orphansOf(before, open)
	if len(orphans) > 0 {
		if err := checkSeesAll(ctx, c); err != nil {
			return nil, err
		}
	}
	for o := range orphans {
		suspect.Add(o.partition.Topic, o.partition.Index)
	}
	after, secondErr := producersOf(ctx, c, suspect)
	hung := slices.DeleteFunc(after, func(p producer) bool {
		return p.StartOffset == nil || !orphans[transactionStart{p.Partition, *p.StartOffset}]
	})
	return hung, errors.Join(output.FirstErrors(errs), firstErr, secondErr)
}

// transactionStart identifies a transaction by the offset of its first record in one partition.
type transactionStart struct {
	partition operations.Partition
	offset    int64
}

// orphansOf returns the transactions that are open in a partition but unknown to the coordinators. A
// transaction that is committing or aborting accounts for all partitions of its producer, because the
// coordinator lists only those that still lack a marker.
func orphansOf(producers []producer, open []transaction) map[transactionStart]bool {
	byProducer := map[int64]transaction{}
	for _, t := range open {
		byProducer[t.ProducerID] = t
	}
	orphans := map[transactionStart]bool{}
	for _, p := range producers {
		t, known := byProducer[p.ID]
		if p.StartOffset != nil && (!known || t.State == ongoing && !slices.Contains(t.Partitions[p.Topic], p.Index)) {
			orphans[transactionStart{p.Partition, *p.StartOffset}] = true
		}
	}
	return orphans
}
