package boltstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"go.etcd.io/bbolt"

	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// bbolt trusts its file. A wrong pointer or size makes it fault, recurse without end, or panic on a
// goroutine of its own, and none of that can be recovered from. The same goes for its own Tx.Check.
// So Backend.Check walks the B+tree before bbolt does. The layout, in the machine's byte order, is:
//
//	page     ID, uint64 | kind, uint16 | elements, uint16 | further pages, uint32 | elements
//	branch   key's distance, uint32 | key's size, uint32 | child's ID, uint64
//	leaf     flags, uint32 | key's distance, uint32 | key's size, uint32 | value's size, uint32
//	bucket   root's ID, uint64 | sequence, uint64 | the root itself, if that ID is 0
const (
	pageHeaderBytes, elementBytes, bucketHeaderBytes = 16, 16, 16

	branchPage, leafPage = 1, 2
	holdsBucket          = 1
	firstTreePage        = 2
)

var (
	native     = binary.NativeEndian
	errBadPage = errors.New("a page is malformed")
)

// pageWalk is the state of one walk of the tree.
type pageWalk struct {
	file     []byte
	pageSize uint64
	seen     map[uint64]bool
}

// Check implements store.Backend.
func (Backend) Check(files vfs.FS, path string) error {
	return fdbudget.Retry(files, func() error { return check(path) })
}

func check(path string) error {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		if info, statErr := os.Stat(path); statErr == nil && info.Size() == 0 && !fdbudget.IsShortage(err) {
			err = errors.New("it is empty")
		}
		return store.AsCorruption(explainLock(err))
	}
	return errors.Join(db.View(func(tx *bbolt.Tx) error {
		file, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if int64(len(file)) < tx.Size() {
			return store.AsCorruption(fmt.Errorf("it has %d of its %d bytes", len(file), tx.Size()))
		}
		walk := pageWalk{file[:tx.Size()], uint64(db.Info().PageSize), map[uint64]bool{}}
		return store.AsCorruption(walk.page(uint64(tx.Cursor().Bucket().Root()), nil, nil, true))
	}), db.Close())
}

// page checks a subtree. Its keys must start with first and be below limit, unless those are nil.
// top says that it is part of the root tree, which holds only buckets and is the only one that does.
func (w pageWalk) page(id uint64, first, limit []byte, top bool) error {
	pages := uint64(len(w.file)) / w.pageSize
	if id < firstTreePage || id >= pages {
		return fmt.Errorf("it points to page %d of %d", id, pages)
	}
	page := w.file[id*w.pageSize:]
	end := id + 1 + uint64(native.Uint32(page[12:]))
	if native.Uint64(page) != id || end > pages {
		return errBadPage
	}
	for taken := id; taken < end; taken++ {
		if w.seen[taken] {
			return fmt.Errorf("it uses page %d twice", taken)
		}
		w.seen[taken] = true
	}
	return w.elements(page[:(end-id)*w.pageSize], first, limit, top)
}

func (w pageWalk) elements(page, first, limit []byte, top bool) error {
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) || pageHeaderBytes+count*elementBytes > len(page) {
		return errBadPage
	}
	for i := count - 1; i >= 0; i-- {
		element := page[pageHeaderBytes+i*elementBytes:]
		place, valueSize := element, uint64(0)
		if kind == leafPage {
			place, valueSize = element[4:], uint64(native.Uint32(element[12:]))
		}
		start := uint64(native.Uint32(place))
		keyEnd := start + uint64(native.Uint32(place[4:]))
		if keyEnd == start || keyEnd+valueSize > uint64(len(element)) {
			return errBadPage
		}
		key := element[start:keyEnd]
		if limit != nil && bytes.Compare(key, limit) >= 0 || i == 0 && first != nil && !bytes.Equal(key, first) {
			return errors.New("its keys are out of order")
		}
		var err error
		switch flags := native.Uint32(element); {
		case kind == branchPage:
			err = w.page(native.Uint64(element[8:]), key, limit, top)
		case top && flags == holdsBucket:
			err = w.bucket(element[keyEnd : keyEnd+valueSize])
		case top || flags != 0:
			err = errBadPage
		}
		if err != nil {
			return err
		}
		limit = key
	}
	return nil
}

func (w pageWalk) bucket(value []byte) error {
	switch {
	case len(value) >= bucketHeaderBytes && native.Uint64(value) != 0:
		return w.page(native.Uint64(value), nil, nil, false)
	case len(value) < bucketHeaderBytes+pageHeaderBytes:
		return errBadPage
	}
	root := value[bucketHeaderBytes:]
	if native.Uint64(root) != 0 || native.Uint16(root[8:]) != leafPage {
		return errBadPage
	}
	return w.elements(root, nil, nil, false)
}
