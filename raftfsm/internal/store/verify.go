package store

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
)

// ErrCorrupt means that a store no longer holds what was written to it. Its node must not vote again.
var ErrCorrupt = errors.New("it is corrupt")

// AsCorruption wraps an error from reading a store in ErrCorrupt, unless it has another known cause:
// the operating system, another process that holds the lock, or a format of a newer release.
func AsCorruption(err error) error {
	if _, system := errors.AsType[syscall.Errno](err); err == nil || system || errors.Is(err, ErrInUse) || errors.Is(err, frame.ErrNewer) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrCorrupt, err)
}

// EntryError is the error for a log entry that cannot be read.
func EntryError(index uint64, cause error) error {
	return fmt.Errorf("cannot read entry %d of the metadata log: %w", index, cause)
}

// VerifyEntry checks the checksum that a command's proposer gave it, which travels with the entry.
func VerifyEntry(log *raft.Log) error {
	if log.Type == raft.LogCommand && !frame.Intact(log.Data) {
		return EntryError(log.Index, frame.ErrCorrupt)
	}
	return nil
}

// Verify reads everything that Raft will rely on, and fails with ErrCorrupt if any of it is wrong or missing.
func (s *Store) Verify() error {
	snapshots, err := s.Snapshots()
	if err != nil {
		return err
	}
	snapshot, err := snapshots.verify()
	if err == nil {
		err = s.verifyLog(snapshot)
	}
	if err == nil {
		err = s.verifyAgainstMarks(snapshot)
	}
	return AsCorruption(err)
}

// verifyLog reads every entry, and checks that none is missing after the snapshot with the given index.
func (s *Store) verifyLog(snapshot uint64) error {
	first, firstErr := s.FirstIndex()
	last, lastErr := s.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil || last == 0 {
		return err
	}
	for index := min(first, snapshot+1); index <= last; index++ {
		var log raft.Log
		err := s.GetLog(index, &log)
		switch {
		case err == nil:
			err = VerifyEntry(&log)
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
