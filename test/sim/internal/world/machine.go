//go:build sim

package world

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/workload"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

const (
	clientPort, clusterPort = 9092, 9093
	founders                = 3
	secondSubnet            = 4
	secretFile              = "/cluster.secret"
)

// Machine runs one broker, and like a service manager starts it again whenever it has ended.
type Machine struct {
	w  *World
	ID int32
	// Address may be changed while the broker is down.
	Address netip.Addr
	Disks   []*Disk
	// Process is nil while the broker is down.
	Process *Process
	// Leaving means that the broker may be removed from the cluster, and Retired that it is never started again.
	Leaving, Retired bool
	// IsClone marks a machine that runs a copy of another one's disks.
	IsClone bool
	// DistrustedDir means that the broker has taken one of its directories for an older copy, since the cluster
	// was last whole.
	DistrustedDir bool

	// keptDown counts the faults that keep the broker from starting.
	keptDown int
	// excuses has the harms that are going on, and past those since the cluster was last found whole.
	excuses []Harm
	past    Harm
	// forgetful means that the broker's node may have cast votes, or stored entries, that are not on these disks.
	forgetful bool
	// lostStates has the directories of the logs whose log.state has been damaged.
	lostStates []string
	// hasNewStore means that the broker has rejoined as a new node since the cluster was last whole.
	hasNewStore bool
}

// IsController reports whether the machine's broker takes itself for the controller.
func (m *Machine) IsController() bool {
	return m.Process != nil && m.Process.Parts != nil && m.Process.Parts.ControllerID() == m.ID
}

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

func (m *Machine) String() string {
	if m.IsClone {
		return fmt.Sprintf("clone of broker %d", m.ID)
	}
	return fmt.Sprintf("broker %d", m.ID)
}

func address(subnet, host int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 0, byte(subnet), byte(host)})
}

// seeds returns the founders' addresses for a port.
func (w *World) seeds(port uint16) (seeds []string) {
	for id := 1; id <= min(founders, w.Plan.Brokers); id++ {
		seeds = append(seeds, netip.AddrPortFrom(address(w.subnet, id), port).String())
	}
	return seeds
}

// Seeds returns the addresses with which a client finds the cluster.
func (w *World) Seeds() []string { return w.seeds(clientPort) }

// joinList returns the founders' addresses. Once one of those has left, the operator names the others too.
func (w *World) joinList() []string {
	list := w.seeds(clusterPort)
	if slices.ContainsFunc(w.Machines[:min(len(list), len(w.Machines))], func(m *Machine) bool { return m.Retired }) {
		for id := len(list) + 1; id <= len(w.Machines); id++ {
			list = append(list, netip.AddrPortFrom(address(w.subnet, id), clusterPort).String())
		}
	}
	return list
}

// AddMachine starts a broker with the next ID on empty disks.
func (w *World) AddMachine() *Machine {
	id := len(w.Machines) + 1
	m := &Machine{w: w, ID: int32(id), Address: address(w.subnet, id)}
	for i := range w.Plan.Disks {
		m.Disks = append(m.Disks, newDisk(m, fmt.Sprint("/disk", i+1)))
	}
	if w.Plan.MetadataDisk {
		m.Disks = append(m.Disks, newDisk(m, "/metadata"))
	}
	w.Machines = append(w.Machines, m)
	m.boot()
	return m
}

// Machine returns the machine of a broker.
func (w *World) Machine(id int32) *Machine { return w.Machines[id-1] }

// Members returns the machines that have not retired.
func (w *World) Members() (members []*Machine) {
	for _, m := range w.Machines {
		if !m.Retired {
			members = append(members, m)
		}
	}
	return members
}

func (m *Machine) settings() map[string]string {
	var dirs []string
	for _, d := range m.LogDisks() {
		dirs = append(dirs, d.Dir())
	}
	settings := workload.BrokerSettings()
	maps.Copy(settings, map[string]string{
		"broker.id": fmt.Sprint(m.ID), "log.dirs": strings.Join(dirs, ","), "http.listen": "off",
		"listeners":      netip.AddrPortFrom(m.Address, clientPort).String(),
		"cluster.listen": netip.AddrPortFrom(m.Address, clusterPort).String(),
		"cluster.join":   strings.Join(m.w.joinList(), ","),
	})
	if rack := m.w.rack(int(m.ID)); rack != "" {
		settings["broker.rack"] = rack
	}
	if m.w.Plan.MetadataDisk {
		settings["metadata.log.dir"] = m.Disks[len(m.Disks)-1].Dir()
	}
	if m.w.Plan.Secret {
		settings["cluster.secret.file"] = secretFile
	} else {
		settings["cluster.insecure"] = "true"
	}
	if len(m.w.stores) > 0 {
		settings["cluster.remote.key.file"] = secretFile
	}
	if store := m.w.Plan.Store; store != nil {
		settings["cluster.remote.url"] = store.URL
	}
	maps.Copy(settings, m.w.Plan.Settings)
	return settings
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

// UnusedAddress returns an address that no machine has had.
func (w *World) UnusedAddress() netip.Addr {
	w.processes++
	return address(3, int(w.processes))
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
