package memfs

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
)

// node is a file or, if it has entries, a directory. It remembers what was last synced and each
// change since.
type node struct {
	data, syncedData content
	edits            []edit
	reserved         int64 // where the space ends that File.Reserve has taken

	entries, syncedEntries links
	relinks                []links
	// changes counts the edits of a file, or the relinks of a directory, synced or not.
	changes int

	serial uint64 // for copier
}

// edit writes data at a position, or sets the size to it.
type edit struct {
	at       int
	data     []byte
	truncate bool
	// number is how many changes came before it.
	number int
}

// links maps names to nodes. It is also used for one atomic change to a directory, in which nil
// removes the name.
type links map[string]*node

func newDir() *node { return &node{entries: links{}, syncedEntries: links{}} }

func (e edit) apply(c *content) {
	if e.truncate {
		c.resize(e.at)
	} else {
		c.writeAt(e.data, e.at)
	}
}

func (change links) apply(entries links) {
	maps.Copy(entries, change)
	maps.DeleteFunc(entries, func(_ string, n *node) bool { return n == nil })
}

func (n *node) change(e edit) {
	e.apply(&n.data)
	e.number = n.changes
	n.edits, n.changes = append(n.edits, e), n.changes+1
	if e.truncate {
		n.reserved = 0
	}
}

func (n *node) link(change links) {
	change.apply(n.entries)
	n.relinks, n.changes = append(n.relinks, change), n.changes+1
}

// sync makes the first so many changes durable. A sync promises nothing of those that are made while it runs.
func (n *node) sync(changes int) {
	count := 0
	for ; count < len(n.edits) && n.edits[count].number < changes; count++ {
		n.edits[count].apply(&n.syncedData)
	}
	n.edits = slices.Delete(n.edits, 0, count)
	for ; len(n.relinks) > n.changes-changes; n.relinks = n.relinks[1:] {
		n.relinks[0].apply(n.syncedEntries)
	}
}

// loseWrites follows a failed sync. As on Linux, what was written can still be read, but counts as clean
// and so never reaches the disk unless it is written again. The file keeps its size.
func (n *node) loseWrites() {
	n.edits = slices.DeleteFunc(slices.Clone(n.edits), func(e edit) bool { return !e.truncate })
	n.edits, n.changes = append(n.edits, edit{at: n.data.size, truncate: true, number: n.changes}), n.changes+1
}

// CutPower returns what a machine might find after losing power now, and leaves m as it is. Each
// unsynced write and directory change survives with the given probability, whatever became of the
// ones before it. Of a write, only the beginning or only the later sectors may survive.
func (m *FS) CutPower(random *rand.Rand, survival float64) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	after := New(m.capacity)
	after.root, after.limits = m.root.survivor(random.Uint64(), survival), m.limits
	return after
}

// survivor returns what is left of n after a power cut. Each name has its own random sequence, so the
// order in which goroutines worked on different files does not change the result.
func (n *node) survivor(seed uint64, survival float64) *node {
	random := rand.New(rand.NewPCG(seed, 0))
	after := &node{data: n.syncedData.clone(), entries: maps.Clone(n.syncedEntries), reserved: n.reserved}
	for _, e := range n.edits {
		if random.Float64() >= survival {
			continue
		}
		if random.Float64() >= survival {
			e = e.torn(random)
		}
		e.apply(&after.data)
	}
	relinked := map[string]uint64{}
	for _, change := range n.relinks {
		name := slices.Min(slices.Collect(maps.Keys(change)))
		if relinked[name]++; rand.New(rand.NewPCG(seedFor(name, seed), relinked[name])).Float64() < survival {
			change.apply(after.entries)
		}
	}
	for name, child := range after.entries {
		after.entries[name] = child.survivor(seedFor(name, seed), survival)
	}
	after.syncedData, after.syncedEntries = after.data.clone(), maps.Clone(after.entries)
	return after
}

func (e edit) torn(random *rand.Rand) edit {
	const sector = 512
	cut := random.IntN(len(e.data) + 1)
	if skipped := (e.at+cut)/sector*sector - e.at; skipped > 0 && random.IntN(2) == 0 {
		e.at, e.data = e.at+skipped, e.data[skipped:]
	} else {
		e.data = e.data[:cut]
	}
	return e
}

func seedFor(name string, parent uint64) uint64 {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(name), parent))
	return binary.BigEndian.Uint64(sum[:])
}

// Kill returns what the next process finds if this one dies now, and leaves m as it is. Every change
// is there and no lock is held, but what was not synced can still be lost by a later CutPower.
func (m *FS) Kill() *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	after := New(m.capacity)
	after.root, after.limits = copier{}.node(m.root), m.limits
	return after
}

// Rewind puts a directory back as it is in an earlier result of Kill, if both have it.
func (m *FS) Rewind(dir string, earlier *FS) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now, then := m.find(dir), earlier.find(dir); now != nil && then != nil {
		*now = *copier{}.node(then)
	}
}

// copier copies a tree of nodes. A node that is reachable in several ways is copied only once.
// Its keys are not pointers, because the simulation limits the size of such maps.
type copier map[uint64]*node

// lastSerial numbers the nodes as they are first copied.
var lastSerial atomic.Uint64

func (c copier) node(n *node) *node {
	if n == nil {
		return nil
	}
	if n.serial == 0 {
		n.serial = lastSerial.Add(1)
	}
	if c[n.serial] != nil {
		return c[n.serial]
	}
	twin := &node{
		data: n.data.clone(), syncedData: n.syncedData.clone(), edits: slices.Clone(n.edits), reserved: n.reserved, changes: n.changes,
		entries: c.links(n.entries), syncedEntries: c.links(n.syncedEntries),
	}
	for _, change := range n.relinks {
		twin.relinks = append(twin.relinks, c.links(change))
	}
	c[n.serial] = twin
	return twin
}

func (c copier) links(original links) links {
	twin := maps.Clone(original)
	for name, n := range twin {
		twin[name] = c.node(n)
	}
	return twin
}
