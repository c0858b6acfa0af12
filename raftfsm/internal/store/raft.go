package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// The keys under which hashicorp/raft keeps its term and its last vote.
var (
	termKey          = []byte("CurrentTerm")
	voteTermKey      = []byte("LastVoteTerm")
	voteCandidateKey = []byte("LastVoteCand")
)

// SetTerm sets the term in which Raft will start.
func (s *Store) SetTerm(term uint64) error { return s.SetUint64(termKey, term) }

// RaftStores are the three views of a Store that hashicorp/raft runs on.
type RaftStores struct {
	Logs      raft.LogStore
	Stable    raft.StableStore
	Snapshots raft.SnapshotStore
}

// ForRaft prepares the Store for a start of Raft. The views halt when they find corruption, or when a
// read or a write fails.
func (s *Store) ForRaft(logger hclog.Logger, halt *Halt) (RaftStores, error) {
	snapshots, err := s.snapshots(logger)
	// A crash may have followed the last snapshot at once, even before its name was synced.
	if err == nil {
		err = s.options.Env.FS.SyncDir(filepath.Join(s.options.Dir, SnapshotsDir))
	}
	if err == nil {
		err = snapshots.discardSupersededEntries()
	}
	// Raft panics if the log does not follow on from the snapshot, which may have been lost since it was verified.
	if err == nil {
		err = s.checkLogFollows(s.SnapshotEnd().Index)
	}
	if err != nil {
		return RaftStores{}, err
	}
	return RaftStores{raftLogs{s, snapshots, halt}, &raftStable{store: s, halt: halt}, raftSnapshots{snapshots, halt}}, nil
}

func (s *Store) checkLogFollows(snapshot uint64) error {
	first, err := s.FirstIndex()
	if err == nil && first > snapshot+1 {
		err = fmt.Errorf("entry %d is in neither a snapshot nor the log", snapshot+1)
	}
	if err == nil {
		err = s.marks.checkSnapshot(snapshot)
	}
	if err != nil {
		return fmt.Errorf("cannot use the metadata store in %s: %w", s.options.Dir, AsCorruption(err))
	}
	return nil
}

// raftLogs is the log as Raft sees it.
type raftLogs struct {
	raft.LogStore
	snapshots raft.SnapshotStore
	halt      *Halt
}

// GetLog never fails once the Store has halted.
func (s raftLogs) GetLog(index uint64, log *raft.Log) error {
	err := s.getLog(index, log)
	if err != nil && s.halt.Cause() != nil {
		*log, err = raft.Log{Index: index, Type: raft.LogNoop}, nil
	}
	return err
}

// getLog returns a placeholder with the right term for the last entry of an installed snapshot.
// Raft remembers that entry itself, but forgets it if an older snapshot of its own ends just as the other
// is installed. As the leader it would then send a follower the same snapshot again and again.
func (s raftLogs) getLog(index uint64, log *raft.Log) error {
	err := s.LogStore.GetLog(index, log)
	if !errors.Is(err, raft.ErrLogNotFound) {
		return s.halt.check(err)
	}
	// The placeholder must never be replicated. It cannot be as long as the entry before it is missing.
	if index <= 1 || s.LogStore.GetLog(index-1, new(raft.Log)) == nil {
		return err
	}
	if list, _ := s.snapshots.List(); len(list) > 0 && list[0].Index == index {
		*log = raft.Log{Index: index, Term: list[0].Term, Type: raft.LogNoop}
		return nil
	}
	return err
}

func (s raftLogs) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s raftLogs) StoreLogs(logs []*raft.Log) error {
	return s.halt.write(func() error { return s.LogStore.StoreLogs(logs) })
}

func (s raftLogs) DeleteRange(first, last uint64) error {
	return s.halt.write(func() error { return s.LogStore.DeleteRange(first, last) })
}

// raftStable is the term and the vote as Raft sees them.
//
// The library writes a vote's term and then its candidate. A crash in between would give the new
// term's vote to the previous candidate, without any check of that candidate's log. So raftStable
// reverses the order. The new candidate beside the old term is harmless, since that term is over.
type raftStable struct {
	store raft.StableStore
	halt  *Halt
	// voteTerm is held back until its candidate is stored. It needs no lock, as Raft votes on one goroutine.
	voteTerm uint64
}

// SetUint64 never fails. If the term cannot be stored, the Store halts.
func (s *raftStable) SetUint64(key []byte, value uint64) error {
	if bytes.Equal(key, voteTermKey) {
		s.voteTerm = value
	} else {
		_ = s.halt.write(func() error { return s.store.SetUint64(key, value) })
	}
	return nil
}

func (s *raftStable) Set(key, value []byte) error {
	return s.halt.write(func() error {
		err := s.store.Set(key, value)
		if err == nil && bytes.Equal(key, voteCandidateKey) {
			err = s.store.SetUint64(voteTermKey, s.voteTerm)
		}
		return err
	})
}

func (s *raftStable) Get(key []byte) ([]byte, error) {
	value, err := s.store.Get(key)
	return value, s.report(err)
}

func (s *raftStable) GetUint64(key []byte) (uint64, error) {
	value, err := s.store.GetUint64(key)
	return value, s.report(err)
}

func (s *raftStable) report(err error) error {
	if errors.Is(err, ErrKeyNotFound) {
		return err
	}
	return s.halt.check(err)
}

// raftSnapshots is the snapshots as Raft sees them. A leader that cannot read its snapshot would
// otherwise retry for ever, and no follower that needs the snapshot could catch up.
type raftSnapshots struct {
	Snapshots
	halt *Halt
}

// Create fails once the Store has halted, because the state machine may have missed an entry.
func (s raftSnapshots) Create(version raft.SnapshotVersion, index, term uint64, configuration raft.Configuration, configurationIndex uint64,
	transport raft.Transport,
) (raft.SnapshotSink, error) {
	if cause := s.halt.Cause(); cause != nil {
		return nil, cause
	}
	sink, err := s.Snapshots.Create(version, index, term, configuration, configurationIndex, transport)
	if err != nil {
		return nil, err
	}
	return raftSink{sink, s.halt}, nil
}

// raftSink halts the Store if a snapshot fails when it may have replaced the entries that it covers, on
// which Raft would go on counting. After any other failure Raft tries again.
type raftSink struct {
	raft.SnapshotSink
	halt *Halt
}

func (s raftSink) Close() error {
	err := s.SnapshotSink.Close()
	if errors.Is(err, errDiscarding) {
		return s.halt.check(err)
	}
	return err
}

// List fails if the snapshot has been lost. Raft would otherwise start without it, and read a placeholder
// for every index from 1 on, of which there are billions after a quorum recovery.
func (s raftSnapshots) List() ([]*raft.SnapshotMeta, error) {
	list, err := s.Snapshots.List()
	if len(list) == 0 {
		s.reportIfCorrupt()
		err = cmp.Or(err, s.halt.Cause())
	}
	return list, err
}

// Open halts the Store if the snapshot is there and cannot be read. If Raft has just stored it, the
// entries that it replaced are gone, although Raft counts on them. A restart begins from the snapshot.
func (s raftSnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, file, err := s.Snapshots.Open(id)
	if err != nil {
		s.reportIfCorrupt()
	}
	if !errors.Is(err, fs.ErrNotExist) {
		_ = s.halt.check(err)
	}
	return meta, file, err
}

// reportIfCorrupt looks again under the lock, because a snapshot also seems to be missing at the
// moment when a newer one replaces it.
func (s raftSnapshots) reportIfCorrupt() {
	s.store.replacingSnapshot.Lock()
	defer s.store.replacingSnapshot.Unlock()
	index, err := s.verify()
	if err == nil {
		err = s.store.marks.checkSnapshot(index)
	}
	if err = AsCorruption(err); errors.Is(err, ErrCorrupt) {
		_ = s.halt.check(err)
	}
}
