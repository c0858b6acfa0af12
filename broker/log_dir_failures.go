package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// presenceCheckInterval is how often each log directory is looked for, so that the loss of an idle disk
// is noticed before a client needs it.
const presenceCheckInterval = 2 * time.Second

// dirFailure holds the arguments of storage.Options.OnFailure.
type dirFailure struct {
	dir *storage.LogDir
	err error
}

// handleDirFailures deals with each log directory that fails, until the server stops.
func (s *server) handleDirFailures() {
	for {
		select {
		case failure := <-s.dirFailures:
			if err := s.checkMayRunWithout(failure.dir.Path(), failure.err); err != nil {
				s.fail(err)
				return
			}
			s.dirTasks.Go(func() { s.failDirOf(s.layout.RecordFailure(failure.dir.Path())) })
			s.dirTasks.Go(func() { s.takeOffline(failure) })
		case <-s.ctx.Done():
			return
		}
	}
}

// checkMayRunWithout returns the reason to stop, if the broker cannot go on after a directory's failure.
func (s *server) checkMayRunWithout(path string, failure error) error {
	level := s.layout.Level()
	if node := s.startup.node.Load(); node != nil {
		level = max(level, node.Image().Cluster().Level)
	}
	dirs := s.logs.DirStatuses()
	switch {
	case len(dirs) == 1:
		return failure
	case slices.ContainsFunc(dirs, func(dir storage.DirStatus) bool { return dir.Path == path && dir.HoldsMetadata }):
		return fmt.Errorf("%w; it also holds the metadata store", failure)
	case s.logs.AllDirsFailed() != nil:
		return fmt.Errorf("%w; no other log directory is left", failure)
	case level < version.LevelLogDirs:
		return fmt.Errorf("%w; a broker runs without one of its directories only from cluster level %d", failure, version.LevelLogDirs)
	}
	return nil
}

// takeOffline takes a failed directory's replicas offline. If the controller has not learnt of that within
// log.dir.failure.timeout.ms, the broker stops, since only then will others take over what it leads.
func (s *server) takeOffline(failure dirFailure) {
	select {
	case <-s.hasJoined:
	case <-s.ctx.Done():
		return
	}
	services, timeout := s.joined.Load(), config.LogDirFailureTimeout.Get(s.settings)
	services.replicas.OnLogDirFailure(failure.dir)
	if !notify.Sleep(s.ctx, timeout, nil) {
		return
	}
	isRecorded := func(dir metadata.LogDir) bool { return dir.Path == failure.dir.Path() && dir.State.Offline() }
	if self := s.node.Image().Broker(services.self.ID); self != nil && !slices.ContainsFunc(self.LogDirs, isRecorded) {
		s.fail(fmt.Errorf("%w; the controller could not be told within %v (log.dir.failure.timeout.ms)", failure.err, timeout))
	}
}

// failDirOf fails the directory that an error of the layout names, unless err is nil.
func (s *server) failDirOf(err error) {
	if failure, ok := errors.AsType[*storage.DirError](err); ok {
		s.logs.FailDir(failure.Path, failure.Err)
	}
}

// watchLogDirs fails a directory that has vanished or can no longer be read. Only a broker with several
// does so, since it would otherwise put new logs there, perhaps under a bare mount point.
func (s *server) watchLogDirs() {
	if len(s.logs.DirStatuses()) == 1 {
		return
	}
	for _, dir := range replication.LogDirsOf(s.logs) {
		if dir.State.Offline() {
			continue
		}
		s.dirTasks.Go(func() {
			for notify.Sleep(s.ctx, presenceCheckInterval, nil) {
				err := s.layout.CheckPresent(dir.Path)
				if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOTDIR) {
					s.logs.FailDir(dir.Path, err)
					return
				}
			}
		})
	}
}

// writeToLogDirs calls write for each log directory that is not offline, and fails those for which it
// fails. A full one is skipped. An error means that none was written, or that the broker must stop.
func (s *server) writeToLogDirs(write func(dir string) error) error {
	var failure error
	written := false
	for _, dir := range replication.LogDirsOf(s.logs) {
		if dir.State.Offline() {
			continue
		}
		err := s.layout.CheckPresent(dir.Path)
		if err == nil {
			err = write(dir.Path)
		}
		switch {
		case err == nil:
			written = true
		case vfs.IsOutOfSpace(err):
			failure = err
		default:
			s.logs.FailDir(dir.Path, err)
			if err := s.checkMayRunWithout(dir.Path, err); err != nil {
				return err
			}
		}
	}
	if written {
		return nil
	}
	return failure
}
