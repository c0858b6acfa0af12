//go:build sim

package scenario

import (
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// identityFaults are those of docs/guides/identity.md: they damage, copy or move what a broker knows itself by.
var identityFaults = []fault{
	{"flip-raft", whileDown(func(n *nemesis, m *world.Machine) {
		if d, path := n.identityFile(m, "raft.db", "raft.db", "/snapshots/", "raft.witness", ".applied"); path != "" {
			n.strike("byte %d of %s on %s", d.FlipBit(path), path, m)
		}
	})},
	{"flip-raft-snapshot-in-use", (*nemesis).flipSnapshotInUse},
	{"flip-identity", whileDown(func(n *nemesis, m *world.Machine) {
		if d, path := n.identityFile(m, "enrolment", "directory.id"); path != "" {
			n.strike("byte %d of %s on %s", d.FlipBit(path), path, m)
		}
	})},
	{"delete-identity", whileDown(func(n *nemesis, m *world.Machine) {
		d, path := n.identityFile(m, "raft.db", "raft.db", "/snapshots/", "raft.witness", ".applied", "enrolment", "directory.id")
		if path == "" {
			return
		}
		if dir := filepath.Dir(path); dir != d.Dir() && n.Chance(0.3) {
			path = dir
		}
		n.strike("%s on %s", path, m)
		d.Delete(path)
	})},
	{"old-copy", (*nemesis).restoreOldCopy},
	{"clone", (*nemesis).clone},
	{"change-address", (*nemesis).changeAddress},
}

// identityFile picks one of the parts, and then a file in use whose path contains it. It returns "" if there is none.
func (n *nemesis) identityFile(m *world.Machine, parts ...string) (*world.Disk, string) {
	part := world.OneOf(n.World, parts...)
	for _, i := range n.Random.Perm(len(m.Disks)) {
		paths := slices.DeleteFunc(m.Disks[i].Files("*"), func(path string) bool {
			return !strings.Contains(path, part) || strings.Contains(path, ".damaged.")
		})
		if len(paths) > 0 {
			return m.Disks[i], world.OneOf(n.World, paths...)
		}
	}
	return nil, ""
}

// flipSnapshotInUse ends with a restart, so that the damage does not come to light while another broker is harmed.
func (n *nemesis) flipSnapshotInUse() {
	m, done := n.harm()
	defer done()
	if d, path := n.identityFile(m, "/snapshots/"); path != "" {
		end := m.Excuse(world.Damaged)
		n.strike("byte %d of %s on %s", d.FlipBit(path), path, m)
		n.awhile()
		defer n.down(m)()
		end()
	}
}

func (n *nemesis) restoreOldCopy() {
	m, done := n.harm()
	defer done()
	// The copy has whatever damage the machine had, for as long as it is kept.
	defer m.Excuse(m.Harms() &^ world.Cloned)()
	old := m.Copy()
	n.Note("the disks of %s are copied", m)
	n.awhile()
	restart := n.down(m)
	n.strike("%s", m)
	m.Restore(old)
	n.lasts(restart)
}

// clone starts a copy of a running broker, and later throws it away. If the copy could not reach the original,
// it has taken its place meanwhile.
func (n *nemesis) clone() {
	m, done := n.harm()
	defer done()
	if m.Leaving {
		return // The copy of an empty disk would register the removed broker again.
	}
	n.strike("%s", m)
	defer m.Excuse(world.Cloned)()
	clone := m.Clone()
	n.awhile()
	n.Note("the %s is thrown away", clone)
	clone.Kill()
}

// changeAddress restarts brokers at new addresses, or at each other's. It moves them back in the end, where the
// clients' seeds are.
func (n *nemesis) changeAddress() {
	if n.moving {
		return
	}
	n.moving = true
	defer func() { n.moving = false }()
	machines, rotate := n.victims(), n.Chance(0.5)
	var old, fresh []netip.Addr
	for i, m := range machines {
		old, fresh = append(old, m.Address), append(fresh, n.UnusedAddress())
		if rotate && len(machines) > 1 {
			fresh[i] = machines[(i+1)%len(machines)].Address
		}
	}
	for _, addresses := range [][]netip.Addr{fresh, old} {
		n.strike("%v to %v", machines, addresses)
		var restarts []func()
		for _, m := range machines {
			restarts = append(restarts, n.down(m))
		}
		for i, m := range machines {
			m.Address = addresses[i]
			n.running.Go(func() { n.lasts(restarts[i]) })
		}
		n.awhile()
		n.awhile()
	}
}
