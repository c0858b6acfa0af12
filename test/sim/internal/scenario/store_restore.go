//go:build sim

package scenario

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// restoration is a cluster and another that is restored from its backup. They have the topics and the clients of a
// link's source and mirror.
type restoration struct {
	*linked
	// backedUp has the records that were committed before `backup now`, and offsets the group's at that time.
	backedUp map[string]*linkedWrite
	offsets  map[history.Partition]int64
}

// playRestore destroys the old cluster, or in a drill lets it go on replacing and deleting its objects.
func playRestore(w *world.World, drill bool) {
	plan := drawStorePlan(w)
	r := &restoration{linked: newSource(w, plan)}
	maps.Copy(r.configs[world.OneOf(w, keptTopic, trimmedTopic)], drawTiering(w))
	r.source.AwaitWhole()
	r.createTopics()
	load := r.source.serve()
	time.Sleep(w.UpTo(10 * time.Second))
	r.source.underStoreFaults(func() {
		time.Sleep(w.UpTo(8 * time.Second))
		r.backUp(drill)
	})
	if !drill {
		load.stopReading()
		r.source.Destroy()
		load.abandon()
	}

	r.startNewCluster(w.Plan)
	r.mirror.underStoreFaults(r.restore)
	r.requireOffsets(load)
	r.mirror.requireShown()
	r.mirror.underStoreFaults(r.mirror.serveAwhile)
	if drill {
		load.finish()
	}
	if r.mirror.Plan.Store != nil {
		r.awaitIndependence()
		if !drill {
			plan.Store.Remove()
		}
		r.mirror.cutAllPower()() // That empties the caches.
		r.mirror.AwaitWhole()
		r.mirror.Finally(func() { requireSoundStore(r.mirror.World) })
	}
	r.mirror.requireShown()
	if drill {
		r.source.Finally(func() { requireSoundStore(w) })
	}
}

// restoreAfterLoss has a power cut take records that the store has. A tiered topic keeps those, and the backup of any
// other follows its log.
func restoreAfterLoss(w *world.World) {
	r := &restoration{linked: newSource(w, drawStorePlan(w))}
	s, tiered := r.source, w.Chance(0.5)
	if r.configs[keptTopic]["flush.messages"] = neverFlush; tiered {
		maps.Copy(r.configs[keptTopic], drawTiering(w))
	}
	s.ForbidLossExcept([]string{keptTopic})
	s.AwaitWhole()
	r.createTopics()
	s.writeSome()
	r.backUpNow()
	s.writeSome()
	s.cutAllPower()()
	s.AwaitWhole()
	maps.DeleteFunc(s.owed, func(name string, w *linkedWrite) bool {
		return w.partition.Topic == keptTopic && (!tiered || r.backedUp[name] == nil)
	})
	s.writeSome()
	s.requireShown()
	r.backUpNow()
	s.Finally(func() { requireSoundStore(w) })

	r.startNewCluster(w.Plan)
	r.restore()
	r.mirror.requireShown()
}

// writeSome has a new producer write to random partitions.
func (s *site) writeSome() {
	client := s.NewClient("writer")
	defer client.Close()
	load := &linkedLoad{site: s, writing: context.Background()}
	for range 1 + s.Random.IntN(15) {
		err := load.produce(client)
		s.Require(err == nil, "a request of the script fails", "%v", err)
	}
}

// underStoreFaults takes a step while faults strike one cluster and its requests to the stores.
func (s *site) underStoreFaults(step func()) {
	underFaults([]*site{s}, step, func(n *nemesis) []fault {
		return slices.Concat(n.draw(2, storeFaults), n.draw(2, processFaults), n.draw(2, networkFaults, leadershipFaults))
	})
}

// backUp runs `backup now` during a transaction. Unless the cluster is to go on, nothing reaches the store afterwards.
func (r *restoration) backUp(goesOn bool) {
	s := r.source
	r.offsets = s.groupOffsets()
	if r.Chance(0.5) {
		client, _ := s.beginTransaction("absent", new(true))
		client.Close()
	} else {
		s.commitWithSlowMarkers()
	}
	r.backUpNow()
	if !goesOn {
		s.ImpairStores(world.StoreTrouble{Share: 1, Refuse: true}, s.Members()...)
	}
	for name, offset := range s.groupOffsets() { // A commit that was held up may have taken the group back.
		r.offsets[name] = min(r.offsets[name], offset)
	}
}

func (r *restoration) backUpNow() {
	r.Operator.Insist("back up", func(ctx context.Context) error {
		r.backedUp = maps.Clone(r.source.owed)
		return backUp(ctx, r.World)
	})
}

// beginTransaction writes to as many partitions as the faults allow.
func (s *site) beginTransaction(id string, aborted *bool) (client *kgo.Client, acknowledged []*linkedWrite) {
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Second)
	defer cancel()
	client = s.NewClient(id, kgo.TransactionalID(id), kgo.TransactionTimeout(20*time.Second))
	if client.BeginTransaction() != nil {
		return client, nil
	}
	for _, name := range linkedPartitions {
		w := s.declare(name, aborted)
		if record, err := client.ProduceSync(ctx, w.record()).First(); err == nil {
			s.Count("a transaction has a record just before a backup")
			s.place(w, record.Offset)
			acknowledged = append(acknowledged, w)
		}
	}
	return client, acknowledged
}

// commitWithSlowMarkers commits a transaction whose markers reach other brokers only some seconds later.
func (s *site) commitWithSlowMarkers() {
	client, acknowledged := s.beginTransaction("slow", new(false))
	defer client.Close()
	var routes []memnet.Route
	for _, m := range s.Members() {
		routes = append(routes, (&nemesis{World: s.World}).from(m, false)...)
	}
	time.AfterFunc(s.UpTo(5*time.Second), s.Network.Impair(memnet.Impairment{Cut: true, Greeting: greeting(peer.Transactions)}, routes...))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if client.EndTransaction(ctx, kgo.TryCommit) == nil {
		s.owe(acknowledged...)
	}
}

// startNewCluster starts one of another size, which mostly has a store of its own.
func (r *restoration) startNewCluster(plan world.Plan) {
	plan.Brokers = world.OneOf(r.World, 1, 7-plan.Brokers, 7-plan.Brokers, 5)
	if plan.Store = nil; r.Chance(0.8) {
		plan.Store = r.NewStore()
	}
	r.mirror = r.newSite(r.StartSecond(plan))
	r.mirror.AwaitWhole()
	r.mirror.owed = r.backedUp
}

func (r *restoration) restore() {
	r.mirror.Operator.Insist("restore", func(ctx context.Context) error {
		report, err := r.mirror.Operator.Ikada.Restore(ctx, admin.RestoreRequest{URL: r.Plan.Store.URL})
		r.mirror.Note("the restore reports %+v", report)
		return err
	})
	r.awaitState(metadata.MirrorEnded, linkedPartitions...)
}

// requireOffsets requires the group to resume no earlier than at the backup, and to skip nothing.
func (r *restoration) requireOffsets(old *linkedLoad) {
	restored := r.mirror.groupOffsets()
	for _, name := range linkedPartitions {
		limit := min(old.positions[name], r.mirror.stateOf(name).ProducersFrom)
		r.Require(r.offsets[name] <= restored[name] && restored[name] <= limit, "a group does not resume where it stopped",
			"it is at %d in %s instead of from %d to %d", restored[name], name, r.offsets[name], limit)
	}
}

// requireShown requires a read_committed consumer to get all that the cluster owes.
func (s *site) requireShown() {
	for _, name := range linkedPartitions {
		var shown world.Contents
		s.Await("a consumer cannot read a partition", 2*world.HealWithin, func() string {
			var err error
			shown, err = s.consume(name)
			return describe(err)
		})
		s.trimmedTo = max(s.trimmedTo, s.link.source.trimmedTo)
		err := s.checkKept(name, shown)
		s.Require(err == nil, "a cluster does not show what it owes", "%s: %v", name, err)
	}
}

// consume writes a record, and reads the partition up to it. That fails while a transaction is open.
func (s *site) consume(name history.Partition) (shown world.Contents, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client := s.NewClient("auditor", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	last := s.declare(name, nil)
	last.key, last.tombstone = last.name, false
	written, err := client.ProduceSync(ctx, last.record()).First()
	if err != nil {
		return shown, err
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{name.Topic: {name.Index: kgo.NewOffset().AtStart()}})
	for shown.End <= written.Offset {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return shown, fmt.Errorf("%s is read up to offset %d of %d: %w", name, shown.End, written.Offset, ctx.Err())
		}
		for _, record := range fetches.Records() {
			shown.End = record.Offset + 1
			shown.Records = append(shown.Records, world.Stored{Offset: record.Offset, Name: record.Headers[0].Key, Key: string(record.Key), Visible: true})
		}
	}
	starts, err := kadm.NewClient(client).ListStartOffsets(ctx, name.Topic)
	shown.Start = starts[name.Topic][name.Index].Offset
	return shown, cmp.Or(err, starts.Error())
}

// awaitIndependence waits until `backup status` no longer lists the old store.
func (r *restoration) awaitIndependence() {
	r.mirror.Await("a restored cluster does not copy its history", 2*world.HealWithin, func() string {
		status, err := r.mirror.Operator.Ikada.BackupStatus(context.Background())
		if err == nil && len(status.OtherStores) > 0 {
			return fmt.Sprintf("it still needs %+v", status.OtherStores)
		}
		return describe(err)
	})
}
