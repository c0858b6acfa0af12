package raftfsm

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ikada-io/ikada/internal/frame"
)

// ErrCorrupt is a store that no longer holds what was written to it. Its node must not vote again.
var ErrCorrupt = errors.New("it is damaged")

// asCorruption marks an error as damage, unless it is the system's or a newer release's doing.
func asCorruption(err error) error {
	if _, system := errors.AsType[syscall.Errno](err); err == nil || system || errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, frame.ErrNewer) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrCorrupt, err)
}

// verify reads all that Raft will rely on.
func (s *Store) verify() error {
	snapshots, err := s.snapshots(hclog.NewNullLogger())
	if err != nil {
		return err
	}
	snapshot, err := snapshots.verify()
	if err == nil {
		err = s.verifyLog(snapshot)
	}
	if err == nil {
		err = s.bolt.verifyAgainstMarks(s.dir, snapshot)
	}
	return asCorruption(err)
}

// verifyLog also makes sure that the log goes on where the snapshot ends.
func (s *Store) verifyLog(snapshot uint64) error {
	first, last, err := s.bounds()
	if err != nil || last == 0 {
		return err
	}
	for index := min(first, snapshot+1); index <= last; index++ {
		var log raft.Log
		switch err = s.bolt.GetLog(index, &log); {
		case err == nil:
			err = verify(&log)
		case errors.Is(err, raft.ErrLogNotFound) && index <= snapshot:
			err, index = nil, snapshot
		case errors.Is(err, raft.ErrLogNotFound):
			err = fmt.Errorf("entry %d is in neither a snapshot nor the log", index)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
