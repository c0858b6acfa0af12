package topic

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
)

const repairRetryPause = 200 * time.Millisecond

// repaired is the outcome in JSON output. Its field names are promises to scripts.
type repaired struct {
	operations.Partition
	Leader   int32         `json:"leader"`
	Applied  bool          `json:"applied"`
	Restored []offsetRange `json:"restored"`
	Lost     []lostRange   `json:"lost"`
	InDoubt  []int64       `json:"aborted_producer_ids"`
}

type offsetRange struct {
	First int64 `json:"first_offset"`
	Last  int64 `json:"last_offset"`
}

type lostRange struct {
	offsetRange
	Cause   string `json:"cause"`
	SavedAs string `json:"saved_as"`
}

func (r offsetRange) String() string {
	if r.First == r.Last {
		return fmt.Sprint("offset ", r.First)
	}
	return fmt.Sprintf("offsets %d to %d", r.First, r.Last)
}

func repairCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair TOPIC --partition N",
		Short: "Restore a partition's corrupt batches, or give up those that no replica has",
		Long: `Get a partition past corruption that its replicas cannot repair by themselves. The leader
checksums its whole log, which takes as long as reading it, and restores each corrupt batch
that is sound on any other replica, in sync or not. Clients are served meanwhile.

If a batch is sound on no replica, the command shows its offsets, changes nothing and fails.
With --accept-loss it gives up exactly those batches. Every other record keeps its offset,
and consumers pass the gap as they pass one that compaction leaves. The corrupt bytes are
kept in a file in the leader's directory of the partition. Nothing is given up while a
replica that may hold it is away. The command is safe to repeat.

JSON: {topic, partition, leader, applied, restored, lost, aborted_producer_ids}. restored is an
array of {first_offset, last_offset}, and lost of {first_offset, last_offset, cause, saved_as}.
applied is false if nothing was changed.`,
		Example: `  ikada topic repair orders --partition 3
  ikada topic repair orders --partition 3 --accept-loss`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Topics),
	}
	partition := cmd.Flags().Int32P("partition", "p", 0, "the partition `N` to repair")
	acceptLoss := cmd.Flags().Bool("accept-loss", false, "give up the batches that are sound on no replica")
	cobra.CheckErr(cmd.MarkFlagRequired("partition"))
	printer := output.AddTextFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if _, err := c.Choose(ctx, args, []int32{*partition}); err != nil {
			return err
		}
		request := admin.RepairRequest{Topic: args[0], Partition: *partition, AcceptLoss: *acceptLoss}
		outcome, err := awaitRepair(cmd, c, request)
		if err != nil {
			return fmt.Errorf("cannot repair partition %d of %q: %w", *partition, args[0], err)
		}
		result := describeRepair(request, outcome)
		if len(result.Lost) > 0 && !result.Applied {
			err = errors.New("nothing was changed; add --accept-loss to give up these records for good")
		}
		return errors.Join(printer.PrintLines(result, result.lines()), err)
	})
	return cmd
}

// awaitRepair follows the partition's leader until a repair has run to its end. The timeout limits
// only the time in which none is running.
func awaitRepair(cmd *cobra.Command, c *client.Client, request admin.RepairRequest) (admin.Repair, error) {
	for deadline := time.Now().Add(c.Timeout); ; {
		outcome, err := askLeader(cmd.Context(), c, request)
		switch {
		case err == nil && outcome.Running == 0:
			return outcome, nil
		case err == nil:
			if request.Resume == 0 {
				output.Report(cmd.ErrOrStderr(), errors.New("the leader is still checking its log; it goes on even if this command is stopped"))
			}
			request.Resume, deadline = outcome.Running, time.Now().Add(c.Timeout)
		case !isTransient(err) || time.Now().After(deadline) || !notify.Sleep(cmd.Context(), repairRetryPause, nil):
			return outcome, err
		}
	}
}

// isTransient reports whether a repair failed for a reason that passes by itself. Finding corruption
// starts a new leader epoch, so these are common.
func isTransient(err error) bool {
	return errors.Is(err, kerr.NotLeaderForPartition) || errors.Is(err, kerr.LeaderNotAvailable) || errors.Is(err, kerr.RequestTimedOut)
}

func askLeader(ctx context.Context, c *client.Client, request admin.RepairRequest) (admin.Repair, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	topic, err := c.Topic(ctx, request.Topic)
	if err != nil {
		return admin.Repair{}, err
	}
	if leader := topic.Partitions[request.Partition].Leader; leader >= 0 {
		return c.Ikada.At(leader).Repair(ctx, request)
	}
	return c.Ikada.Repair(ctx, request) // Any broker says why there is no leader.
}

func describeRepair(request admin.RepairRequest, outcome admin.Repair) repaired {
	result := repaired{
		Partition: operations.Partition{Topic: request.Topic, Index: request.Partition}, Leader: outcome.Leader, Applied: outcome.Applied,
		Restored: []offsetRange{}, Lost: []lostRange{}, InDoubt: append([]int64{}, outcome.InDoubt...),
	}
	for _, restored := range outcome.Restored {
		result.Restored = append(result.Restored, offsetRange(restored))
	}
	for _, lost := range outcome.Lost {
		result.Lost = append(result.Lost, lostRange{offsetRange(lost.OffsetRange), lost.Cause, lost.SavedAs})
	}
	return result
}

func (r repaired) lines() (lines []string) {
	restore, giveUp, abort := "would restore", "would give up", "would abort"
	name := fmt.Sprintf("%s-%d", r.Topic, r.Index)
	if r.Applied {
		restore, giveUp, abort = "restored", "gave up", "aborted"
	}
	for _, restored := range r.Restored {
		lines = append(lines, fmt.Sprintf("%s: %s %s from another replica", name, restore, restored))
	}
	for _, lost := range r.Lost {
		lines = append(lines, fmt.Sprintf("%s: %s %s, sound on no replica: %s", name, giveUp, lost.offsetRange, lost.Cause))
		if lost.SavedAs != "" {
			lines = append(lines, fmt.Sprintf("  the corrupt bytes are in %s on broker %d", lost.SavedAs, r.Leader))
		}
	}
	for _, id := range r.InDoubt {
		lines = append(lines, fmt.Sprintf("%s: %s a transaction of producer %d, whose outcome is lost with the transaction index", name, abort, id))
	}
	switch {
	case len(lines) == 0:
		return []string{fmt.Sprintf("%s: every record is sound on its leader, broker %d", name, r.Leader)}
	case len(r.Lost) > 0 && r.Topic == internaltopic.Transactions:
		return append(lines, "The coordinator may forget an open transaction. Afterwards, 'ikada txn hung' finds any that is left.")
	case len(r.Lost) > 0 && r.Topic == internaltopic.Offsets:
		return append(lines, "A group whose last commit is among these goes back to its commit before, or has none.")
	}
	return lines
}
