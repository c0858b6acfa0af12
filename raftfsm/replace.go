package raftfsm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
)

// A store is replaced as a whole. Its successor is built beside it as a draft, and counts from the
// moment it is renamed to be the next. Whoever then opens the store swaps the two, so a crash at
// any step leaves the old state or the new.
const (
	draftSuffix = ".draft"
	nextSuffix  = ".next"
	keptSuffix  = ".before-recovery."
)

// StageReplacement has the next OpenStore set this store aside, for one of the same node that is in a later
// generation and has no log. The node may keep its ID because it has never voted there.
func (s *Store) StageReplacement(generation metadata.ClusterEpoch, addresses map[metadata.NodeID]string) error {
	identity := s.Identity()
	identity.ClusterEpoch, identity.Founders = generation, 0
	return stageReplacement(s.dir, identity, func(next *Store) error { return next.SaveAddresses(addresses) })
}

func stageReplacement(dir string, identity Identity, fill func(*Store) error) error {
	next := &Store{dir: dir + draftSuffix}
	err := errors.Join(os.RemoveAll(next.dir), os.MkdirAll(next.dir, 0o700))
	if err == nil {
		err = next.openBolt(filepath.Join(next.dir, storeFile), false)
	}
	if err == nil {
		err = errors.Join(next.set(identityKey, identity), fill(next), next.Close(), vfs.OS{}.SyncDir(next.dir))
	}
	if err == nil {
		err = renameDurably(next.dir, dir+nextSuffix)
	}
	if err != nil {
		return fmt.Errorf("cannot prepare a new metadata store beside %s: %w", dir, errors.Join(err, os.RemoveAll(next.dir)))
	}
	return nil
}

// installReplacement returns where the old store is kept, or "" if none was replaced.
func installReplacement(dir string) (kept string, err error) {
	if _, err := os.Stat(dir + nextSuffix); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	kept = dir + keptSuffix + time.Now().UTC().Format("20060102T150405.000Z")
	if err := renameDurably(dir, kept); errors.Is(err, fs.ErrNotExist) {
		kept = ""
	} else if err != nil {
		return "", err
	}
	return kept, renameDurably(dir+nextSuffix, dir)
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return vfs.OS{}.SyncDir(filepath.Dir(to))
}
