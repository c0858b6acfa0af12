//go:build sim

package scenario

import (
	"context"
	"maps"
	"time"

	"github.com/ikada-io/ikada/metadata"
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
}

// haltAfterLoss has the source write other records at the offsets that it has lost, before the mirror hears from it again.
func haltAfterLoss(w *world.World) {
	l := newLinked(w)
	name := linkedPartitions[0]
	configs := maps.Clone(l.configs[name.Topic])
	configs["flush.messages"] = neverFlush
	l.configs[name.Topic] = configs
	l.source.ForbidLossExcept([]string{name.Topic})
	l.createTopics()
	l.createLink()
	write := func(count int) {
		client := l.source.NewClient("writer")
		defer client.Close()
		for range count {
			err := client.ProduceSync(context.Background(), l.source.declare(name, nil).record()).FirstErr()
			l.Require(err == nil, "a request of the script fails", "%v", err)
		}
	}
	const copied = 5
	write(copied)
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
	write(2 * copied)
	l.mayHalt = true
	heal()
	l.awaitState(metadata.MirrorHalted, name)
	time.Sleep(time.Second)
	l.awaitEnd(l.mirror, name, func(end int64) bool { return end == copied })
	l.stopLink(true)
}
