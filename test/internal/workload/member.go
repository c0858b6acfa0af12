package workload

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/history"
)

const commitInterval = 200 * time.Millisecond

// A member that could not leave its group keeps its partitions until its session times out, and each new
// coordinator restarts that timeout. So the timeout must fit between two faults.
const sessionMillis, heartbeatMillis = 2000, 250

// recordLockMillis is how long a member of the share group may hold a record.
const recordLockMillis = 3000

// A group reads one topic, as read_committed.
type group struct {
	name  string
	topic topic
}

var (
	classicGroup   = group{"classic", plain}
	consumerGroup  = group{"consumer", derived}
	transformGroup = group{"transform", ledger}
)

func (g group) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(g.topic.name), isolation(false), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(sessionMillis * time.Millisecond), kgo.RebalanceTimeout(6 * time.Second), kgo.HeartbeatInterval(heartbeatMillis * time.Millisecond),
	}
}

// member returns the role of a group member. It commits after each poll, and leaves after a while so that the
// group rebalances.
func member(g group, more ...kgo.Opt) func(context.Context, *actor) error {
	return func(ctx context.Context, a *actor) error {
		a.record(history.Event{Kind: history.Seek})
		client, err := kgo.NewClient(append(a.options(g.options()...), append(more,
			kgo.BlockRebalanceOnPoll(),
			kgo.OnOffsetsFetched(func(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
				for p, offset := range fetchedOffsets(response, g.topic) {
					a.record(history.Event{Kind: history.Fetched, Group: g.name, Partition: p, Offset: offset})
					a.record(history.Event{Kind: history.Seek, Partition: p, Offset: max(0, offset)})
				}
				return nil
			}))...)...)
		if err != nil {
			return err
		}
		defer client.CloseAllowingRebalance()
		ctx, cancel := context.WithTimeout(ctx, a.stretched(10*time.Second+rand.N(30*time.Second)))
		defer cancel()
		for a.pace(ctx, commitInterval) {
			if records := a.poll(ctx, client, history.Event{Group: g.name}); len(records) > 0 {
				a.commit(client, g, records)
			}
			client.AllowRebalance()
		}
		return nil
	}
}

func (a *actor) commit(client *kgo.Client, g group, records []*kgo.Record) {
	next := map[int32]int64{}
	for _, r := range records {
		next[r.Partition] = r.Offset + 1
	}
	each := func(record func(history.Event), kind history.Kind) {
		for index, offset := range next {
			record(history.Event{Kind: kind, Group: g.name, Partition: g.topic.partition(index), Offset: offset})
		}
	}
	ctx, cancel := operation()
	defer cancel()
	each(a.record, history.Storing)
	began := time.Now()
	if err := client.CommitRecords(ctx, records...); err != nil {
		a.fail(err)
	} else if time.Since(began) < requestTimeout {
		each(a.succeed, history.Stored)
	}
}
