//go:build sim

package scenario

import (
	"slices"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// between returns the routes from the mirror's brokers to the source's.
func (l *linked) between() (routes []memnet.Route) {
	for _, from := range l.mirror.Members() {
		for _, to := range l.source.Members() {
			routes = append(routes, memnet.Route{From: from.Address, To: to.Address})
		}
	}
	return routes
}

var leadershipFaults = []fault{{"elect-preferred", (*nemesis).electPreferred}, {"reassign", (*nemesis).reassign}}

// faults returns what may strike either cluster. None of it may cost a committed record.
func (l *linked) faults() []fault {
	return slices.Concat(processFaults, networkFaults, leadershipFaults, []fault{
		{"cut-between-clusters", func(n *nemesis) { n.impair(cut, both(l.between())) }},
		{"cut-some-links-between-clusters", func(n *nemesis) { n.impair(cut, n.some(both(l.between()))) }},
		{"delay-between-clusters", func(n *nemesis) {
			n.impair(memnet.Impairment{Delay: world.OneOf(n.World, 50*time.Millisecond, time.Second)}, both(l.between()))
		}},
	})
}

// underFaults takes a step while faults strike both clusters, and waits until those are whole again.
func (l *linked) underFaults(step func()) {
	underFaults([]*site{l.source, l.mirror}, step, func(n *nemesis) []fault { return n.draw(5, l.faults()) })
}

// underFaults takes a step while the faults that are drawn for each site strike it, and waits until all are whole again.
func underFaults(sites []*site, step func(), draw func(*nemesis) []fault) {
	l, over := sites[0].link, make(chan struct{})
	var running sync.WaitGroup
	for _, s := range sites {
		n := newNemesis(s.World, over, true)
		faults, pace := draw(n), world.OneOf(l.World, time.Second, 3*time.Second, 8*time.Second)
		running.Go(func() {
			for time.Sleep(l.UpTo(pace)); !n.isOver(); time.Sleep(l.UpTo(world.OneOf(l.World, pace, pace, 30*time.Millisecond))) {
				n.start(world.OneOf(l.World, faults...))
			}
			n.running.Wait()
		})
	}
	time.AfterFunc(6*time.Second+l.UpTo(12*time.Second), func() { close(over) })
	time.Sleep(l.UpTo(3 * time.Second))
	step()
	running.Wait()
	for _, s := range sites {
		s.AwaitWhole()
	}
}

// interrupt keeps the link from copying until the function that it returns is called.
func (l *linked) interrupt() (end func()) {
	down := world.OneOf(l.World, nil, nil, l.source, l.mirror)
	if down == nil {
		l.Fault("long-cut-between-clusters", "")
		return l.Network.Impair(cut, both(l.between())...)
	}
	return down.cutAllPower()
}

func (s *site) cutAllPower() (restart func()) {
	s.Fault("cluster-down", "")
	var restarts []func()
	for _, m := range s.Members() {
		restarts = append(restarts, m.CutPower(0.5))
	}
	return func() {
		for _, restart := range restarts {
			restart()
		}
	}
}
