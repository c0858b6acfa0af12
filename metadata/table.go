package metadata

import (
	"iter"
	"sync"

	"github.com/tidwall/btree"
)

// table is an ordered copy-on-write map. It may be written only between its fork and the moment that its
// Image is shared.
//
// It is an interface to keep builds fast. If an Image's fields named the B-tree type, the compiler would
// generate all of the tree's methods for each table again in every package that uses an Image.
type table[K, V any] interface {
	// fork returns a copy in constant time. The two share their nodes until one is written.
	fork() table[K, V]
	get(key K) *V
	set(key K, value *V)
	remove(key K)
	len() int
	values() iter.Seq[*V]
	// valuesFrom yields the values whose keys are not below first.
	valuesFrom(first K, yield func(*V) bool)
	// rowsFrom is valuesFrom with the keys.
	rowsFrom(first K, yield func(K, *V) bool)
	// lastUpTo returns the value with the greatest key that is not above key, or nil.
	lastUpTo(key K) *V
}

// treeTable is the only implementation of table.
type treeTable[K, V any] struct {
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
	return &treeTable[K, V]{new(sync.Mutex), btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

func (t *treeTable[K, V]) fork() table[K, V] {
	t.forking.Lock()
	defer t.forking.Unlock()
	return &treeTable[K, V]{t.forking, t.tree.Copy()}
}

func (t *treeTable[K, V]) get(key K) *V {
	found, _ := t.tree.Get(row[K, V]{key: key})
	return found.value
}

func (t *treeTable[K, V]) set(key K, value *V) { t.tree.Set(row[K, V]{key, value}) }

func (t *treeTable[K, V]) remove(key K) { t.tree.Delete(row[K, V]{key: key}) }

func (t *treeTable[K, V]) len() int { return t.tree.Len() }

func (t *treeTable[K, V]) values() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		t.tree.Scan(func(r row[K, V]) bool { return yield(r.value) })
	}
}

func (t *treeTable[K, V]) valuesFrom(first K, yield func(*V) bool) {
	t.tree.Ascend(row[K, V]{key: first}, func(r row[K, V]) bool { return yield(r.value) })
}

func (t *treeTable[K, V]) rowsFrom(first K, yield func(K, *V) bool) {
	t.tree.Ascend(row[K, V]{key: first}, func(r row[K, V]) bool { return yield(r.key, r.value) })
}

func (t *treeTable[K, V]) lastUpTo(key K) (value *V) {
	t.tree.Descend(row[K, V]{key: key}, func(r row[K, V]) bool {
		value = r.value
		return false
	})
	return value
}
