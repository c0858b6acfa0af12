package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations/links"
)

func reverseCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reverse NAME",
		Short: "Make an old source the mirror of the cluster that took over",
		Long: `Run this against the old source, with --source naming the Ikada cluster that has promoted or failed
over the link NAME. The topics here turn read-only at once. Their records beyond the point where
the other cluster stopped copying are saved to files, one for each topic, in the form that
'ikada produce --input json' reads. Only then are they removed, and the topics copy what the other
cluster has gained since. 'ikada link promote NAME' then moves back for good.

If the command is interrupted, run it again. 'ikada link failover NAME' gives up instead, and
leaves the topics as they were. The topics and groups are by default those of the other link.

JSON: an array of {topic, partition, offset, end, saved_records, file, undecided_records,
undecided_file}. offset is the first that the clusters do not share, and the undecided records are
those of transactions that have not ended.`,
		Example: "  ikada link reverse standby -b old:9092 --source new:9092",
		Args:    cobra.ExactArgs(1),
	}
	flags, printer := addLinkFlags(cmd), output.AddFlag(cmd)
	dir := cmd.Flags().String("save-to", "", "the `DIR` for the records that the other cluster lacks; by default NAME-unmirrored")
	ignoreProducers := cmd.Flags().Bool("ignore-producers", false, "go ahead although the topics are still being written to here")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		request, err := flags.request(args[0], true)
		if err != nil {
			return err
		}
		if !*ignoreProducers {
			if err := refuseIfInService(ctx, c, request); err != nil {
				return err
			}
		}
		if err := c.Ikada.ReverseLink(ctx, request); err != nil {
			return err
		}
		tails, err := finishReversal(cmd, c, request.Name, cmp.Or(*dir, request.Name+"-unmirrored"))
		if err != nil {
			return fmt.Errorf("%w\nthe topics are read-only and still whole; run the command again, or give up with 'ikada link failover %s'", err, request.Name)
		}
		var undecided []string
		table := output.NewTable("TOPIC", "PARTITION", "SHARED-UP-TO", "END", "SAVED-RECORDS", "FILE")
		for _, t := range tails {
			if table.Add(t.Topic, t.Index, t.Offset, t.End, t.Records, t.File); t.Undecided > 0 {
				undecided = append(undecided, fmt.Sprintf("%d of %s, in %s", t.Undecided, t.Partition, t.UndecidedFile))
			}
		}
		warn(cmd, "these records were saved apart, because their transactions have not been committed", undecided)
		return printer.Print(tails, table)
	})
	return cmd
}

// refuseIfInService refuses a cluster that is still written to, as it is after a failover by mistake.
func refuseIfInService(ctx context.Context, c *client.Client, request admin.LinkRequest) error {
	topics, err := c.Ikada.PlanReversal(ctx, request)
	if err != nil {
		return err
	}
	before, _ := c.Bounds(ctx, topics...) // A partition that does not answer takes no writes either.
	notify.Sleep(ctx, admin.QuietTime, nil)
	after, _ := c.Bounds(ctx, topics...)
	for _, topic := range topics {
		for index, now := range after[topic] {
			if _, earlier := before.Of(topic, int32(index)); earlier != nil && now.End > *earlier {
				return fmt.Errorf("topic %s is still being written to here, and would turn read-only and lose those records to files; stop its producers, "+
					"or add --ignore-producers. If this cluster should stay the main one, see 'A failover by mistake' in docs/guides/disaster-recovery.md", topic)
			}
		}
	}
	return ctx.Err()
}

func finishReversal(cmd *cobra.Command, c *client.Client, name, dir string) ([]tail, error) {
	topics, err := awaitReadOnly(cmd, c, name)
	if err != nil {
		return nil, err
	}
	ctx, release := client.UntilSignal(cmd.Context())
	defer release()
	tails, at := []tail{}, plannedCuts(topics)
	if err := lowerOffsets(ctx, c, at, true); err != nil { // This finds the consumers that still run before anything is saved.
		return nil, err
	}
	for _, topic := range topics {
		saved, err := saveTails(ctx, c, topic, dir, cmd.ErrOrStderr())
		if err != nil {
			return nil, fmt.Errorf("cannot save the records of topic %s: %w", topic.Topic, err)
		}
		tails = append(tails, saved...)
	}
	for _, t := range tails {
		if t.Offset < t.End {
			at[t.Partition] = t.Offset
		}
	}
	if err := lowerOffsets(ctx, c, at, false); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	return tails, c.Ikada.FinishReversal(ctx, admin.SavedTails{Name: name, Topics: topics})
}

// awaitReadOnly returns the reversing topics, once each partition's leader has said where its log ends for good.
func awaitReadOnly(cmd *cobra.Command, c *client.Client, name string) (topics []admin.MirrorTopic, err error) {
	deadline := time.Now().Add(c.Timeout)
	err = client.Poll(cmd, c.Timeout, "nothing has been saved yet", func(ctx context.Context) (string, bool, error) {
		link, err := links.Describe(ctx, c.Cluster, admin.LinkQuery{Name: name, Partitions: true})
		topics = slices.DeleteFunc(link.Mirrors, func(t admin.MirrorTopic) bool { return t.State != admin.MirrorReversing })
		for _, topic := range topics {
			if i := slices.IndexFunc(topic.Partitions, func(p admin.MirrorPartition) bool { return !p.Settled }); i >= 0 {
				waiting := fmt.Sprintf("partition %d of %s has no leader, or too few replicas in sync", topic.Partitions[i].Partition, topic.Topic)
				if time.Now().After(deadline) {
					return "", true, errors.New(waiting)
				}
				return "waiting: " + waiting, false, nil
			}
		}
		return "", true, err
	})
	return topics, err
}
