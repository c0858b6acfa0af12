package decide

import (
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// A leadership transfer is a planned change of a partition's leader: a controlled shutdown, a
// preferred leader election or the end of a reassignment. It must not lose records that were
// acknowledged with acks=1, which even a replica in the ISR may not have fetched yet. So it takes
// three steps:
//
//  1. The controller runs the decision on a throwaway draft to see which leaders it would replace.
//  2. It asks those leaders to prepare. Each waits for a successor to catch up, and answers with the
//     replicas that are still behind.
//  3. It runs the decision for real, and changes a leader only where the answers show that it is safe.

// transferValidity is how long the controller relies on a leader's answer, counted from when it asked.
// The leader keeps its answer true for much longer, which leaves time to commit the change.
const transferValidity = 4 * time.Second

// preparedTransfer is what the controller knows about a partition whose leader has prepared a transfer.
type preparedTransfer struct {
	leaderEpoch int32
	asked       time.Time
	// behind lists the replicas that may lack acknowledged records. unresponsive lists the brokers
	// that did not answer when the controller checked that they were running.
	behind, unresponsive []int32
}

// PreparedTransfers holds the leaders' answers by partition. It is immutable, so drafts can share it.
type PreparedTransfers map[metadata.TopicIDPartition]preparedTransfer

// With returns a copy without the expired answers, and with new answers to a call made at asked.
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

// Expired reports whether none of the answers is valid any more.
func (old PreparedTransfers) Expired(now time.Time) bool {
	for _, p := range old {
		if now.Sub(p.asked) <= transferValidity {
			return false
		}
	}
	return true
}

// transferState is what a draft knows about leadership transfers.
type transferState struct {
	now      time.Time
	prepared PreparedTransfers
	// wanted collects the transfers that the draft's decisions needed but did not find prepared, by
	// the ID of the current leader.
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

// preparedTransfer returns the valid answer of a partition's leader, or false if there is none. If the
// leader's release cannot prepare transfers, it returns an empty answer, which allows any successor.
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

// changeLeaderSafely calls change, which modifies c, and reports whether the result stands. If the
// change elects a replica that is not known to have every acknowledged record, it is undone and the
// transfer is noted as wanted.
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
