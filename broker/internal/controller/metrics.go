package controller

import (
	"slices"
	"sync/atomic"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
)

// Metrics counts what this process has committed while it was the controller, over all its terms.
type Metrics struct {
	Fencings, LeaderChanges, ISRShrinks, ISRExpansions atomic.Int64
	// UncleanElections counts the elections of a leader that was in neither the ISR nor the ELR, unless its
	// log was found to be longer than that of a member of the ELR.
	UncleanElections atomic.Int64
}

// add counts the changes that records make to the Image before. It returns the partitions that have
// had an unclean election.
func (m *Metrics) add(before *metadata.Image, records []metadata.Record) (unclean []*metadata.Partition) {
	latest := map[metadata.TopicIDPartition]*metadata.Partition{}
	for _, record := range records {
		if b := record.Broker; b != nil && b.State == metadata.Fenced {
			if old := before.Broker(b.ID); old != nil && old.State == metadata.Live {
				m.Fencings.Add(1)
			}
		}
		p := record.Partition
		if p == nil {
			continue
		}
		old, seen := latest[p.Key]
		if latest[p.Key] = p; !seen {
			old = before.Partition(p.Key)
		}
		if old == nil || before.Topic(p.Key.Topic) == nil {
			continue
		}
		m.ISRShrinks.Add(countMissing(old.ISR, p.ISR))
		m.ISRExpansions.Add(countMissing(p.ISR, old.ISR))
		if p.Leader != old.Leader && p.Leader != metadata.NoBroker {
			m.LeaderChanges.Add(1)
			if !slices.Contains(old.ISR, p.Leader) && !slices.Contains(old.ELR, p.Leader) && !decide.HasOnlineELR(before, old) {
				unclean = append(unclean, p)
			}
		}
	}
	m.UncleanElections.Add(int64(len(unclean)))
	return unclean
}

func countMissing(ids, from []int32) (missing int64) {
	for _, id := range ids {
		if !slices.Contains(from, id) {
			missing++
		}
	}
	return missing
}
