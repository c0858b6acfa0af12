//go:build sim

package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

const (
	linkName                                = "standby"
	keptTopic, trimmedTopic, compactedTopic = "kept", "trimmed", "compacted"
	// tombstoneLifetime is short enough for a link to be down for longer.
	tombstoneLifetime = 12 * time.Second
)

var linkedPartitions = []history.Partition{{Topic: keptTopic}, {Topic: keptTopic, Index: 1}, {Topic: trimmedTopic}, {Topic: compactedTopic}}

// linked is two clusters with a link between them. A reversal swaps source and mirror.
type linked struct {
	*world.World
	source, mirror *site
	configs        map[string]map[string]string
	// writes has every record that was given to a producer of either cluster, by its name.
	writes map[string]*linkedWrite
	// expires means that retention trims trimmedTopic. Otherwise DeleteRecords does.
	expires bool
	// mayHalt means that the source has lost records.
	mayHalt bool
	// copiedAgain means that the operator has asked for the mirror of compactedTopic to be emptied.
	copiedAgain bool
}

// A site is one of the two clusters.
type site struct {
	*world.World
	link *linked
	// owed has the records that the cluster has acknowledged as committed, has shown to a read_committed consumer, or
	// has taken over.
	owed map[string]*linkedWrite
	// trimmedTo is the highest offset below which the records of trimmedTopic may have been deleted.
	trimmedTo int64
}

func newLinked(w *world.World) *linked {
	plan := drawPlan(w)
	plan.Settings["cluster.link.sync.interval.ms"] = world.OneOf(w, "1000", "5000")
	l := newSource(w, plan)
	l.mirror = l.newSite(w.StartSecond(w.Plan))
	l.awaitWhole()
	go l.forbidHalts()
	return l
}

// newSource starts the first of the two clusters.
func newSource(w *world.World, plan world.Plan) *linked {
	plan.Brokers, plan.Level, plan.Racks, plan.Clients = min(plan.Brokers, 4), version.MaxLevel, 0, nil
	delete(plan.Settings, "cluster.voters")
	w.CheckBrokersOnly()
	w.Start(plan)
	l := &linked{World: w, writes: map[string]*linkedWrite{}, expires: w.Chance(0.3)}
	l.source = l.newSite(w)
	l.configs = map[string]map[string]string{keptTopic: {}, trimmedTopic: {}, compactedTopic: {
		"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "1500",
		"delete.retention.ms": fmt.Sprint(world.OneOf(w, tombstoneLifetime, tombstoneLifetime, 24*time.Hour).Milliseconds()),
	}}
	if l.expires {
		l.configs[trimmedTopic] = map[string]string{"retention.ms": "6000", "segment.ms": "1500"}
	}
	return l
}

func (l *linked) newSite(w *world.World) *site {
	w.ForbidLossExcept(nil)
	for _, topic := range []string{compactedTopic, internaltopic.Offsets, internaltopic.Transactions} {
		w.Add(history.Event{Kind: history.Topic, Topic: topic, Cleanup: history.Compact})
	}
	w.Add(history.Event{Kind: history.Topic, Topic: trimmedTopic, Cleanup: history.Expire})
	return &site{World: w, link: l, owed: map[string]*linkedWrite{}}
}

func (l *linked) awaitWhole() {
	l.source.AwaitWhole()
	l.mirror.AwaitWhole()
}

func (l *linked) forbidHalts() {
	for range time.Tick(200 * time.Millisecond) {
		l.Require(l.mayHalt || l.Logged("halting a mirror") == 0, "a mirror halts, though its source has lost nothing", "a broker has logged why")
	}
}

// stateOf returns the zero value for a partition that has never been a mirror.
func (s *site) stateOf(name history.Partition) (state metadata.PartitionMirror) {
	if p := s.Partition(name); p != nil && p.Mirror != nil {
		state = *p.Mirror
	}
	return state
}

func (l *linked) awaitState(wanted metadata.MirrorState, names ...history.Partition) {
	l.Await("a mirror does not reach its state", 2*world.HealWithin, func() string {
		for _, name := range names {
			if state := l.mirror.stateOf(name); state.State != wanted {
				return fmt.Sprintf("%s is %+v instead of in state %d", name, state, wanted)
			}
		}
		return ""
	})
}

func (l *linked) awaitEnd(s *site, name history.Partition, wanted func(int64) bool) {
	l.Await("the script does not get on", world.HealWithin, func() string {
		replicas, err := s.Contents(name)
		if err == nil && !wanted(replicas[0].End) {
			return fmt.Sprintf("%s ends at %d", name, replicas[0].End)
		}
		return describe(err)
	})
}

func describe(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (l *linked) createTopics() {
	counts := map[string]int32{}
	for _, name := range linkedPartitions {
		counts[name.Topic]++
	}
	for _, topic := range slices.Sorted(maps.Keys(counts)) {
		configs := map[string]*string{}
		for key, value := range l.configs[topic] {
			configs[key] = &value
		}
		l.source.Operator.Insist("create "+topic, func(ctx context.Context) error {
			_, err := l.source.Operator.Kafka.CreateTopic(ctx, counts[topic], 3, configs, topic)
			if errors.Is(err, kerr.TopicAlreadyExists) {
				return nil
			}
			return err
		})
	}
}

func (l *linked) createLink() {
	l.mirror.Operator.Insist("create the link", func(ctx context.Context) error {
		_, err := l.mirror.Operator.Ikada.CreateLink(ctx, admin.LinkRequest{Name: linkName, Source: l.source.Seeds()})
		if l.mirror.Image().Link(linkName) != nil {
			return nil
		}
		return err
	})
	l.awaitState(metadata.MirrorCopying, linkedPartitions...)
}
