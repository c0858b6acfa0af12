package raftfsm

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// A quorum recovery replaces a store as a whole, by renaming directories. The new store is built in
// DIR.draft, and is committed by renaming that to DIR.next. Whoever opens the store next renames DIR
// to DIR.before-recovery.TIME and DIR.next to DIR. A crash at any step leaves the old state or the new.
const (
	draftSuffix = ".draft"
	nextSuffix  = ".next"
	keptSuffix  = ".before-recovery."
)

// StageReplacement makes the next OpenStore set this store aside, and use one without a log in the
// given cluster epoch. The node keeps its ID, which is safe because it has never voted in that epoch.
func (s *Store) StageReplacement(epoch metadata.ClusterEpoch, addresses map[metadata.NodeID]string) error {
	identity := s.Identity()
	identity.ClusterEpoch, identity.InitialBrokers = epoch, 0
	return stageReplacement(s.options, identity, func(next *Store) error { return next.SaveAddresses(addresses) })
}

// stageReplacement builds and commits a new store, with the given identity and whatever fill writes.
func stageReplacement(options StoreOptions, identity Identity, fill func(*Store) error) error {
	files, draft := options.Env.FS, options.Dir+draftSuffix
	next := &Store{options: options}
	next.options.Dir = draft
	err := errors.Join(files.Remove(draft), vfs.EnsureDir(files, draft))
	if err == nil {
		next.db, err = store.Open(store.Options(next.options), storeFile)
	}
	if err == nil {
		err = errors.Join(next.set(identityKey, identity), fill(next), next.Close(), files.SyncDir(draft))
	}
	if err == nil {
		err = renameDurably(files, draft, options.Dir+nextSuffix)
	}
	if err != nil {
		return fmt.Errorf("cannot prepare a new metadata store beside %s: %w", options.Dir, errors.Join(err, files.Remove(draft)))
	}
	return nil
}

// installReplacement puts a staged store in place, if there is one. It returns the directory in which
// the old store is kept, or "" if none was set aside.
func installReplacement(options StoreOptions) (kept string, err error) {
	files, dir := options.Env.FS, options.Dir
	if _, err := files.Size(dir + nextSuffix); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	kept = dir + keptSuffix + time.Now().UTC().Format("20060102T150405.000Z")
	if err := renameDurably(files, dir, kept); errors.Is(err, fs.ErrNotExist) {
		kept = ""
	} else if err != nil {
		return "", err
	}
	return kept, renameDurably(files, dir+nextSuffix, dir)
}

func renameDurably(files vfs.FS, from, to string) error {
	if err := files.Rename(from, to); err != nil {
		return err
	}
	return files.SyncDir(filepath.Dir(to))
}
