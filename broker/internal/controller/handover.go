package controller

import (
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// A planned change of leader must lose no record that was acknowledged with acks=1. The controller
// therefore tries the decision out, asks the leaders that it would replace to prepare a handover,
// and only then decides. This file has the rules, and handover_calls.go the calls.

// handoverValidity is how long the controller relies on a leader's answer, counted from the call.
// The leader keeps to it for much longer, which leaves time to commit the change.
const handoverValidity = 4 * time.Second

// preparation is what is known of the replicas of a partition whose leader has prepared a handover.
type preparation struct {
	leaderEpoch int32
	asked       time.Time
	// lacking may lack acknowledged records, and silent did not answer the controller.
	lacking, silent []int32
}

// preparations is never changed once it is shared.
type preparations map[metadata.TopicIDPartition]preparation

// with returns those that are still valid, and the answers to a call that was made at asked.
func (old preparations) with(answers []metadata.PreparedTransfer, silent []int32, asked time.Time) preparations {
	next := preparations{}
	maps.Copy(next, old)
	maps.DeleteFunc(next, func(_ metadata.TopicIDPartition, p preparation) bool { return asked.Sub(p.asked) > handoverValidity })
	for _, answer := range answers {
		next[answer.Key] = preparation{answer.LeaderEpoch, asked, answer.Behind, silent}
	}
	return next
}

// handovers is a draft's view of the planned changes of leader. A draft without one makes them at once.
type handovers struct {
	now      time.Time
	prepared preparations
	// wanted collects, by leader, the handovers that the draft's decisions have had to do without.
	wanted map[int32][]metadata.LeadershipTransfer
}

func newHandovers(prepared preparations, now time.Time) *handovers {
	return &handovers{now, prepared, map[int32][]metadata.LeadershipTransfer{}}
}

// preparation reports false while the partition's leader has not prepared a handover. A leader of
// a release that cannot is taken as it is.
func (d *draft) preparation(partition *metadata.Partition) (preparation, bool) {
	if leader := d.image.Broker(partition.Leader); d.handovers == nil || leader == nil || leader.MaxLevel < version.LevelLeadershipTransfer {
		return preparation{}, true
	}
	p, found := d.handovers.prepared[partition.Key]
	if !found || p.leaderEpoch != partition.LeaderEpoch || d.handovers.now.Sub(p.asked) > handoverValidity {
		return preparation{}, false
	}
	return p, true
}

func (d *draft) wantHandover(partition *metadata.Partition, successors []int32) {
	request := metadata.LeadershipTransfer{Key: partition.Key, LeaderEpoch: partition.LeaderEpoch, Successors: successors}
	d.handovers.wanted[partition.Leader] = append(d.handovers.wanted[partition.Leader], request)
}

// planned makes a change to a partition, and reports true, unless that would pass the leadership
// to a replica that is not known to have every acknowledged record.
func (d *draft) planned(r *revision, change func()) bool {
	before := *r
	change()
	if r.Leader == before.Leader || r.Leader == r.old.Leader {
		return true
	}
	if p, ok := d.preparation(r.old); ok && !slices.Contains(p.lacking, r.Leader) && !slices.Contains(p.silent, r.Leader) {
		return true
	}
	d.wantHandover(r.old, []int32{r.Leader})
	*r = before
	return false
}
