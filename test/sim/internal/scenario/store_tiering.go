//go:build sim

package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/workload"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// replayed are the workload's topics that every tiering run has, and that keep all their records.
var replayed = []string{"plain", "ledger"}

// closeToTiering are the faults that move a log's start, rebuild a replica or set the metadata back.
var closeToTiering = []string{"delete-records", "create-and-delete-topic", "reassign", "wipe", "lose-quorum"}

// strikeTiering is a run of random faults, with a store that has faults too.
func (n *nemesis) strikeTiering() {
	time.Sleep(n.UpTo(5 * time.Second))
	n.play(slices.Concat(
		n.draw(2+n.Random.IntN(3), storeFaults),
		n.draw(2+n.Random.IntN(3), processFaults, networkFaults),
		n.draw(2, slices.DeleteFunc(slices.Clone(catalogue), func(f fault) bool { return !slices.Contains(closeToTiering, f.name) })),
		n.draw(n.Random.IntN(4), adminFaults, damageFaults, membershipFaults, diskFaults, logFaults, identityFaults),
	))
	n.checkEffects()
}

// recoverBehindStore recovers the quorum from a broker that has not heard of the latest uploads, though the other
// replicas have deleted those records.
func (n *nemesis) recoverBehindStore() {
	n.running.Wait()
	time.Sleep(3*time.Second + n.UpTo(5*time.Second))
	n.AwaitWhole()
	behind := world.OneOf(n.World, slices.DeleteFunc(n.Members(), (*world.Machine).IsController)...)
	n.Fault("recovery-from-old-metadata", "%s", behind)
	release := n.Network.Impair(memnet.Impairment{Cut: true, Greeting: greeting(peer.Raft)}, both(n.from(behind, false))...)
	time.Sleep(time.Second + n.UpTo(5*time.Second))
	n.recoverWithout(slices.DeleteFunc(n.Members(), func(m *world.Machine) bool { return m == behind })...)
	release()
	n.running.Wait()
}

// playTiering runs the workload with every topic tiered that can be, while strike harms the cluster.
func playTiering(w *world.World, strike func(*nemesis)) {
	plan := drawStorePlan(w)
	plan.Clients = append(plan.Clients, "plain-producer", world.OneOf(w, "transactor", "original-transactor"), "expiring-producer")
	w.ForbidLossExcept(nil)
	w.Start(plan)
	w.AwaitWhole()
	w.StartClients()
	w.AwaitClients()
	w.AwaitWhole()

	n := newNemesis(w, make(chan struct{}), true)
	for _, topic := range []string{"plain", "ledger", "expiring", "derived", "unsynced"} {
		if w.Image().TopicNamed(topic) != nil {
			n.running.Go(func() {
				time.Sleep(w.UpTo(world.OneOf(w, 0, 0, 8*time.Second)))
				tier(w, topic)
			})
		}
	}
	ctx, stopReplaying := context.WithCancel(context.Background())
	defer stopReplaying()
	for _, uncommitted := range []bool{false, true} {
		go func() {
			for notify.Sleep(ctx, w.UpTo(6*time.Second), nil) {
				replay(w, uncommitted, 4*time.Second)
			}
		}()
	}
	strike(n)
	w.Finally(func() {
		for _, uncommitted := range []bool{false, true} {
			w.Require(replay(w, uncommitted, world.HealWithin), "a consumer cannot read a tiered topic", "read_uncommitted is %t", uncommitted)
		}
		requireSoundStore(w)
		for log := range w.Image().RemoteLogs() {
			if topic := w.Image().Topic(log.Key.Topic).Name; slices.Contains(replayed, topic) {
				w.Require(log.Tiered, "a topic is not tiered", "%s has %+v", topic, *log)
			}
		}
	})
}

func tier(w *world.World, topic string) {
	var changes []kadm.AlterConfig
	configs := drawTiering(w)
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		changes = append(changes, kadm.AlterConfig{Name: key, Value: new(configs[key])})
	}
	w.Operator.Insist(fmt.Sprint("tier ", topic, " with ", configs), func(ctx context.Context) error {
		replies, err := w.Operator.Kafka.AlterTopicConfigs(ctx, changes, topic)
		if err != nil {
			return err
		}
		return replies[0].Err
	})
}

// replay reads a partition from its start for the checker, and then looks one of its records up by time. It reports
// whether all of that has succeeded within the limit.
func replay(w *world.World, uncommitted bool, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	name := history.Partition{Topic: world.OneOf(w, replayed...), Index: w.Random.Int32N(w.Plan.Partitions)}
	read := history.Event{Kind: history.Seek, Client: fmt.Sprint("replayer-", w.Random.Uint32()), Partition: name, Uncommitted: uncommitted}
	isolation := kgo.ReadCommitted()
	if uncommitted {
		isolation = kgo.ReadUncommitted()
	}
	client := w.NewClient("replayer", kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords(), kgo.FetchMaxPartitionBytes(world.OneOf[int32](w, 3000, 1<<20)),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{name.Topic: {name.Index: kgo.NewOffset().At(0)}}), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	defer client.Close()
	w.Add(read)
	var all []*kgo.Record
	for end := int64(1); len(all) == 0 || all[len(all)-1].Offset+1 < end; {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return false
		}
		w.Require(!errors.Is(fetches.Err(), kerr.OffsetOutOfRange), "a tiered partition has lost its start", "%s, after %d records", name, len(all))
		fetches.EachPartition(func(p kgo.FetchTopicPartition) { end = max(end, p.LastStableOffset) })
		read.Kind, read.Records, all = history.Read, nil, append(all, fetches.Records()...)
		for _, r := range fetches.Records() {
			if !r.Attrs.IsControl() {
				read.Records = append(read.Records, history.Record{Offset: r.Offset, Value: workload.ValueOf(r)})
			}
		}
		w.Add(read)
	}
	w.Count("a tiered partition is read from its start")
	return !uncommitted || lookUpByTime(ctx, w, client, all)
}

// lookUpByTime requires ListOffsets to agree with a partition's records, and reports whether it has answered.
func lookUpByTime(ctx context.Context, w *world.World, client *kgo.Client, all []*kgo.Record) bool {
	at := world.OneOf(w, all...).Timestamp
	wanted := all[slices.IndexFunc(all, func(r *kgo.Record) bool { return !r.Timestamp.Before(at) })]
	listed, err := kadm.NewClient(client).ListOffsetsAfterMilli(ctx, at.UnixMilli(), wanted.Topic)
	found, ok := listed.Lookup(wanted.Topic, wanted.Partition)
	// kadm answers with the log's end, without a timestamp, if a new leader's high watermark is still below the record.
	if !ok || cmp.Or(err, found.Err) != nil || found.Timestamp < 0 {
		return false
	}
	w.Count("a record of a tiered partition is looked up by time")
	w.Require(found.Offset == wanted.Offset, "a lookup by time is wrong", "%s-%d has %d at offset %d, and not at %d", wanted.Topic, wanted.Partition, at.UnixMilli(), wanted.Offset, found.Offset)
	return true
}
