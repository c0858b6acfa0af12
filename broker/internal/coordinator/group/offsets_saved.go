package group

import (
	"cmp"
	"context"
	"slices"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
)

// These are the types of package machine in which a backup keeps offsets.
type (
	SavedGroup  = machine.SavedGroup
	SavedOffset = machine.SavedOffset
)

// ShardVersion identifies one state of the groups of a partition of __consumer_offsets.
type ShardVersion struct {
	Partition   int32 `cbor:"1,keyasint"`
	LeaderEpoch int32 `cbor:"2,keyasint"`
	// End is the offset after the last record, or -1 for a state that is not known.
	End int64 `cbor:"3,keyasint"`
}

// SavedShard is the answer about one partition. It has no groups if the caller knew its version.
type SavedShard struct {
	Version ShardVersion `cbor:"1,keyasint"`
	Groups  []SavedGroup `cbor:"2,keyasint,omitempty"`
}

// SaveShards yields the committed offsets of some partitions, sorted. It leaves out those that this broker cannot
// answer for at present.
func (c *Coordinator) SaveShards(ctx context.Context, known []ShardVersion, yield func(SavedShard) bool) {
	ctx, cancel := c.withBatchDeadline(ctx)
	defer cancel()
	for _, version := range known {
		s, err := c.runtime.At(ctx, version.Partition)
		if err != nil {
			continue
		}
		saved := SavedShard{Version: version}
		if epoch := s.runtime.LeaderEpoch(); epoch != version.LeaderEpoch {
			saved.Version.LeaderEpoch, version.End = epoch, -1
		}
		err = s.do(ctx, func(step *machine.Step) error {
			saved.Version.End, saved.Groups = step.SaveGroups(version.End)
			return nil
		})
		slices.SortFunc(saved.Groups, func(a, b SavedGroup) int { return cmp.Compare(a.ID, b.ID) })
		for _, g := range saved.Groups {
			slices.SortFunc(g.Offsets, func(a, b SavedOffset) int { return a.Key.Compare(b.Key) })
		}
		if err == nil && !yield(saved) {
			return
		}
	}
}

// RestoreGroup stores a backup's offsets, and returns once they are committed. See machine.Step.RestoreGroup.
func (c *Coordinator) RestoreGroup(ctx context.Context, saved SavedGroup) error {
	return c.do(ctx, saved.ID, func(step *machine.Step) error { return step.RestoreGroup(saved) })
}
