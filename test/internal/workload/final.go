package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/history"
)

// ReadFinalState records what the cluster holds after Stop. It writes a last record to each partition and
// reads every log up to that record, which fails if a transaction hangs. Then it fetches the groups' offsets,
// and has the share group consume what is left.
func (l *Load) ReadFinalState(ctx context.Context) error {
	a := &actor{name: "auditor", load: l}
	var names []string
	for _, t := range l.topics {
		names = append(names, t.name)
	}
	client, err := kgo.NewClient(a.options(isolation(false))...)
	if err != nil {
		return err
	}
	defer client.Close()
	unread := map[history.Partition]string{} // the last value of each
	for _, p := range l.partitionsOf(l.topics...) {
		a.send(ctx, client, history.Event{Partition: p, Key: a.name}, func(error) {}) // a failure shows below
		unread[p] = fmt.Sprintf("%s/%d", a.name, a.serial.Load())
	}
	client.AddConsumeTopics(names...)
	ends := map[history.Partition]int64{}
	for len(unread) > 0 {
		if ctx.Err() != nil {
			return fmt.Errorf("a new record cannot be written to, or read_committed from, %v", slices.Collect(maps.Keys(unread)))
		}
		for _, r := range a.poll(ctx, client, history.Event{Kind: history.FinalLog}) {
			if p := (history.Partition{Topic: r.Topic, Index: r.Partition}); unread[p] == ValueOf(r) {
				delete(unread, p)
				ends[p] = r.Offset + 1
			}
		}
	}
	for _, g := range l.groups {
		offsets, err := l.fetchOffsets(ctx, client, g)
		for err != nil && pause(ctx, 200*time.Millisecond) {
			offsets, err = l.fetchOffsets(ctx, client, g)
		}
		if err != nil {
			return fmt.Errorf("fetching the offsets of the group %s: %w", g.name, err)
		}
		for p, offset := range offsets {
			a.record(history.Event{Kind: history.FinalOffset, Group: g.name, Partition: p, Offset: offset})
			if g.name != transformGroup.name {
				a.record(history.Event{Kind: history.Fetched, Group: g.name, Partition: p, Offset: offset})
			}
		}
	}
	if l.shares {
		// Each share request would otherwise queue behind a waiting fetch on its connection.
		client.PurgeTopicsFromConsuming(names...)
		return a.drainShareGroup(ctx, client, ends)
	}
	return nil
}
