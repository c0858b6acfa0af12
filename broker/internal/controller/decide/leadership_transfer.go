package decide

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

// transferValidity is how long the controller relies on a leader's answer, counted from the call.
// The leader keeps to it for much longer, which leaves time to commit the change.
const transferValidity = 4 * time.Second

// preparedTransfer is what is known of the replicas of a partition whose leader has prepared a handover.
type preparedTransfer struct {
	leaderEpoch int32
	asked       time.Time
	// behind may lack acknowledged records, and unresponsive did not answer the controller.
	behind, unresponsive []int32
}

// PreparedTransfers is never changed once it is shared.
type PreparedTransfers map[metadata.TopicIDPartition]preparedTransfer

// With returns those that are still valid, and the answers to a call that was made at asked.
func (old PreparedTransfers) With(answers []metadata.PreparedTransfer, unresponsive []int32, asked time.Time) PreparedTransfers {
	next := PreparedTransfers{}
	maps.Copy(next, old)
	maps.DeleteFunc(next, func(_ metadata.TopicIDPartition, p preparedTransfer) bool {
		return asked.Sub(p.asked) > transferValidity
	})
	for _, answer := range answers {
		next[answer.Key] = preparedTransfer{answer.LeaderEpoch, asked, answer.Behind, unresponsive}
	}
	return next
}

// transferState is a draft's view of the planned changes of leader. A draft without one makes them at once.
type transferState struct {
	now      time.Time
	prepared PreparedTransfers
	// wanted collects, by leader, the handovers that the draft's decisions have had to do without.
	wanted map[int32][]metadata.LeadershipTransfer
}

func newTransferState(prepared PreparedTransfers, now time.Time) *transferState {
	return &transferState{now, prepared, map[int32][]metadata.LeadershipTransfer{}}
}

// TransfersNeeded runs a decision on a throwaway draft, and returns the leadership transfers that it
// needs, by the ID of the current leader. It ignores those that are already prepared, because they
// might expire before the decision is made for real.
func TransfersNeeded(in Inputs, decision func(*Draft)) map[int32][]metadata.LeadershipTransfer {
	in.Prepared = nil
	trial := NewDraft(in)
	decision(trial)
	return trial.transfers.wanted
}

// AwaitsTransfers reports whether a decision on this draft has left a change of leader undone,
// because its transfer was not prepared.
func (d *Draft) AwaitsTransfers() bool { return len(d.transfers.wanted) > 0 }

// preparedTransfer reports false while the partition's leader has not prepared a handover. A leader of
// a release that cannot is taken as it is.
func (d *Draft) preparedTransfer(partition *metadata.Partition) (preparedTransfer, bool) {
	if leader := d.image.Broker(partition.Leader); d.transfers == nil || leader == nil || leader.MaxLevel < version.LevelLeadershipTransfer {
		return preparedTransfer{}, true
	}
	p, found := d.transfers.prepared[partition.Key]
	if !found || p.leaderEpoch != partition.LeaderEpoch || d.transfers.now.Sub(p.asked) > transferValidity {
		return preparedTransfer{}, false
	}
	return p, true
}

func (d *Draft) wantTransfer(partition *metadata.Partition, successors []int32) {
	request := metadata.LeadershipTransfer{Key: partition.Key, LeaderEpoch: partition.LeaderEpoch, Successors: successors}
	d.transfers.wanted[partition.Leader] = append(d.transfers.wanted[partition.Leader], request)
}

// changeLeaderSafely makes a change to a partition, and reports true, unless that would pass the leadership
// to a replica that is not known to have every acknowledged record.
func (d *Draft) changeLeaderSafely(c *partitionChange, change func()) bool {
	before := *c
	change()
	if c.Leader == before.Leader || c.Leader == c.old.Leader {
		return true
	}
	if p, ok := d.preparedTransfer(c.old); ok && !slices.Contains(p.behind, c.Leader) && !slices.Contains(p.unresponsive, c.Leader) {
		return true
	}
	d.wantTransfer(c.old, []int32{c.Leader})
	*c = before
	return false
}
