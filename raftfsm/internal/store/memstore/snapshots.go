package memstore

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

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// snapshots implements raft.SnapshotStore with a single file, which each new snapshot replaces.
type snapshots struct {
	files vfs.FS
	path  string
}

// snapshot is the contents of that file.
type snapshot struct {
	Meta raft.SnapshotMeta
	Data []byte
}

// Snapshots implements store.Backend.
func (Backend) Snapshots(files vfs.FS, dir string, _ hclog.Logger) (raft.SnapshotStore, error) {
	dir = filepath.Join(dir, store.SnapshotsDir)
	return snapshots{files, filepath.Join(dir, "newest")}, vfs.EnsureDir(files, dir)
}

// read returns nil if the file is missing or corrupt, as the library's store omits a snapshot whose
// header it cannot read.
func (s snapshots) read() (*snapshot, error) {
	data, err := s.files.ReadAll(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if stored := new(snapshot); frame.Open(data, stored) == nil {
		return stored, nil
	}
	return nil, nil
}

func (s snapshots) List() ([]*raft.SnapshotMeta, error) {
	stored, err := s.read()
	if stored == nil {
		return nil, err
	}
	return []*raft.SnapshotMeta{&stored.Meta}, nil
}

func (s snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	stored, err := s.read()
	if stored == nil || stored.Meta.ID != id {
		return nil, nil, cmp.Or(err, fs.ErrNotExist)
	}
	return &stored.Meta, io.NopCloser(bytes.NewReader(stored.Data)), nil
}

func (s snapshots) Create(version raft.SnapshotVersion, index, term uint64, configuration raft.Configuration, configurationIndex uint64,
	_ raft.Transport,
) (raft.SnapshotSink, error) {
	return &sink{snapshots: s, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d", term, index), Index: index, Term: term,
		Configuration: configuration, ConfigurationIndex: configurationIndex,
	}}, nil
}

// sink buffers a snapshot until it is closed. Raft may close it twice, or after cancelling it.
type sink struct {
	bytes.Buffer
	snapshots snapshots
	meta      raft.SnapshotMeta
	done      bool
}

func (s *sink) ID() string { return s.meta.ID }

func (s *sink) Cancel() error {
	s.done = true
	return nil
}

func (s *sink) Close() error {
	if s.done {
		return nil
	}
	s.done, s.meta.Size = true, int64(s.Len())
	stored, err := s.snapshots.read()
	if err != nil {
		return err
	}
	if stored != nil && cmp.Or(cmp.Compare(stored.Meta.Term, s.meta.Term), cmp.Compare(stored.Meta.Index, s.meta.Index)) > 0 {
		return nil // A newer one was installed while this one was being written.
	}
	return vfs.ReplaceFile(s.snapshots.files, s.snapshots.path, frame.Seal(snapshot{s.meta, s.Bytes()}))
}
