package remote

import (
	"context"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// Task is work that an operator asks of the partitions' leaders. The values are sent between brokers.
type Task uint8

const (
	// Flush uploads all that is committed.
	Flush Task = 1 << iota
	// FindGarbage sweeps the partition's directory. DeleteGarbage then deletes what the newest snapshot does not need.
	FindGarbage
	DeleteGarbage
	// Repair uploads again all that the leader has.
	Repair
)

// request is one partition's part in a call of Do.
type request struct {
	p     *partition
	topic string
	// number counts the partition's requests up to this one.
	number int
}

// Do runs a task on the listed partitions that the broker leads, or on all if the list is empty. It returns the ones
// for which it is done, which leaves out any that has lost its leader or is not ready.
func (s *Service) Do(ctx context.Context, task Task, only []metadata.TopicIDPartition) (done []metadata.TopicIDPartition, err error) {
	only = slices.SortedFunc(slices.Values(only), metadata.TopicIDPartition.Compare)
	var waiting []request
	for leader := range s.leaders {
		if _, listed := slices.BinarySearchFunc(only, leader.Key(), metadata.TopicIDPartition.Compare); len(only) > 0 && !listed {
			continue
		}
		// A new leader's high watermark may not cover all that is committed yet.
		latest, unsure := leader.Latest(replication.ReadUncommitted)
		c, concerned := s.situationOf(leader)
		switch {
		case !concerned, unsure != nil && task == Flush:
		case leader.Mirror().Restoring(), task == Flush && !c.lacks(latest.Offset) && !c.followsLocalStart() && !c.followsRecovery():
			done = append(done, leader.Key())
		default:
			waiting = append(waiting, s.request(&c, task, latest.Offset))
		}
	}
	waitErr := notify.Until(ctx, s.roundEnded.Next, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		for ; len(waiting) > 0; waiting = waiting[1:] {
			switch p := waiting[0].p; {
			case p.served >= waiting[0].number && p.dropped < waiting[0].number:
				done = append(done, p.leader.Key())
			case !p.leader.IsCurrent():
			case p.dropped >= waiting[0].number && p.failure != nil:
				err = fmt.Errorf("partition %d of topic %s: %w", p.leader.Key().Partition, waiting[0].topic, p.failure)
				return true
			case p.dropped < waiting[0].number:
				return false
			}
		}
		return true
	})
	if waitErr != nil {
		return nil, waitErr
	}
	return done, err
}

func (s *Service) request(c *situation, task Task, flushTo int64) request {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partitionOf(c.leader)
	p.requests++
	p.tasks, p.flushTo = p.tasks|task, max(p.flushTo, flushTo)
	s.enqueue(p)
	return request{p, c.topic.Name, p.requests}
}
