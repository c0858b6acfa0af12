//go:build sim

package scenario

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// linkScenarios have two clusters, of which the second mirrors the first.
var linkScenarios = map[string]func(*world.World){
	"link-converges": func(w *world.World) {
		l := newLinked(w)
		load := l.mirrorUnderFaults()
		load.finish()
		l.requireCopy()
	},
	"link-is-promoted": func(w *world.World) {
		l := newLinked(w)
		l.promote(l.mirrorUnderFaults())
		l.underFaults(l.mirror.serveAwhile)
		l.mirror.requireKept()
	},
	"link-fails-over-and-back": func(w *world.World) {
		l := newLinked(w)
		old := l.mirrorUnderFaults()
		current := l.failOver(old)
		l.reverse(old)
		if l.Chance(0.5) {
			current.finish()
			l.requireCopy()
			current = l.source.serve()
		}
		l.promote(current)
		l.mirror.serveAwhile()
		l.mirror.requireKept()
	},
	"link-halts-if-its-source-loses-records": haltAfterLoss,
	"link-reaches-only-a-deposed-leader":     reachDeposedLeader,
	"link-fails-over-while-it-copies-again":  func(w *world.World) { failOverWhenStale(w, true) },
	"link-fails-over-when-it-may-be-stale":   func(w *world.World) { failOverWhenStale(w, false) },
	"link-misses-a-tombstone": func(w *world.World) {
		l := newLinked(w)
		l.missTombstones()()
		l.requireCopy()
	},
}

// missTombstones cuts the link until the source has removed tombstones that the mirror has not seen, and stops the clients.
func (l *linked) missTombstones() (heal func()) {
	l.configs[compactedTopic]["delete.retention.ms"] = fmt.Sprint(tombstoneLifetime.Milliseconds())
	l.createTopics()
	load := l.source.serve()
	l.createLink()
	l.mirror.watch()
	time.Sleep(7 * time.Second)
	heal = l.Network.Impair(cut, both(l.between())...)
	time.Sleep(2 * tombstoneLifetime)
	load.finish()
	return heal
}

// failOverWhenStale loses the source just after the mirror has found that it may have missed a tombstone, or just after the
// operator has had it emptied for that.
func failOverWhenStale(w *world.World, emptied bool) {
	l := newLinked(w)
	l.missTombstones()()
	for began := time.Now(); !l.mayBeStale(); time.Sleep(time.Millisecond) {
		l.Require(time.Since(began) < patience, "the script does not get on", "the partition is not marked")
	}
	if emptied {
		l.mirror.Operator.Insist("have the mirror copied again", l.copyAgain)
	} else {
		time.Sleep(l.UpTo(time.Second))
	}
	heal := l.Network.Impair(cut, both(l.between())...)
	l.takeOver()
	heal()
	l.mirror.serveAwhile()
	l.mirror.requireKept()
}

// reachDeposedLeader lets the mirror copy from a new leader, and then reach only the old one, which has not heard of that.
func reachDeposedLeader(w *world.World) {
	l := newLinked(w)
	l.createTopics()
	l.createLink()
	name := linkedPartitions[0]
	l.write(name, 2)
	deposed := l.source.Machine(l.source.Partition(name).Leader)
	others := slices.DeleteFunc(l.source.Members(), func(m *world.Machine) bool { return m == deposed })
	var inside []memnet.Route
	for _, m := range others {
		inside = append(inside, memnet.Route{From: deposed.Address, To: m.Address})
	}
	for _, address := range world.ClientAddresses {
		inside = append(inside, memnet.Route{From: deposed.Address, To: address})
	}
	rejoin := l.Network.Impair(cut, both(inside)...)
	heal := l.Network.Impair(cut, both(slices.DeleteFunc(l.between(), func(r memnet.Route) bool { return r.To != deposed.Address }))...)
	l.write(name, 3)
	l.awaitEnd(l.mirror, name, func(end int64) bool { return end == 5 })
	heal()
	var restarts []func()
	for _, m := range others {
		restarts = append(restarts, m.Kill())
	}
	if l.Chance(0.5) { // A new leader of the mirror has not seen the source's later epoch.
		l.mirror.Machine(l.mirror.Partition(name).Leader).Kill()()
	}
	time.Sleep(20 * time.Second)
	rejoin()
	for _, restart := range restarts {
		restart()
	}
	l.awaitWhole()
	l.write(name, 1)
	l.requireCopy()
}

// write has the source acknowledge some records, one by one.
func (l *linked) write(name history.Partition, count int) {
	client := l.source.NewClient("writer")
	defer client.Close()
	for range count {
		err := client.ProduceSync(context.Background(), l.source.declare(name, nil).record()).FirstErr()
		l.Require(err == nil, "a request of the script fails", "%v", err)
	}
}

// haltAfterLoss has the source write other records at the offsets that it has lost, before the mirror hears from it again.
func haltAfterLoss(w *world.World) {
	l := newLinked(w)
	name := linkedPartitions[0]
	l.configs[name.Topic]["flush.messages"] = neverFlush
	l.source.ForbidLossExcept([]string{name.Topic})
	l.createTopics()
	l.createLink()
	const copied = 5
	l.write(name, copied)
	l.awaitEnd(l.mirror, name, func(end int64) bool { return end == copied })

	heal := l.Network.Impair(cut, both(l.between())...)
	var restarts []func()
	for _, m := range l.source.Members() {
		restarts = append(restarts, m.Kill(), m.CutPower(0))
	}
	for _, restart := range restarts {
		restart()
	}
	l.source.AwaitWhole()
	l.awaitEnd(l.source, name, func(end int64) bool { return end < copied })
	l.write(name, 2*copied)
	l.mayHalt = true
	heal()
	l.awaitState(metadata.MirrorHalted, name)
	time.Sleep(time.Second)
	l.awaitEnd(l.mirror, name, func(end int64) bool { return end == copied })
	l.stopLink(true)
}
