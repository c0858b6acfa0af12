package memfs

import (
	"strings"
	"syscall"
)

// Unlimited is a capacity that memory cannot hold, so no write needs to count what is used.
const Unlimited = 1 << 40

// Limits are the ways, besides its size, in which a file system restricts its users. The zero value
// restricts nothing.
type Limits struct {
	// Inodes is how many files and directories it holds. With 0 it reports no count, like Btrfs.
	Inodes int64
	// BlockBytes is the unit in which files take space. Unless it is 0, each directory takes one too,
	// and File.Reserve takes effect.
	BlockBytes int64
	// NameBytes is the length of the longest name.
	NameBytes int
	// IgnoreCase makes names that differ only in case the same, as on macOS. A name keeps the case
	// in which it was created.
	IgnoreCase bool
}

// SetLimits replaces the limits. Kill and CutPower pass them on.
func (m *FS) SetLimits(limits Limits) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.limits = limits
}

// storedName returns the name under which dir holds name, or name itself if it does not.
func (m *FS) storedName(dir *node, name string) string {
	if m.limits.IgnoreCase && dir.entries[name] == nil {
		for stored := range dir.entries {
			if strings.EqualFold(stored, name) {
				return stored
			}
		}
	}
	return name
}

func (m *FS) checkName(name string) error {
	if m.limits.NameBytes > 0 && len(name) > m.limits.NameBytes {
		return syscall.ENAMETOOLONG
	}
	return nil
}

// create adds a new file or directory to dir, if the limits allow it.
func (m *FS) create(dir *node, name string, n *node) error {
	if err := m.checkName(name); err != nil {
		return err
	}
	if size := m.spaceOf(n); size > 0 && size > m.free() || m.limits.Inodes > 0 && m.root.count() >= m.limits.Inodes {
		return syscall.ENOSPC
	}
	dir.link(links{name: n})
	return nil
}

func (m *FS) free() int64 { return max(0, m.capacity-m.spaceOf(m.root)) }

// spaceOf returns the bytes that a file or a whole tree takes.
func (m *FS) spaceOf(n *node) int64 {
	if n.entries == nil {
		return m.inBlocks(max(int64(n.data.size), n.reserved))
	}
	total := m.limits.BlockBytes
	for _, child := range n.entries {
		total += m.spaceOf(child)
	}
	return total
}

// fits reports whether there is space for a file to reach the given size.
func (m *FS) fits(n *node, size int64) bool {
	growth := m.inBlocks(size) - m.spaceOf(n)
	return growth <= 0 || m.capacity >= Unlimited || growth <= m.free()
}

func (m *FS) inBlocks(size int64) int64 {
	block := max(1, m.limits.BlockBytes)
	return (size + block - 1) / block * block
}

// count returns the number of inodes in a tree.
func (n *node) count() int64 {
	total := int64(1)
	for _, child := range n.entries {
		total += child.count()
	}
	return total
}
