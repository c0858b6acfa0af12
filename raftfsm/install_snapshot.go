package raftfsm

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
)

// What a follower has applied is committed, so every later leader has it too. The library makes no use of
// that. It rejects an append that begins within the follower's snapshot, since it finds no entry to compare
// with, and the leader answers each rejection by going further back. It also installs any snapshot, even
// one that takes the follower back. This file settles such requests before Raft sees them.

// receiveSnapshot reads a whole snapshot from the network, and then passes it on. The library
// would read it on Raft's main goroutine and without a deadline, so a leader that froze or was cut off
// halfway would keep this node from voting for another, or following it.
func (t *transport) receiveSnapshot(rpc raft.RPC, request *raft.InstallSnapshotRequest) {
	snapshot, err := io.ReadAll(rpc.Reader)
	if err == nil && int64(len(snapshot)) < request.Size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		rpc.Respond(nil, err)
		return
	}
	applied := request.LastLogIndex <= t.log.raft.AppliedIndex()
	if err = t.log.checkSnapshotHistory(snapshot); err == nil && applied {
		err = t.log.checkAppliedTerm(request.Term, request.LastLogIndex, request.LastLogTerm)
	}
	switch term := t.log.Term(); {
	case err != nil:
		t.refuse(rpc, err)
	case applied:
		rpc.Respond(&raft.InstallSnapshotResponse{Term: term, Success: request.Term >= term}, nil)
	default:
		rpc.Reader = bytes.NewReader(snapshot)
		t.enqueue(rpc)
	}
}

// skipSnapshotted removes from an append whatever this node's snapshot covers, and with it the comparison
// of the previous entry. That includes an append that directly follows the snapshot: if a deposed leader's
// entries ended there too, the library would compare their term instead of the snapshot's.
func (l *Log) skipSnapshotted(request *raft.AppendEntriesRequest) error {
	if request.PrevLogEntry == 0 && len(request.Entries) == 0 {
		return nil // It is a heartbeat, which may arrive before Raft has started.
	}
	// A snapshot counts only once it is applied, because its installation may yet fail.
	covered := l.store.db.SnapshotEnd().Index
	if request.PrevLogEntry > covered || covered > l.raft.AppliedIndex() {
		return nil
	}
	err := l.checkAppliedTerm(request.Term, request.PrevLogEntry, request.PrevLogTerm)
	for ; err == nil && len(request.Entries) > 0 && request.Entries[0].Index <= covered; request.Entries = request.Entries[1:] {
		err = l.checkAppliedTerm(request.Term, request.Entries[0].Index, request.Entries[0].Term)
	}
	request.PrevLogEntry, request.PrevLogTerm = 0, 0
	return err
}

// checkAppliedTerm fails if the leader of leaderTerm has an entry whose term cannot be that of the one
// that this node has applied at the same index. Of a compacted entry it knows only an upper bound.
func (l *Log) checkAppliedTerm(leaderTerm, index, term uint64) error {
	var own raft.Log
	err := l.store.db.GetLog(index, &own)
	possible := own.Term == term
	if errors.Is(err, raft.ErrLogNotFound) {
		end := l.store.db.SnapshotEnd()
		possible = term == end.Term || term < end.Term && index < end.Index
	} else if err != nil {
		return err
	}
	if possible || leaderTerm < l.Term() { // A deposed leader may have any entries, and Raft rejects it.
		return nil
	}
	return errOtherEntry(index)
}

func errOtherEntry(index uint64) error {
	return fmt.Errorf("%w: the controller has another entry %d than the one that was committed", ErrDiverged, index)
}
