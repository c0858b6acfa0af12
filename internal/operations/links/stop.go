package links

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// shownObstacles is how many reasons the error of a promotion lists.
const shownObstacles = 20

// StoppedPartition is where a partition's mirroring has ended.
type StoppedPartition struct {
	operations.Partition
	State     string `json:"state"`
	Offset    *int64 `json:"stop_offset" doc:"The first that was not copied. Null if the partition has not stopped yet."`
	SourceEnd *int64 `json:"source_end_offset" doc:"Where the source was last seen to end."`
	Aborted   int32  `json:"aborted_transactions"`
}

// Stopped is the outcome of a promotion or a failover.
type Stopped struct {
	Partitions []StoppedPartition `json:"partitions"`
	Losses     []string           `json:"possible_losses" doc:"After a failover, a sentence for each topic that may lack records."`
	LeftOut    []string           `json:"left_out"`
	Warnings   []string           `json:"warnings" doc:"Late writes to the source, and partitions that take no writes yet."`
}

// Stop promotes a link's topics or fails them over, and waits until they take writes. It gives up on each of the two
// after patience without progress. ctx is only for the first request.
func Stop(ctx context.Context, c *operations.Cluster, request admin.StopRequest, patience time.Duration, repeat operations.Repeater) (Stopped, error) {
	// Only a leader that is still copying knows where its source ended.
	before, err := Describe(ctx, c, admin.LinkQuery{Name: request.Name, Partitions: true})
	if err != nil {
		return Stopped{}, err
	}
	s := stopper{c, request, patience, repeat}
	stop, err := s.stop()
	if err != nil {
		return Stopped{}, err
	}
	partitions, stopping, err := s.awaitWritable(stop.Topics, before)
	stopped := Stopped{Partitions: partitions, LeftOut: before.LeftOut, Warnings: stop.Warnings}
	if stopping > 0 {
		stopped.Warnings = append(stopped.Warnings,
			fmt.Sprintf("%d partition(s) take writes only once they have a leader and enough replicas in sync; see 'ikada cluster health'", stopping))
	}
	if request.Failover {
		stopped.Losses = append(previewOf(before, among(stop.Topics)).losses(), missedTombstones(before, among(stop.Topics))...)
	}
	return stopped, err
}

// missedTombstones describes the chosen topics that may be stale.
func missedTombstones(link admin.Link, chosen func(string) bool) (losses []string) {
	for _, topic := range link.Mirrors {
		if chosen(topic.Topic) && slices.ContainsFunc(topic.Partitions, func(p admin.MirrorPartition) bool { return p.MayBeStale }) {
			losses = append(losses, fmt.Sprintf("topic %s may have missed tombstones, and so may have keys that the source has deleted", topic.Topic))
		}
	}
	return losses
}

// among selects the names of a sorted list.
func among(names []string) func(string) bool {
	return func(name string) bool {
		_, found := slices.BinarySearch(names, name)
		return found
	}
}

// stopper runs a promotion or a failover.
type stopper struct {
	cluster  *operations.Cluster
	request  admin.StopRequest
	patience time.Duration
	repeat   operations.Repeater
}

// stop repeats the request for as long as the lag falls.
func (s stopper) stop() (stop admin.Stop, err error) {
	lowestLag, progressAt := int64(math.MaxInt64), time.Now()
	interrupted := fmt.Sprintf("'ikada link describe %s' shows whether the topics are still mirrors", s.request.Name)
	err = s.repeat(s.cluster.Timeout, interrupted, func(ctx context.Context) (_ string, _ bool, err error) {
		if stop, err = s.cluster.Ikada.StopLink(ctx, s.request); err != nil || len(stop.Obstacles) == 0 {
			return "", true, err
		}
		if stop.Lag.Records < lowestLag {
			lowestLag, progressAt = stop.Lag.Records, time.Now()
		}
		if time.Since(progressAt) >= s.patience {
			return "", true, s.errObstacles(stop.Obstacles)
		}
		return fmt.Sprintf("waiting, %d record(s) behind: %s", stop.Lag.Records, strings.Join(stop.Obstacles[:min(3, len(stop.Obstacles))], "; ")), false, nil
	})
	return stop, err
}

func (s stopper) errObstacles(obstacles []string) error {
	shown := operations.CutEach(obstacles[:min(len(obstacles), shownObstacles)])
	if len(obstacles) > shownObstacles {
		shown = append(shown, fmt.Sprintf("and %d more", len(obstacles)-shownObstacles))
	}
	return operations.Conflict("nothing has been promoted, for these reasons\n%s\n"+
		"only for a topic that can never catch up, 'ikada link failover %s --topics TOPIC' goes on with what is here", strings.Join(shown, "\n"), s.request.Name)
}

// awaitWritable returns where each partition of the topics has stopped, and how many take no writes yet.
func (s stopper) awaitWritable(topics []string, before admin.Link) (partitions []StoppedPartition, stopping int, err error) {
	fewest, progressAt := math.MaxInt, time.Now()
	err = s.repeat(s.cluster.Timeout, "the topics become writable all the same", func(ctx context.Context) (string, bool, error) {
		link, err := Describe(ctx, s.cluster, admin.LinkQuery{Name: s.request.Name, Partitions: true})
		if partitions, stopping = stoppedPartitions(link, before, among(topics)); stopping < fewest {
			fewest, progressAt = stopping, time.Now()
		}
		return fmt.Sprintf("%d of %d partitions take writes", len(partitions)-stopping, len(partitions)), stopping == 0 || time.Since(progressAt) >= s.patience, err
	})
	return partitions, stopping, err
}

// stoppedPartitions lists the partitions of the chosen topics, and counts those that take no writes yet.
func stoppedPartitions(link, before admin.Link, chosen func(string) bool) (partitions []StoppedPartition, stopping int) {
	sourceEnds := map[operations.Partition]*int64{}
	for _, topic := range before.Mirrors {
		for _, p := range topic.Partitions {
			sourceEnds[operations.Partition{Topic: topic.Topic, Index: p.Partition}] = admin.Known(p.SourceEnd)
		}
	}
	partitions = []StoppedPartition{}
	for _, topic := range link.Mirrors {
		if !chosen(topic.Topic) {
			continue
		}
		for _, p := range topic.Partitions {
			name := operations.Partition{Topic: topic.Topic, Index: p.Partition}
			stopped := StoppedPartition{name, p.State, admin.Known(p.StopOffset), sourceEnds[name], p.Aborted}
			if !takesWrites(p.State) {
				stopping++
			} else if p.State == admin.MirrorPromoted || stopped.SourceEnd != nil && *stopped.SourceEnd < p.StopOffset {
				stopped.SourceEnd = stopped.Offset
			}
			partitions = append(partitions, stopped)
		}
	}
	return partitions, stopping
}
