package simulation

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

var brokerLogs = flag.Bool("sim.logs", false, "show what the simulated brokers log")

// compacting holds topic settings under which tombstones and markers are cleaned away within seconds.
var compacting = []string{"cleanup.policy=compact", "delete.retention.ms=500", "min.cleanable.dirty.ratio=0", "segment.ms=800"}

// sim is one run of the simulation: the machines, the controller, and a model of each partition.
type sim struct {
	*network
	settings *config.Settings
	log      *zap.Logger
	quorum   *quorum
	machines []*machine
	nodes    map[metadata.NodeID]*machine
	models   []*partitionModel

	// failing holds the processes that are allowed to exit, because a fault has been injected into them.
	failing map[*simProcess]bool
	// corruptOn is the machine, if any, with a flipped bit that may not have been repaired yet.
	corruptOn *machine
	loadOver  bool
	// journaled has the brokers use their journals. Their groups then depend on Go's scheduler, so a seed
	// need not repeat exactly.
	journaled bool

	topicIDs             byte
	producerIDs          int64
	values, acknowledged int
}

// simulate runs a script, ends all faults, and requires the cluster to settle with nothing lost that
// had to be kept.
func simulate(t *testing.T, seed uint64, script func(*sim)) (s *sim) {
	settings, err := config.Load(config.Sources{Overrides: pairs([]string{"replica.lag.time.max.ms=2000", "replica.fetch.max.bytes=700"})})
	require.NoError(t, err)
	log := zap.NewNop()
	if *brokerLogs {
		log = zaptest.NewLogger(t)
	}
	synctest.Test(t, func(t *testing.T) {
		s = &sim{
			network:  &network{clock: newClock(seed), cut: map[route]int{}, paused: map[int32]bool{}},
			settings: settings, log: log, nodes: map[metadata.NodeID]*machine{}, failing: map[*simProcess]bool{},
		}
		defer s.finish(t, seed)
		script(s)
		s.settle()
	})
	return s
}

// finish reports a violation, with the trace of events that led to it, and stops every process.
func (s *sim) finish(t *testing.T, seed uint64) {
	switch cause := recover().(type) {
	case nil:
	case violation:
		s.noteLogs()
		t.Errorf("%s\n%10.6f VIOLATION with -sim.seed=%d: %s", strings.Join(s.trace, "\n"), s.now().Seconds(), seed, cause)
	default:
		t.Errorf("panic with -sim.seed=%d", seed)
		panic(cause)
	}
	synctest.Wait()
	for _, p := range s.processes() {
		p.kill()
	}
}

func (s *sim) noteLogs() {
	for _, l := range s.models {
		for _, p := range s.processes() {
			if log := p.logs[l.key]; log != nil {
				at, corrupt := log.FirstCorruptOffset()
				s.note("%s on broker %d: offsets %d to %d, high watermark %d, epoch %d, cleaned %d, corrupt %t at %d",
					l, p.id, log.LogStartOffset(), log.LogEndOffset(), log.HighWatermark(), log.LatestEpoch(), log.CleanedOffset(), corrupt, at)
			}
		}
	}
}

func (s *sim) start(brokers int) {
	s.quorum = newQuorum(s)
	s.afterStep = s.checkSafety
	s.every(time.Second, s.expireDeadlines)
	for id := range int32(brokers) {
		m := &machine{sim: s, id: id + 1}
		m.replaceDisk()
		s.machines = append(s.machines, m)
		s.after(0, m.boot)
	}
	s.awaitSettled()
}

func (s *sim) machine(id int32) *machine { return s.machines[id-1] }

func (s *sim) processes() (running []*simProcess) {
	for _, m := range s.machines {
		if m.process != nil {
			running = append(running, m.process)
		}
	}
	return running
}

func (s *sim) awaitSettled() {
	settled, looking := false, true
	s.every(100*time.Millisecond, func() bool {
		settled = looking && s.unsettled() == ""
		return looking
	})
	s.runUntil(2*time.Minute, func() bool { return settled })
	looking = false
	s.require(settled, "the cluster does not settle: %s", s.unsettled())
}

// settle stops injecting faults, waits for those under way to end, and runs the final checks.
func (s *sim) settle() {
	s.note("no more faults")
	s.stalls, s.losses, s.copies, s.loadOver = 0, 0, 0, true
	for _, m := range s.machines {
		if p := m.process; p != nil && s.failing[p] {
			s.after(0, func() { m.crash(); m.boot() })
		} else {
			m.disk.SetHook(nil)
		}
	}
	s.awaitSettled()
	for _, l := range s.models {
		if !l.deleted {
			s.after(0, func() { l.newProducer().write(false, l.record("last", false)) })
		}
	}
	for s.awaitSettled(); !s.checkViews(); s.awaitSettled() {
		s.require(s.corruptOn != nil && s.now() < 10*time.Minute, "a log stays unreadable")
	}
}

// pairs turns settings of the form key=value into a map.
func pairs(settings []string) map[string]string {
	values := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	return values
}

// filter returns a copy of the wanted values.
func filter[T any](values []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool { return !wanted(value) })
}
