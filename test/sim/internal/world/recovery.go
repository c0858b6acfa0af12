//go:build sim

package world

import (
	"context"
	"errors"

	"github.com/ikada-io/ikada/broker/recovery"
	"github.com/ikada-io/ikada/raftfsm"
)

// LoseStore deletes the broker's metadata store, and keeps its partitions. The broker must be down.
func (m *Machine) LoseStore() {
	for _, d := range m.Disks {
		d.Delete(d.Dir() + metadataStore)
	}
}

// Recover runs `ikada cluster recover` on the machine, whose broker must be down.
func (m *Machine) Recover(ctx context.Context, execute bool) (recovery.Outcome, error) {
	machine, node := m.commandLine()
	sockets := m.w.Network.Start(m.Address)
	defer sockets.Exit()
	machine.Network = sockets
	before := m.Disks[0].FS
	outcome, err := recovery.RecoverQuorum(ctx, recovery.Request{Env: machine, RaftBackend: raftfsm.MemoryBackend(), Node: node, Execute: execute})
	if m.Disks[0].FS != before {
		err = errors.New("the machine has lost power meanwhile")
	}
	return outcome, err
}
