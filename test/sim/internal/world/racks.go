//go:build sim

package world

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

// rack assigns the plan's racks in turn, by a number, or returns "" if there are none.
func (w *World) rack(number int) string {
	if w.Plan.Racks == 0 {
		return ""
	}
	return fmt.Sprint("rack-", number%w.Plan.Racks)
}

// workloadOptions puts a client of the workload on the network and in a rack, so that it reads from followers too.
// The auditor has no rack, because the final state is that of the leaders.
func (w *World) workloadOptions(name string) []kgo.Opt {
	options := w.clientOptions(name)
	if i := slices.Index(w.Plan.Clients, name); i >= 0 && w.Plan.Racks > 0 {
		options = append(options, kgo.Rack(w.rack(i)), kgo.WithHooks(followerReadCounter{w}))
	}
	return options
}

// followerReadCounter shows in the table of -sim.counts how many runs had reads from followers.
type followerReadCounter struct{ w *World }

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (c followerReadCounter) OnFetchBatchRead(broker kgo.BrokerMetadata, topic string, partition int32, _ kgo.FetchBatchMetrics) {
	defer sched.Enter(sched.Current())
	sched.Enter(0)
	image := c.w.newest
	if t := image.TopicNamed(topic); t != nil {
		if p := image.Partition(metadata.TopicIDPartition{Topic: t.ID, Partition: partition}); p != nil && p.Leader != broker.NodeID {
			c.w.Count("a consumer reads from a follower")
		}
	}
}
