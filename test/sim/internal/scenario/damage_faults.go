//go:build sim

package scenario

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// damageFaults lose what was synced, and so strike one machine at a time.
var damageFaults = []fault{
	{"flip-segment", flipping("", "*.log")},
	{"flip-index", flipping("", "*index")},
	{"flip-journal", flipping("__journal", "*")},
	{"flip-any-file", flipping("", "*")},
	{"delete-file", whileDown((*nemesis).deleteFile)},
	{"replace-disk", whileDown(func(n *nemesis, m *world.Machine) {
		d := world.OneOf(n.World, m.Disks...)
		n.strike("%s", d)
		d.Format()
	})},
	{"wipe", whileDown(func(n *nemesis, m *world.Machine) {
		n.strike("%s", m)
		for _, d := range m.Disks {
			d.Format()
		}
	})},
}

// whileDown returns a fault that harms the disks of a broker that has been killed or stopped.
func whileDown(damage func(*nemesis, *world.Machine)) func(*nemesis) {
	return func(n *nemesis) {
		m, done := n.harm()
		defer done()
		restart := n.down(m)
		damage(n, m)
		n.lasts(restart)
	}
}

// file picks a file whose path contains part and whose name matches the pattern, or returns "".
func (n *nemesis) file(m *world.Machine, part, pattern string) (*world.Disk, string) {
	d := world.OneOf(n.World, m.Disks...)
	paths := slices.DeleteFunc(d.Files(pattern), func(path string) bool {
		return !strings.Contains(path, part) || part == "" && pattern != "*" && strings.Contains(path, "__journal")
	})
	if len(paths) == 0 {
		return d, ""
	}
	return d, world.OneOf(n.World, paths...)
}

func flipping(part, pattern string) func(*nemesis) {
	return whileDown(func(n *nemesis, m *world.Machine) {
		if d, path := n.file(m, part, pattern); path != "" {
			n.strike("byte %d of %s on %s", d.FlipBit(path), path, m)
		}
	})
}

// deleteFile deletes a file, or the directory that holds it.
func (n *nemesis) deleteFile(m *world.Machine) {
	d, path := n.file(m, "", world.OneOf(n.World, "*", "*.log"))
	if path == "" {
		return
	}
	if dir := filepath.Dir(path); dir != d.Dir() && n.Chance(0.5) {
		path = dir
	}
	n.strike("%s on %s", path, m)
	d.Delete(path)
}
