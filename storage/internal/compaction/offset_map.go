package compaction

import "hash/maphash"

// slot is one entry of an offsetMap. It holds a 128-bit hash in place of the key, so every key costs
// the same. Each map has secret random seeds, so a client cannot make two keys collide.
type slot struct {
	hash [2]uint64
	next int64 // one past the key's latest offset; 0 for a free slot
}

const slotSize = 24

// offsetMap maps keys to their latest offsets in a fixed amount of memory.
type offsetMap struct {
	seeds [2]maphash.Seed
	slots []slot
	room  int // how many more keys it takes; linear probing needs some slots to stay free
}

func newOffsetMap(keys, memory int64) *offsetMap {
	size := max(2, min(2*keys, memory/slotSize))
	return &offsetMap{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, slots: make([]slot, size), room: int(size * 3 / 4)}
}

// find returns the key's slot, or the free slot that it would take, and the key's hash.
func (m *offsetMap) find(key []byte) (*slot, [2]uint64) {
	hash := [2]uint64{maphash.Bytes(m.seeds[0], key), maphash.Bytes(m.seeds[1], key)}
	for i := hash[0] % uint64(len(m.slots)); ; i++ {
		if i == uint64(len(m.slots)) {
			i = 0
		}
		if s := &m.slots[i]; s.next == 0 || s.hash == hash {
			return s, hash
		}
	}
}

// put records a key's offset. It reports false if the key is new and there is no room.
func (m *offsetMap) put(key []byte, offset int64) bool {
	s, hash := m.find(key)
	if s.next == 0 {
		if m.room == 0 {
			return false
		}
		m.room--
	}
	*s = slot{hash, offset + 1}
	return true
}

// latest returns a key's offset, or -1 for an unknown key.
func (m *offsetMap) latest(key []byte) int64 {
	s, _ := m.find(key)
	return s.next - 1
}
