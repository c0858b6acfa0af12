package raftfsm

import (
	"errors"

	"github.com/hashicorp/raft"
)

// logStore is the store as Raft sees it.
type logStore struct {
	raft.LogStore
	snapshots raft.SnapshotStore
	// fail hears of damage, and of a failed write. Raft would try again, but nothing is known of
	// a file after a failed fsync.
	fail func(error)
}

// GetLog also knows the term of the last entry of an installed snapshot. Without it, a follower
// whose first acknowledgement after the snapshot is lost could not match the repeated append, and
// would be sent the snapshot again for ever.
func (s logStore) GetLog(index uint64, log *raft.Log) error {
	err := s.LogStore.GetLog(index, log)
	if !errors.Is(err, raft.ErrLogNotFound) {
		return s.report(err)
	}
	// The stand-in must never be replicated, and it cannot be while the entry before it is missing.
	if index <= 1 || s.LogStore.GetLog(index-1, new(raft.Log)) == nil {
		return err
	}
	if list, _ := s.snapshots.List(); len(list) > 0 && list[0].Index == index {
		*log = raft.Log{Index: index, Term: list[0].Term, Type: raft.LogNoop}
		return nil
	}
	return err
}

func (s logStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s logStore) StoreLogs(logs []*raft.Log) error { return s.report(s.LogStore.StoreLogs(logs)) }

func (s logStore) DeleteRange(first, last uint64) error {
	return s.report(s.LogStore.DeleteRange(first, last))
}

func (s logStore) report(err error) error {
	if err != nil {
		s.fail(err)
	}
	return err
}
