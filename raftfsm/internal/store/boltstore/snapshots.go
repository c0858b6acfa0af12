package boltstore

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// Snapshots implements store.Backend.
func (Backend) Snapshots(files vfs.FS, dir string, logger hclog.Logger) (raft.SnapshotStore, error) {
	s := &snapshots{files: files, dir: filepath.Join(dir, store.SnapshotsDir), logger: shortageLogger{Logger: logger}}
	err := fdbudget.Retry(files, func() (err error) {
		s.library, err = raft.NewFileSnapshotStoreWithLogger(dir, 1, &s.logger)
		return restoreShortage(err)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// restoreShortage gives its number back to a shortage of which the library has kept only the text.
func restoreShortage(err error) error {
	for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENFILE} {
		if err != nil && strings.HasSuffix(err.Error(), errno.Error()) {
			return fmt.Errorf("%s%w", strings.TrimSuffix(err.Error(), errno.Error()), errno)
		}
	}
	return err
}

// snapshots is the library's file store, made to wait out a shortage of file descriptors.
type snapshots struct {
	library *raft.FileSnapshotStore
	files   vfs.FS
	dir     string
	logger  shortageLogger
}

// List implements raft.SnapshotStore. The library leaves out a snapshot that it cannot open, and only
// logs why. Such a list would be taken for the loss of that snapshot, so it is never returned.
func (s *snapshots) List() (list []*raft.SnapshotMeta, err error) {
	err = fdbudget.Retry(s.files, func() (err error) {
		before := s.logger.shortage.Load()
		list, err = s.library.List()
		if after := s.logger.shortage.Load(); after != before {
			list, err = nil, *after
		}
		return err
	})
	return list, err
}

// Open implements raft.SnapshotStore.
func (s *snapshots) Open(id string) (meta *raft.SnapshotMeta, data io.ReadCloser, err error) {
	err = fdbudget.Retry(s.files, func() (err error) {
		meta, data, err = s.library.Open(id)
		return err
	})
	return meta, data, err
}

// Create implements raft.SnapshotStore. If a shortage fails the sink instead, Raft logs that and makes
// or asks for the snapshot again.
func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64, configuration raft.Configuration, configurationIndex uint64,
	transport raft.Transport,
) (sink raft.SnapshotSink, err error) {
	err = fdbudget.Retry(s.files, func() (err error) {
		if sink, err = s.library.Create(version, index, term, configuration, configurationIndex, transport); fdbudget.IsShortage(err) {
			err = errors.Join(err, s.removeUnfinished(term, index))
		}
		return err
	})
	return sink, err
}

// removeUnfinished deletes the directories that failed attempts at a snapshot have left behind.
func (s *snapshots) removeUnfinished(term, index uint64) error {
	entries, err := s.files.List(s.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, fmt.Sprintf("%d-%d-", term, index)) && strings.HasSuffix(entry.Name, ".tmp") {
			err = errors.Join(err, s.files.Remove(filepath.Join(s.dir, entry.Name)))
		}
	}
	return err
}

// shortageLogger remembers the latest shortage of file descriptors that the library has warned of.
type shortageLogger struct {
	hclog.Logger
	shortage atomic.Pointer[error]
}

func (l *shortageLogger) Warn(message string, args ...any) {
	for _, arg := range args {
		if err, ok := arg.(error); ok && fdbudget.IsShortage(err) {
			l.shortage.Store(&err)
			return
		}
	}
	l.Logger.Warn(message, args...)
}
