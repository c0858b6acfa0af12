//go:build sim

package world

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/test/internal/workload"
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

// UnusedAddress returns an address that no machine has had.
func (w *World) UnusedAddress() netip.Addr {
	w.processes++
	return address(3, int(w.processes))
}
