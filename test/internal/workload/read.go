package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/history"
)

const (
	pollInterval = 50 * time.Millisecond
	pollRecords  = 500
)

// readable are the topics in which a reader never falls behind the log's start.
var readable = []topic{plain, unsynced, ledger, derived, compacted}

// poll polls once, and adds the records to the history in Read events that are based on like.
func (a *actor) poll(ctx context.Context, client *kgo.Client, like history.Event) []*kgo.Record {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	fetches := client.PollRecords(ctx, pollRecords)
	fetches.EachError(func(topic string, index int32, err error) {
		_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
		switch {
		case interrupted(err):
		case truncated || errors.Is(err, kerr.OffsetOutOfRange):
			a.recordLoss(history.Partition{Topic: topic, Index: index}, err)
		case isBadChecksum(err):
			a.recordProblem(err)
		default:
			a.fail(err)
		}
	})
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if len(p.Records) == 0 {
			return
		}
		read := like
		read.Partition = history.Partition{Topic: p.Topic, Index: p.Partition}
		if read.Kind == "" {
			read.Kind = history.Read
		}
		for _, r := range p.Records {
			read.Records = append(read.Records, history.Record{Offset: r.Offset, Value: ValueOf(r)})
		}
		a.record(read)
		if like.Group == "" { // a member's progress is its commits
			a.successes.Add(1)
		}
	})
	return fetches.Records()
}

// isBadChecksum reports whether franz-go has refused a batch for its checksum. That error has no type.
func isBadChecksum(err error) bool { return strings.Contains(err.Error(), "crc") }

// readFrom returns a client that is assigned the partitions, at the given offsets.
func (a *actor) readFrom(offsets map[history.Partition]int64, more ...kgo.Opt) (*kgo.Client, error) {
	assigned := map[string]map[int32]kgo.Offset{}
	for p, offset := range offsets {
		if assigned[p.Topic] == nil {
			assigned[p.Topic] = map[int32]kgo.Offset{}
		}
		assigned[p.Topic][p.Index] = kgo.NewOffset().At(offset)
		a.record(history.Event{Kind: history.Seek, Partition: p, Offset: offset})
	}
	return kgo.NewClient(a.options(append(more, kgo.ConsumePartitions(assigned))...)...)
}

func isolation(uncommitted bool) kgo.Opt {
	if uncommitted {
		return kgo.FetchIsolationLevel(kgo.ReadUncommitted())
	}
	return kgo.FetchIsolationLevel(kgo.ReadCommitted())
}

// tailReader returns the role of a consumer that reads every record as soon as it can be read.
func tailReader(uncommitted bool) func(context.Context, *actor) error {
	return func(ctx context.Context, a *actor) error {
		starts := map[history.Partition]int64{}
		for _, p := range a.load.partitionsOf(among(readable, a.load.topics)...) {
			starts[p] = 0
		}
		client, err := a.readFrom(starts, isolation(uncommitted))
		if err != nil {
			return err
		}
		defer client.Close()
		for a.pace(ctx, pollInterval) {
			a.poll(ctx, client, history.Event{Uncommitted: uncommitted})
		}
		return nil
	}
}

// rereader reads a little from a random offset of each partition of a topic, which takes it
// through indexes and old segments.
func rereader(ctx context.Context, a *actor) error {
	lister, err := kgo.NewClient(a.options()...)
	if err != nil {
		return err
	}
	defer lister.Close()
	present := among(readable, a.load.topics)
	for a.pace(ctx, time.Second) {
		t := present[rand.IntN(len(present))]
		ends, err := kadm.NewClient(lister).ListCommittedOffsets(ctx, t.name)
		if err != nil {
			return err
		}
		starts := map[history.Partition]int64{}
		ends.Each(func(end kadm.ListedOffset) {
			if end.Err == nil && end.Offset > 0 {
				starts[t.partition(end.Partition)] = rand.Int64N(end.Offset)
			}
		})
		client, err := a.readFrom(starts, isolation(false), kgo.FetchMaxPartitionBytes(16<<10))
		if err != nil {
			return err
		}
		for range 2 {
			a.poll(ctx, client, history.Event{})
		}
		client.Close()
	}
	return nil
}
