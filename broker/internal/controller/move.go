package controller

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// mover works out the records of moves, for one decision.
type mover struct {
	*draft
	dynamic *config.Settings
	// minimums caches each topic's min.insync.replicas.
	minimums map[metadata.TopicID]int32
}

func newMover(d *draft) mover { return mover{d, d.settings(), map[metadata.TopicID]int32{}} }

// manner is how a move is carried out. See metadata.Move.
type manner struct {
	throttle       int64
	electPreferred bool
	drain          bool
}

func mannerOf(move *metadata.Reassignment) manner {
	return manner{move.Throttle, move.ElectPreferred, move.Drain}
}

// retarget starts a move, or replaces the one in progress. To the original replicas, it cancels.
func (m mover) retarget(r *revision, target []int32, how manner) {
	original, removing := r.OriginalReplicas(), except(r.Replicas, target)
	r.Replicas = slices.Concat(target, removing)
	r.Reassignment = &metadata.Reassignment{
		Original: original, Adding: except(r.Replicas, original), Removing: removing,
		Throttle: how.throttle, ElectPreferred: how.electPreferred, Drain: how.drain,
	}
	m.advance(r)
}

// advance takes a move as far as its ISR, and its leader's handover, allow.
func (m mover) advance(r *revision) {
	complete := func() bool { return len(r.Reassignment.Adding)+len(r.Reassignment.Removing) == 0 || m.complete(r) }
	m.planned(r, func() {
		if m.dropAbandoned(r); complete() {
			m.end(r)
		}
	})
}

// end gives the partition the replicas of its target.
func (m mover) end(r *revision) {
	move := r.Reassignment
	r.release(move.Removing)
	if len(r.Replicas) >= int(r.TargetReplicationFactor) || len(r.Replicas) < len(move.Original) { // repaid, or lowered on purpose
		r.TargetReplicationFactor = 0
	}
	r.Reassignment = nil
	m.resetMinISR(r)
	if move.ElectPreferred {
		r.electPreferred(m.live)
	}
	r.elect(m.live)
}

// dropAbandoned releases what was added for an earlier target, unless the partition relies on it.
func (m mover) dropAbandoned(r *revision) {
	abandoned := except(r.Reassignment.Removing, r.Reassignment.Original)
	if rest := except(r.ISR, abandoned); len(rest) < int(r.MinISR) || !slices.ContainsFunc(rest, m.live) {
		// With no candidate at all, any replica may turn out to have the longest log.
		abandoned = filter(abandoned, func(id int32) bool { return !r.holdsCommitted(id) && len(r.ISR)+len(r.ELR) > 0 })
	}
	r.release(abandoned)
	r.elect(m.live)
}

func (m mover) complete(r *revision) bool {
	target := r.TargetReplicas()
	inSync := except(r.ISR, r.Reassignment.Removing)
	needed := int(m.minISR(r.Key.Topic, len(target)))
	if len(target) < len(r.Reassignment.Original) { // a lower factor must not drop good copies and keep lagging ones
		needed = max(needed, min(len(r.ISR), len(target)))
	}
	return len(except(r.AddingReplicas(), inSync)) == 0 && len(inSync) >= needed && slices.ContainsFunc(inSync, m.live)
}

// release takes the partition from brokers, which then delete their files.
func (r *revision) release(ids []int32) {
	if len(ids) == 0 {
		return
	}
	r.Replicas, r.RemovedReplicas = except(r.Replicas, ids), slices.Concat(except(r.RemovedReplicas, ids), ids)
	if r.Reassignment != nil {
		move := *r.Reassignment
		move.Original, move.Adding, move.Removing = except(move.Original, ids), except(move.Adding, ids), except(move.Removing, ids)
		r.Reassignment = &move
	}
	r.LastKnownELR = r.lastKnownExcept(ids)
	r.setISR(except(r.ISR, ids))
}

// electPreferred reports whether the preferred replica leads afterwards.
func (r *revision) electPreferred(live func(int32) bool) bool {
	if preferred := r.Replicas[0]; slices.Contains(r.ISR, preferred) && live(preferred) {
		r.Leader = preferred
	}
	return r.Leader == r.Replicas[0]
}

// finishIfChanged is nil for a revision that changed nothing. Losing a replica starts a new leader epoch:
// the broker deletes its log, so a leader must not count on what it acknowledged if it is added again.
func (r *revision) finishIfChanged() *metadata.Partition {
	r.RemovedReplicas = except(r.RemovedReplicas, r.Replicas)
	if reflect.DeepEqual(&r.Partition, r.old) {
		return nil
	}
	next := r.finish()
	if len(except(r.old.Replicas, r.Replicas)) > 0 {
		next.LeaderEpoch = r.old.LeaderEpoch + 1
	}
	return next
}

// revisions gathers the records of revisions, to be written at once.
type revisions []metadata.Record

func (all *revisions) add(r *revision) {
	if next := r.finishIfChanged(); next != nil {
		*all = append(*all, metadata.Record{Partition: next})
	}
}

// advanceMoves goes on with those of the partitions that are moving.
func advanceMoves(d *draft, keys []metadata.TopicIDPartition) {
	m := newMover(d)
	var revised revisions
	for _, key := range keys {
		if partition := d.image.Partition(key); partition != nil && partition.Reassignment != nil {
			r := revise(partition)
			m.advance(r)
			revised.add(r)
		}
	}
	d.write(revised...)
}

// except copies the IDs that are not unwanted, and gives nil for none.
func except(ids, unwanted []int32) []int32 {
	return filter(ids, func(id int32) bool { return !slices.Contains(unwanted, id) })
}

// handoverRetryPause lies between two attempts to complete a move whose successor is behind.
const handoverRetryPause = 100 * time.Millisecond

// finishMoves completes each move as soon as it can be. It keeps nothing that a new controller lacks.
func (t *term) finishMoves(ctx context.Context) error {
	subscription := t.Log.Subscribe()
	defer subscription.Close()
	for waiting := false; ; {
		// A move that waits for a handover is tried again without any change in the Image.
		wait, cancel := ctx, func() {}
		if waiting {
			wait, cancel = context.WithTimeout(ctx, handoverRetryPause)
		}
		image, change, err := subscription.Next(wait)
		cancel()
		if err != nil && (!waiting || ctx.Err() != nil) {
			return err
		}
		if waiting {
			image, change.All = t.Log.Image(), true
		}
		partitions := image.Partitions()
		if !change.All && len(change.Brokers)+len(change.Configs) == 0 {
			partitions = func(yield func(*metadata.Partition) bool) {
				for key := range change.Partitions {
					if partition := image.Partition(key); partition != nil && !yield(partition) {
						return
					}
				}
			}
		}
		var moving []metadata.TopicIDPartition
		for partition := range partitions {
			if partition.Reassignment != nil {
				moving = append(moving, partition.Key)
			}
		}
		waiting = len(moving) > 0 && !t.decideWithHandovers(ctx, "completing moves", func(d *draft) { advanceMoves(d, moving) })
	}
}
