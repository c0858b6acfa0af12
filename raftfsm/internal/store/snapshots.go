package store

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

// SnapshotVersion is the version of hashicorp/raft's snapshot format. It is pinned because the
// library's default is its newest, which an upgrade of the library could change.
const SnapshotVersion = 1

// Snapshots is a Backend's snapshot store with a checksum over each snapshot's index, term and
// configuration, which the library stores without one. The checksum is the start of the snapshot's data.
type Snapshots struct {
	raft.SnapshotStore
	store *Store
}

// EntryID identifies an entry of the log.
type EntryID struct{ Index, Term uint64 }

// SnapshotEnd returns the last entry of the newest snapshot, without reading the disk. It is zero if there
// is none, or before ForRaft. It rises before any entry that the snapshot covers is deleted.
func (s *Store) SnapshotEnd() EntryID {
	if end := s.snapshotEnd.Load(); end != nil {
		return *end
	}
	return EntryID{}
}

// Snapshots returns the Store's snapshots.
func (s *Store) Snapshots() (Snapshots, error) { return s.snapshots(hclog.NewNullLogger()) }

func (s *Store) snapshots(logger hclog.Logger) (Snapshots, error) {
	raw, err := s.options.Backend.Snapshots(s.options.Env.FS, s.options.Dir, logger)
	return Snapshots{raw, s}, err
}

func metaChecksum(index, term, configurationIndex uint64, configuration raft.Configuration) []byte {
	var data []byte
	for _, member := range configuration.Servers {
		data = fmt.Appendf(data, "%t %s %s\n", member.Suffrage == raft.Voter, member.ID, member.Address)
	}
	for _, number := range []uint64{index, term, configurationIndex} {
		data = binary.BigEndian.AppendUint64(data, number)
	}
	return binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, frame.Castagnoli))
}

// Create implements raft.SnapshotStore.
func (s Snapshots) Create(version raft.SnapshotVersion, index, term uint64, configuration raft.Configuration, configurationIndex uint64,
	transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.SnapshotStore.Create(version, index, term, configuration, configurationIndex, transport)
	if err != nil {
		return nil, err
	}
	if _, err := sink.Write(metaChecksum(index, term, configurationIndex, configuration)); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return snapshotSink{sink, s, index}, nil
}

// Open implements raft.SnapshotStore.
func (s Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, file, err := s.SnapshotStore.Open(id)
	if err != nil {
		return nil, nil, err
	}
	stored := make([]byte, crc32.Size)
	_, err = io.ReadFull(file, stored)
	if err == nil && (meta.Version != SnapshotVersion || !bytes.Equal(stored, metaChecksum(meta.Index, meta.Term, meta.ConfigurationIndex, meta.Configuration))) {
		err = frame.ErrCorrupt
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	meta.Size -= crc32.Size
	return meta, file, nil
}

// Newest describes the newest snapshot. The result is zero if there is none.
func (s Snapshots) Newest() (raft.SnapshotMeta, error) {
	list, err := s.List()
	if len(list) == 0 {
		return raft.SnapshotMeta{}, err
	}
	return *list[0], err
}

// verify reads all of the newest snapshot, and returns its index.
func (s Snapshots) verify() (uint64, error) {
	newest, err := s.Newest()
	if err != nil || newest.ID == "" && newest.Index == 0 {
		return 0, err
	}
	meta, file, err := s.Open(newest.ID)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New(err.Error()) // Drop the errno, so that AsCorruption does not blame the operating system.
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

// discardSupersededEntries deletes the entries up to the newest snapshot if the log does not contain
// that snapshot's last entry, as after an InstallSnapshot. The library keeps them, though they may
// never have been committed. This node would then reject every append that follows the snapshot,
// or replicate those entries if it became the leader.
func (s Snapshots) discardSupersededEntries() error {
	newest, err := s.Newest()
	if err != nil || newest.Index == 0 {
		return err
	}
	s.store.snapshotEnd.Store(&EntryID{newest.Index, newest.Term})
	var log raft.Log
	if err = s.store.GetLog(newest.Index, &log); errors.Is(err, raft.ErrLogNotFound) || err == nil && log.Term != newest.Term {
		err = s.store.DeleteRange(0, newest.Index)
	}
	if err != nil {
		return err
	}
	return s.store.marks.update(func(m *WriteMarks) { m.Snapshot = newest.Index })
}

var errDiscarding = errors.New("cannot bring the log into line with a snapshot")

// snapshotSink brings the log and the write marks into line with a snapshot when it is complete.
type snapshotSink struct {
	raft.SnapshotSink
	snapshots Snapshots
	index     uint64
}

// Close fails if a newer snapshot was installed while this one was being written. Raft would otherwise
// take this one for its last, and vote as if it had never received the other.
func (s snapshotSink) Close() error {
	s.snapshots.store.replacingSnapshot.Lock()
	defer s.snapshots.store.replacingSnapshot.Unlock()
	if newest := s.snapshots.store.SnapshotEnd().Index; s.index < newest {
		return errors.Join(fmt.Errorf("a snapshot of entry %d has overtaken that of entry %d", newest, s.index), s.Cancel())
	}
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	if err := s.snapshots.discardSupersededEntries(); err != nil {
		return fmt.Errorf("%w: %w", errDiscarding, err)
	}
	return nil
}
