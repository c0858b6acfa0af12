package store

import (
	"bytes"
	"errors"
	"io"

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

// ForRaft prepares the Store for a start of Raft. The views call fail when they find corruption or a
// write fails. The library would only log that and try again, but after a failed fsync nothing is
// known about a file's contents, so the node must stop.
func (s *Store) ForRaft(logger hclog.Logger, fail func(error)) (RaftStores, error) {
	snapshots, err := s.snapshots(logger)
	if err == nil {
		err = snapshots.discardSupersededEntries() // A crash may have followed the last snapshot at once.
	}
	if err != nil {
		return RaftStores{}, err
	}
	return RaftStores{raftLogs{s, snapshots, fail}, &raftStable{store: s, fail: fail}, raftSnapshots{snapshots, fail}}, nil
}

// raftLogs is the log as Raft sees it.
type raftLogs struct {
	raft.LogStore
	snapshots raft.SnapshotStore
	fail      func(error)
}

// GetLog returns a placeholder with the right term for the last entry of an installed snapshot.
// Raft remembers that entry itself, but forgets it if an older snapshot of its own ends just as the other
// is installed. As the leader it would then send a follower the same snapshot again and again.
func (s raftLogs) GetLog(index uint64, log *raft.Log) error {
	err := s.LogStore.GetLog(index, log)
	if !errors.Is(err, raft.ErrLogNotFound) {
		return s.report(err)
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

func (s raftLogs) StoreLogs(logs []*raft.Log) error { return s.report(s.LogStore.StoreLogs(logs)) }

func (s raftLogs) DeleteRange(first, last uint64) error {
	return s.report(s.LogStore.DeleteRange(first, last))
}

func (s raftLogs) report(err error) error {
	if err != nil {
		s.fail(err)
	}
	return err
}

// raftStable is the term and the vote as Raft sees them.
//
// The library writes a vote's term and then its candidate. A crash in between would give the new
// term's vote to the previous candidate, without any check of that candidate's log. So raftStable
// reverses the order. The new candidate beside the old term is harmless, since that term is over.
type raftStable struct {
	store raft.StableStore
	fail  func(error)
	// voteTerm is held back until its candidate is stored. It needs no lock, as Raft votes on one goroutine.
	voteTerm uint64
}

func (s *raftStable) SetUint64(key []byte, value uint64) error {
	if bytes.Equal(key, voteTermKey) {
		s.voteTerm = value
		return nil
	}
	return s.report(s.store.SetUint64(key, value))
}

func (s *raftStable) Set(key, value []byte) error {
	err := s.store.Set(key, value)
	if err == nil && bytes.Equal(key, voteCandidateKey) {
		err = s.store.SetUint64(voteTermKey, s.voteTerm)
	}
	return s.report(err)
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
	if err != nil && !errors.Is(err, ErrKeyNotFound) {
		s.fail(err)
	}
	return err
}

// raftSnapshots is the snapshots as Raft sees them. A leader that cannot read its snapshot would
// otherwise retry for ever, and no follower that needs the snapshot could catch up.
type raftSnapshots struct {
	Snapshots
	fail func(error)
}

func (s raftSnapshots) List() ([]*raft.SnapshotMeta, error) {
	list, err := s.Snapshots.List()
	if len(list) == 0 {
		s.reportIfCorrupt()
	}
	return list, err
}

func (s raftSnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, file, err := s.Snapshots.Open(id)
	if err != nil {
		s.reportIfCorrupt()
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
		s.fail(err)
	}
}
