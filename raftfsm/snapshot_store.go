package raftfsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
)

// snapshotStore starts each snapshot's file with a checksum of its index, term and members, which
// the library stores without one.
type snapshotStore struct {
	raft.SnapshotStore
	store *Store
}

// snapshots keeps one snapshot. With an older one to fall back on, Raft would load it and then
// panic at the gap.
func (s *Store) snapshots(logger hclog.Logger) (snapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(s.dir, 1, logger)
	return snapshotStore{files, s}, err
}

func metaChecksum(index, term, membersIndex uint64, members raft.Configuration) []byte {
	var data []byte
	for _, member := range members.Servers {
		data = fmt.Appendf(data, "%t %s %s\n", member.Suffrage == raft.Voter, member.ID, member.Address)
	}
	for _, number := range []uint64{index, term, membersIndex} {
		data = binary.BigEndian.AppendUint64(data, number)
	}
	return binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, frame.Castagnoli))
}

func (s snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64,
	transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.SnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	if _, err := sink.Write(metaChecksum(index, term, membersIndex, members)); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return snapshotSink{sink, s}, nil
}

func (s snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, file, err := s.SnapshotStore.Open(id)
	if err != nil {
		return nil, nil, err
	}
	stored := make([]byte, crc32.Size)
	_, err = io.ReadFull(file, stored)
	if err == nil && (meta.Version != raftSnapshotVersion || !bytes.Equal(stored, metaChecksum(meta.Index, meta.Term, meta.ConfigurationIndex, meta.Configuration))) {
		err = frame.ErrCorrupt
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	meta.Size -= crc32.Size
	return meta, file, nil
}

// newest is zero if there is no snapshot.
func (s snapshotStore) newest() (raft.SnapshotMeta, error) {
	list, err := s.List()
	if len(list) == 0 {
		return raft.SnapshotMeta{}, err
	}
	return *list[0], err
}

// verify reads the newest snapshot, and returns its index.
func (s snapshotStore) verify() (uint64, error) {
	newest, err := s.newest()
	if err != nil || newest.ID == "" && newest.Index == 0 {
		return 0, err
	}
	meta, file, err := s.Open(newest.ID)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New(err.Error()) // the text alone, since this is damage and not a failing disk
	}
	if err != nil {
		return 0, fmt.Errorf("cannot read its snapshot: %w", err)
	}
	size, err := io.Copy(io.Discard, file)
	if err == nil && size != meta.Size {
		err = fmt.Errorf("its snapshot has %d bytes, and should have %d", size, meta.Size)
	}
	return meta.Index, errors.Join(err, file.Close())
}

// discardSupersededEntries drops the entries before a snapshot that came from the leader. Raft keeps them, though
// they may never have been committed: this node would then refuse every append that follows the
// snapshot, or pass them on as a leader.
func (s snapshotStore) discardSupersededEntries() error {
	newest, err := s.newest()
	if err != nil || newest.Index == 0 {
		return err
	}
	logs := s.store.bolt
	var log raft.Log
	if err = logs.GetLog(newest.Index, &log); errors.Is(err, raft.ErrLogNotFound) || err == nil && log.Term != newest.Term {
		err = logs.DeleteRange(0, newest.Index)
	}
	if err != nil {
		return err
	}
	return logs.marks.note(func(t *writeMarks) { t.Snapshot = newest.Index })
}

type snapshotSink struct {
	raft.SnapshotSink
	snapshots snapshotStore
}

func (s snapshotSink) Close() error {
	s.snapshots.store.replacingSnapshot.Lock()
	defer s.snapshots.store.replacingSnapshot.Unlock()
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	return s.snapshots.discardSupersededEntries()
}

// watchedSnapshots is the snapshots as Raft sees them. A leader that cannot read its own would only
// try again, and no node that needs it could catch up.
type watchedSnapshots struct {
	snapshotStore
	fail func(error)
}

func (s watchedSnapshots) List() ([]*raft.SnapshotMeta, error) {
	list, err := s.snapshotStore.List()
	if len(list) == 0 {
		s.reportIfCorrupt()
	}
	return list, err
}

func (s watchedSnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, file, err := s.snapshotStore.Open(id)
	if err != nil {
		s.reportIfCorrupt()
	}
	return meta, file, err
}

// reportIfCorrupt tells damage from a snapshot that has just given way to a newer one.
func (s watchedSnapshots) reportIfCorrupt() {
	s.store.replacingSnapshot.Lock()
	defer s.store.replacingSnapshot.Unlock()
	index, err := s.verify()
	if err == nil {
		err = s.store.bolt.marks.checkSnapshot(index)
	}
	if err = asCorruption(err); errors.Is(err, ErrCorrupt) {
		s.fail(err)
	}
}
