package metadata

import (
	"iter"
	"sync"

	"github.com/tidwall/btree"
)

// table is an ordered copy-on-write map. It may be written only between its fork and the moment that its
// Image is shared.
type table[K, V any] struct {
	// forking serializes forks, because copying a tree writes to the original and several goroutines may
	// apply records to the same Image. Reads do not need it.
	forking *sync.Mutex
	tree    *btree.BTreeG[row[K, V]]
}

type row[K, V any] struct {
	key   K
	value *V
}

func newTable[K, V any](compare func(a, b K) int) table[K, V] {
	less := func(a, b row[K, V]) bool { return compare(a.key, b.key) < 0 }
	return table[K, V]{new(sync.Mutex), btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

// fork returns a copy in constant time. The two share their nodes until one is written.
func (t table[K, V]) fork() table[K, V] {
	t.forking.Lock()
	defer t.forking.Unlock()
	return table[K, V]{t.forking, t.tree.Copy()}
}

func (t table[K, V]) get(key K) *V {
	found, _ := t.tree.Get(row[K, V]{key: key})
	return found.value
}

func (t table[K, V]) set(key K, value *V) { t.tree.Set(row[K, V]{key, value}) }

func (t table[K, V]) remove(key K) { t.tree.Delete(row[K, V]{key: key}) }

func (t table[K, V]) values() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		t.tree.Scan(func(r row[K, V]) bool { return yield(r.value) })
	}
}

func (t table[K, V]) valuesFrom(first K, yield func(*V) bool) {
	t.tree.Ascend(row[K, V]{key: first}, func(r row[K, V]) bool { return yield(r.value) })
}

// lastUpTo returns the value with the greatest key that is not above key, or nil.
func (t table[K, V]) lastUpTo(key K) (value *V) {
	t.tree.Descend(row[K, V]{key: key}, func(r row[K, V]) bool {
		value = r.value
		return false
	})
	return value
}
