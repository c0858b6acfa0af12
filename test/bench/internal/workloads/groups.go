package workloads

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var manyGroups = Workload{
	Name:  "groups-1000",
	About: "1,000 groups of one member start at once, half on each protocol",
	Slow:  true,
	run:   settleGroups(1000, 1, classicProtocol, consumerProtocol),
}

func largeGroup(protocol groupProtocol) Workload {
	return Workload{
		Name:  "members-200-" + string(protocol),
		About: fmt.Sprintf("200 members of one group start at once on 200 partitions, %s protocol", protocol),
		Slow:  true,
		run:   settleGroups(1, 200, protocol),
	}
}

// settleGroups starts groups on a topic with a partition for each member. The groups take the protocols in turn.
func settleGroups(groups, size int, protocols ...groupProtocol) func(context.Context, *Trial) error {
	return func(ctx context.Context, t *Trial) error {
		topic, err := t.createSeededTopic(ctx, size)
		if err != nil {
			return err
		}
		// Creating the offsets topic belongs to the first-consumer workloads, not to this one.
		if _, err := t.timeFirstRecord(ctx, topic, consumerProtocol); err != nil {
			return err
		}
		var members groupMembers
		defer func() { members.leave() }()
		start := time.Now()
		for i := range groups * size {
			group := i / size
			m := &member{protocol: protocols[group%len(protocols)]}
			// The shortest session that brokers allow, so that a slow coordinator shows within the hold.
			err := m.join(t.Cluster.Addrs(), fmt.Sprintf("%s-%d", topic, group), topic,
				kgo.SessionTimeout(6*time.Second), kgo.HeartbeatInterval(2*time.Second), kgo.DisableClientMetrics())
			if err != nil {
				return err
			}
			members = append(members, m)
		}
		return t.watch(ctx, members, start)
	}
}

func (t *Trial) watch(ctx context.Context, members groupMembers, start time.Time) error {
	for members.unsettled() > 0 {
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return fmt.Errorf("%d of %d members do not hold exactly one partition: %w", members.unsettled(), len(members), err)
		}
	}
	t.recordTime("time to settle", time.Since(start))

	before := members.rebalanceEvents()
	if err := pause(ctx, t.Hold); err != nil {
		return err
	}
	t.record("rebalancing afterwards", events, float64(members.rebalanceEvents()-before))
	for _, m := range members {
		if err := m.checkProtocol(); err != nil {
			return err
		}
	}
	return nil
}

// groupMembers are the members of all groups in a trial.
type groupMembers []*member

func (c groupMembers) unsettled() (count int) {
	for _, m := range c {
		if m.owned.Load() != 1 {
			count++
		}
	}
	return count
}

func (c groupMembers) rebalanceEvents() (count int64) {
	for _, m := range c {
		count += m.joins.Load() + m.changes.Load()
	}
	return count
}

func (c groupMembers) leave() {
	var leaving sync.WaitGroup
	for _, m := range c {
		leaving.Go(m.client.Close)
	}
	leaving.Wait()
}
