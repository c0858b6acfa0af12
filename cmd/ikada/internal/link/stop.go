package link

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// stoppedPartition is where a partition's mirroring has ended. Its field names are promises to scripts.
type stoppedPartition struct {
	operations.Partition
	State string `json:"state"`
	// Offset is nil for a partition that has not stopped yet, and SourceEnd if the source's end is not known.
	Offset    *int64 `json:"offset"`
	SourceEnd *int64 `json:"source_end"`
	Aborted   int32  `json:"aborted_transactions"`
}

const stopForm = `

JSON: an array of {topic, partition, state, offset, source_end, aborted_transactions}. offset is the
first that was not copied, and source_end where the source was last seen to end, or null.`

func promoteCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote NAME",
		Short: "Make the mirrors writable, once they have everything",
		Long: `Stop the source's producers and consumers first. This waits until the mirrors have every record,
no transaction is open, no group that reads them has members at the source, and the source has had
no write for two seconds. It then copies the groups' offsets a last time, and makes the topics
ordinary ones. If it gives up, it says why, and nothing has changed.

Until the link is deleted, any later write to the source shows as a problem in 'ikada link
describe' and 'ikada cluster health'.` + stopForm,
		Example: `  ikada link promote move
  ikada link promote move --topics 'orders.*'`,
	}
	s := newStopper(cluster, cmd)
	cmd.Flags().BoolVar(&s.request.IgnoreConsumers, "ignore-consumers", false, "go ahead although groups at the source have members, whose later commits are not copied")
	return named(cluster, cmd)
}

func failoverCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "failover NAME",
		Short: "Make the mirrors writable at once, without the source",
		Long: `Stop copying, abort the transactions that are open in the mirrors, and make the topics ordinary
ones. Records that had not been copied stay at the source. Partitions stop independently, so a
transaction may be committed in one and aborted in another. Groups go on from their last copied
offsets, and may read some records again. This cannot be undone, but see 'ikada link reverse'.` + stopForm,
		Example: "  ikada link failover standby",
	}
	newStopper(cluster, cmd).request.Failover = true
	return named(cluster, cmd)
}

// stopper runs a promotion or a failover.
type stopper struct {
	cmd     *cobra.Command
	printer output.Printer
	request admin.StopRequest
	wait    time.Duration
}

func newStopper(cluster *client.Flags, cmd *cobra.Command) *stopper {
	s := &stopper{cmd: cmd, printer: output.AddFlag(cmd)}
	cmd.Flags().StringVar(&s.request.Topics, "topics", "", "only the topics whose whole names match this `REGEX`; the link goes on with the others")
	cmd.Flags().DurationVar(&s.wait, "wait", time.Minute, "give up after this long without progress")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s.request.Name = args[0]
		// Only a leader that is still copying knows where its source ended.
		before, err := describe(ctx, c, s.request.Name, true)
		if err != nil {
			return err
		}
		stop, err := s.stop(c)
		if err != nil {
			return err
		}
		return s.awaitWritable(c, stop, before)
	})
	return s
}

// stop repeats the request for as long as the lag falls.
func (s *stopper) stop(c *client.Client) (stop admin.Stop, err error) {
	lowestLag, progressAt := int64(math.MaxInt64), time.Now()
	interrupted := fmt.Sprintf("'ikada link describe %s' shows whether the topics are still mirrors", s.request.Name)
	err = client.Poll(s.cmd, c.Timeout, interrupted, func(ctx context.Context) (_ string, _ bool, err error) {
		if stop, err = c.Ikada.StopLink(ctx, s.request); err != nil || len(stop.Obstacles) == 0 {
			return "", true, err
		}
		if stop.Lag.Records < lowestLag {
			lowestLag, progressAt = stop.Lag.Records, time.Now()
		}
		if time.Since(progressAt) >= s.wait {
			return "", true, errors.Join(errors.New("nothing has been promoted, for these reasons"), output.FirstErrors(asErrors(stop.Obstacles)),
				fmt.Errorf("only for a topic that can never catch up, 'ikada link failover %s --topics TOPIC' goes on with what is here", s.request.Name))
		}
		return fmt.Sprintf("waiting, %d record(s) behind: %s", stop.Lag.Records, strings.Join(stop.Obstacles[:min(3, len(stop.Obstacles))], "; ")), false, nil
	})
	return stop, err
}

func asErrors(sentences []string) (errs []error) {
	for _, sentence := range sentences {
		errs = append(errs, errors.New(sentence))
	}
	return errs
}

// awaitWritable waits until the topics take writes, and prints where each partition has stopped.
func (s *stopper) awaitWritable(c *client.Client, stop admin.Stop, before admin.Link) error {
	var partitions []stoppedPartition
	fewest, progressAt, stopping := math.MaxInt, time.Now(), 0
	err := client.Poll(s.cmd, c.Timeout, "the topics become writable all the same", func(ctx context.Context) (string, bool, error) {
		link, err := describe(ctx, c, s.request.Name, true)
		if partitions, stopping = stoppedPartitions(link, before, stop.Topics); stopping < fewest {
			fewest, progressAt = stopping, time.Now()
		}
		return fmt.Sprintf("%d of %d partitions take writes", len(partitions)-stopping, len(partitions)), stopping == 0 || time.Since(progressAt) >= s.wait, err
	})
	if err != nil {
		return err
	}
	table := output.NewTable("TOPIC", "PARTITION", "STATE", "STOPPED-AT", "SOURCE-END", "ABORTED-TRANSACTIONS")
	for _, p := range partitions {
		table.Add(p.Topic, p.Index, p.State, p.Offset, p.SourceEnd, p.Aborted)
	}
	failures := asErrors(stop.Warnings)
	if stopping > 0 {
		failures = append(failures, fmt.Errorf("%d partition(s) take writes only once they have a leader and enough replicas in sync; see 'ikada cluster health'", stopping))
	}
	if s.request.Failover {
		warn(s.cmd, "the source may have records that are not here", possibleLosses(before, stop.Topics))
	} else {
		warn(s.cmd, "the link has left these out", before.LeftOut)
	}
	return errors.Join(s.printer.Print(partitions, table), output.FirstErrors(failures))
}

// possibleLosses describes those of the topics, which are in order, that were not known to be complete.
func possibleLosses(link admin.Link, topics []string) (losses []string) {
	for _, topic := range link.Mirrors {
		if _, chosen := slices.BinarySearch(topics, topic.Topic); chosen && topic.Lag.Records+int64(topic.Lag.Unknown) > 0 {
			age := time.Duration(topic.Lag.Seconds * float64(time.Second)).Round(100 * time.Millisecond)
			loss := fmt.Sprintf("topic %s was last known to be complete %s ago", topic.Topic, age)
			if topic.Lag.Records > 0 {
				loss += fmt.Sprintf(", and lacks at least %d record(s)", topic.Lag.Records)
			}
			losses = append(losses, loss)
		}
	}
	return losses
}

// stoppedPartitions lists the partitions of the topics, which are in order, and counts those that take no writes yet.
func stoppedPartitions(link, before admin.Link, topics []string) (partitions []stoppedPartition, stopping int) {
	sourceEnds := map[operations.Partition]*int64{}
	for _, topic := range before.Mirrors {
		for _, p := range topic.Partitions {
			sourceEnds[operations.Partition{Topic: topic.Topic, Index: p.Partition}] = output.Known(p.SourceEnd)
		}
	}
	partitions = []stoppedPartition{}
	for _, topic := range link.Mirrors {
		if _, chosen := slices.BinarySearch(topics, topic.Topic); !chosen {
			continue
		}
		for _, p := range topic.Partitions {
			name := operations.Partition{Topic: topic.Topic, Index: p.Partition}
			stopped := stoppedPartition{name, p.State, output.Known(p.StopOffset), sourceEnds[name], p.Aborted}
			if p.State != admin.MirrorPromoted && p.State != admin.MirrorFailedOver {
				stopping++
			} else if p.State == admin.MirrorPromoted || stopped.SourceEnd != nil && *stopped.SourceEnd < p.StopOffset {
				stopped.SourceEnd = stopped.Offset
			}
			partitions = append(partitions, stopped)
		}
	}
	return partitions, stopping
}
