//go:build sim

package world

import (
	"errors"
	"time"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

// Process is one start of a broker.
type Process struct {
	*Machine
	// Parts is nil until the broker has opened its directories.
	Parts *broker.Parts

	wasPaused bool
	// unloaded has the broker's messages about logs that a failed read has kept it from loading.
	unloaded string

	id      sched.Process
	sockets *memnet.Process
	broker  *broker.Broker
	// stopping means that the broker has been asked to stop.
	stopping, ended bool
	pauses          int
	traps           []*trap
	// logMetIOError means that the broker has logged a reason for a restart.
	logMetIOError bool
}

// boot starts the broker, unless it runs or must stay down.
func (m *Machine) boot() {
	if m.Process != nil || m.keptDown > 0 || m.Retired {
		return
	}
	w := m.w
	w.processes++
	p := &Process{Machine: m, id: w.processes}
	m.Process = p
	w.Note("%s starts as process %d", m, p.id)
	p.sockets = w.Network.Start(m.Address)
	simulation := broker.Simulation{
		Env:           env.Env{FS: p.mount(), Network: p.sockets, Rand: env.SeededRand(w.Random.Uint64())},
		FoundingLevel: w.Plan.Level, SnapshotEntries: w.Plan.SnapshotEntries, Storage: w.Plan.Storage,
		OnOpen: p.watch, OpenStore: p.openStore,
	}
	go func() {
		sched.Enter(p.id)
		b, err := broker.StartSimulated(simulation, broker.Config{Settings: m.settings(), Logger: p.logger()})
		if p.broker = b; err == nil {
			if p.stopping {
				_ = b.Stop() // Err has the same error.
			}
			<-b.Done()
			err = b.Err()
		}
		sched.Enter(0)
		p.exited(err)
	}()
}

// exited follows the end of a broker that was not killed.
func (p *Process) exited(err error) {
	if p.ended {
		return
	}
	w := p.w
	w.Note("%s exits: %v", p.Machine, err)
	p.end(p.sockets.Exit)
	switch removed := err == nil && !p.stopping; {
	case removed:
		w.Require(p.Leaving, "a broker exits for no reason", "%s", p.Machine)
		p.Retired = true
	case errors.Is(err, raftfsm.ErrDiverged):
		w.Fail(splitCluster, "%s: %v", p.Machine, err)
	case err != nil:
		w.Require(p.followAdvice(err) || p.disksExplain(err), "a broker fails for no reason", "%s: %v", p.Machine, err)
	}
	time.Sleep(200*time.Millisecond + w.UpTo(time.Second))
	p.boot()
}

// end stops the process for good. It gives the machine copies of its disks, because goroutines that are
// runnable go on until they block.
func (p *Process) end(closeSockets func()) {
	p.unwatch()
	p.ended, p.Process = true, nil
	p.keptDown++
	defer func() { p.keptDown-- }()
	sched.Hold(p.id, 100)
	closeSockets()
	for _, d := range p.Disks {
		d.FS = d.FS.Kill()
	}
}

// keepDown keeps the broker from starting until the function that it returns is called.
func (m *Machine) keepDown() (restart func()) {
	m.keptDown++
	return func() {
		m.keptDown--
		m.boot()
	}
}

// Kill ends the broker as SIGKILL does, and keeps it down until restart is called.
func (m *Machine) Kill() (restart func()) {
	restart = m.keepDown()
	if p := m.Process; p != nil {
		p.end(p.sockets.Exit)
	}
	return restart
}

// CutPower is Kill, but nobody is told, and each unsynced change survives only with the given probability.
func (m *Machine) CutPower(survival float64) (restart func()) {
	restart = m.keepDown()
	if p := m.Process; p != nil {
		p.end(p.sockets.CutPower)
	}
	m.noteHarm(history.PowerCut)
	// Without a journal, a young log may keep a segment and lose its first checkpoint, and then counts as corrupt.
	m.w.unreliable[m.ID] = m.w.unreliable[m.ID] || m.w.Plan.Level < version.LevelJournal
	for _, d := range m.Disks {
		d.FS = d.FS.CutPower(m.w.Random, survival)
	}
	return restart
}

// Stop asks the broker to stop as SIGTERM does, and waits until it has. It stays down until restart is called.
func (m *Machine) Stop() (restart func()) {
	restart = m.keepDown()
	if p := m.Process; p != nil {
		if p.stopping = true; p.broker != nil {
			go func() {
				sched.Enter(p.id)
				_ = p.broker.Stop() // The goroutine that started the broker gets the same error.
			}()
		}
		m.w.Await("a broker does not stop", HealWithin, func() string {
			if p.ended {
				return ""
			}
			return m.String() + " still runs"
		})
	}
	return restart
}

// Pause holds up a percentage of the broker's goroutines as they wake. With 100 it acts like SIGSTOP.
func (p *Process) Pause(percent uint32) (resume func()) {
	p.pauses, p.wasPaused = p.pauses+1, true
	sched.Hold(p.id, percent)
	return func() {
		if p.pauses--; p.pauses == 0 && !p.ended {
			sched.Hold(p.id, 0)
		}
	}
}
