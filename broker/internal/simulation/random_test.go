package simulation

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

var (
	firstSeed = flag.Uint64("sim.seed", 1, "the first seed to simulate")
	seedCount = flag.Uint64("sim.seeds", 8, "how many seeds to simulate")
)

func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, seed, (*sim).runRandomFaults)
		})
	}
}

func TestSimulationWithJournals(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount/4; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, seed, func(s *sim) {
				s.journaled = true
				s.runRandomFaults()
			})
		})
	}
}

func TestOneSeedGivesOneHistory(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount/4; seed++ {
		first, second := simulate(t, seed, (*sim).runRandomFaults), simulate(t, seed, (*sim).runRandomFaults)
		for i := range min(len(first.trace), len(second.trace)) {
			if first.trace[i] != second.trace[i] {
				around := func(story []string) string { return strings.Join(story[max(0, i-20):min(i+5, len(story))], "\n") }
				t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, around(first.trace), around(second.trace))
			}
		}
		require.Equal(t, first.digest, second.digest, "seed %d", seed)
	}
}

// runRandomFaults picks a cluster, a load and a few kinds of fault. If every run used all kinds, none would
// be frequent enough to strike twice in the same place.
func (s *sim) runRandomFaults() {
	s.start(3 + s.random.IntN(3))
	s.stalls, s.losses, s.copies = oneOf(s.clock, 0, 0.003, 0.03), oneOf(s.clock, 0, 0.02, 0.15), oneOf(s.clock, 0, 0.1)
	for i := range 1 + s.random.IntN(2) {
		s.createRandomTopic(fmt.Sprint("t", i))
	}
	faults := s.randomFaults()
	s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	faults = faults[:2+s.random.IntN(len(faults)/2)]
	pace := oneOf(s.clock, 700*time.Millisecond, 2*time.Second, 4*time.Second)
	for end := s.now() + 25*time.Second; s.now() < end; {
		// Faults come in bursts, because most bugs need a second fault during the recovery from the first.
		s.runFor(s.upTo(oneOf(s.clock, pace, pace, 20*time.Millisecond)))
		if live := filter(s.models, func(l *partitionModel) bool { return !l.deleted }); len(live) > 0 {
			l := oneOf(s.clock, live...)
			oneOf(s.clock, faults...)(s.victim(l), l)
		}
	}
}

func (s *sim) victim(l *partitionModel) *machine {
	if leader := s.quorum.image().Partition(l.key).Leader; leader != metadata.NoBroker && s.chance(0.4) {
		return s.machine(leader)
	}
	return oneOf(s.clock, s.machines...)
}

func (s *sim) randomReplicas(count int) (replicas []int32) {
	for _, i := range s.random.Perm(len(s.machines))[:min(count, len(s.machines))] {
		replicas = append(replicas, s.machines[i].id)
	}
	return replicas
}

// neverFlush is a flush.messages that no run reaches.
const neverFlush = "1000000"

func (s *sim) createRandomTopic(name string) {
	configs := pairs(oneOf(s.clock, nil, compacting, compacting, []string{"retention.bytes=1500"}))
	configs["segment.ms"], configs["index.interval.bytes"] = oneOf(s.clock, "800", "4000"), "300"
	if s.chance(0.5) {
		configs["flush.messages"] = oneOf(s.clock, "5", neverFlush, neverFlush)
	}
	if s.chance(0.3) {
		configs["min.insync.replicas"] = oneOf(s.clock, "1", "3")
	}
	factor := oneOf(s.clock, 1, 2, 3, 3, 3, 3, 3, 4)
	assignment := [][]int32{s.randomReplicas(factor)}
	if s.chance(0.3) {
		assignment = append(assignment, s.randomReplicas(factor))
	}
	interval := oneOf(s.clock, 150*time.Millisecond, 400*time.Millisecond, 2*time.Second)
	for _, l := range s.createTopic(name, configs, assignment...) {
		l.newProducer().keepWriting(false, interval)
		if s.chance(0.6) {
			l.newProducer().keepWriting(true, interval)
		}
		s.every(2*interval, func() bool {
			l.writeUnacknowledged(l.randomRecords()...)
			return !l.deleted && !s.loadOver
		})
	}
}

func (s *sim) randomFaults() []func(*machine, *partitionModel) {
	awhile := func(end func()) {
		s.after(s.upTo(oneOf(s.clock, 100*time.Millisecond, 2*time.Second, 9*time.Second)), end)
	}
	running := func(fault func(*simProcess, *partitionModel)) func(*machine, *partitionModel) {
		return func(m *machine, l *partitionModel) {
			if m.process != nil {
				fault(m.process, l)
			}
		}
	}
	cutPower := func(m *machine) {
		if s.mayLoseData() {
			m.cutPower(oneOf(s.clock, 0, 0.5, 0.9, 0.98))
		}
		awhile(m.boot)
	}
	destroying := func(fault func(*machine, *partitionModel)) func(*machine, *partitionModel) {
		return func(m *machine, l *partitionModel) {
			if s.mayLoseData() {
				fault(m, l)
				awhile(m.boot)
			}
		}
	}
	return []func(*machine, *partitionModel){
		func(m *machine, _ *partitionModel) { m.crash(); awhile(m.boot) },
		func(m *machine, _ *partitionModel) { cutPower(m) },
		func(*machine, *partitionModel) {
			for _, m := range s.machines {
				s.after(s.upTo(5*time.Millisecond), func() { cutPower(m) })
			}
		},
		running(func(p *simProcess, l *partitionModel) {
			p.crashAmid(l, s.random.IntN(12), oneOf(s.clock, func() { awhile(p.boot) }, func() { cutPower(p.machine) }))
		}),
		running(func(p *simProcess, _ *partitionModel) {
			p.stop()
			s.after(4*time.Second, func() { awhile(p.boot) })
			awhile(p.boot)
		}),
		running(func(p *simProcess, _ *partitionModel) { p.failDisk() }),
		destroying(func(m *machine, _ *partitionModel) { m.wipe() }),
		destroying((*machine).deleteLog),
		destroying(func(m *machine, l *partitionModel) { m.crash(); m.flipBit(l) }),
		func(m *machine, _ *partitionModel) { awhile(s.pause(m.id)) },
		func(m *machine, _ *partitionModel) { awhile(s.sever(s.around(m.id)...)) },
		func(m *machine, _ *partitionModel) {
			awhile(s.sever(s.around(m.id, oneOf(s.clock, s.machines...).id)...))
		},
		func(m *machine, _ *partitionModel) {
			awhile(s.sever(filter(s.around(m.id), func(route) bool { return s.chance(0.4) })...))
		},
		func(m *machine, _ *partitionModel) { awhile(s.sever(route{quorumHost, m.id})) },
		func(*machine, *partitionModel) { awhile(s.loseQuorum()) },
		func(m *machine, _ *partitionModel) {
			for _, c := range slices.Clone(s.conns) {
				if c.owner.machine == m {
					s.after(0, func() { c.fail(io.ErrUnexpectedEOF) })
				}
			}
		},
		func(_ *machine, l *partitionModel) {
			if s.mayLoseData() {
				l.reassign(s.randomReplicas(oneOf(s.clock, 0, 1, 2, 3, 3, 3, 4))...)
			}
		},
		func(_ *machine, l *partitionModel) { l.electPreferred() },
		func(_ *machine, l *partitionModel) { l.electUnclean() },
		func(_ *machine, l *partitionModel) { l.configure("min.insync.replicas", oneOf(s.clock, "1", "2", "3")) },
		func(_ *machine, l *partitionModel) { l.configure("flush.messages", oneOf(s.clock, "1", "1000")) },
		func(_ *machine, l *partitionModel) {
			if l.deleteTopic(); l.deleted {
				s.createRandomTopic(l.topic)
			}
		},
	}
}
