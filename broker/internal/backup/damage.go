package backup

import (
	"context"
	"slices"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

// The metadata lists the partitions in which a verification has found a fault, so that the cluster is not called
// healthy merely because nobody reads the damaged records.

// suspectsOf returns the listed partitions that a verification which begins at a cursor will cover.
func suspectsOf(store *metadata.RemoteStore, at cursor) []metadata.TopicIDPartition {
	return slices.DeleteFunc(slices.Clone(store.Damaged), func(key metadata.TopicIDPartition) bool {
		return at.Limited && !slices.ContainsFunc(at.Pending, func(p position) bool { return p.Key == key })
	})
}

// recordDamage adds a page's faults to the list. The suspects without one go on in the cursor, and leave the list
// after the last page.
func (s *Service) recordDamage(ctx context.Context, store uint64, suspects []metadata.TopicIDPartition, page *admin.CheckedBackup) error {
	damage := decide.Damage{Store: store}
	for _, fault := range page.Faults {
		if id, err := metadata.ParseTopicID(fault.TopicID); err == nil {
			damage.Faulty = append(damage.Faulty, metadata.TopicIDPartition{Topic: id, Partition: fault.Partition})
		}
	}
	suspects = slices.DeleteFunc(suspects, func(key metadata.TopicIDPartition) bool { return slices.Contains(damage.Faulty, key) })
	if len(page.Cursor) == 0 {
		damage.Sound = suspects
	} else {
		var next cursor
		if err := frame.Open(page.Cursor, &next); err != nil {
			return err
		}
		next.Suspects = suspects
		page.Cursor = frame.Seal(next)
	}
	if len(damage.Faulty)+len(damage.Sound) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.Controller.RecordDamage(ctx, damage)
}
