package broker

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/broker/internal/membership/lifecycle"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// openLogDirs finds the broker's directories and recovers the logs in them. A directory that turns out
// to be unusable is left offline, if the broker can run without it.
func (s *server) openLogDirs(options storage.Options) (err error) {
	if options.Disks = s.env.Disks; s.tuneStorage != nil {
		s.tuneStorage(&options)
	}
	if s.layout, err = logdirs.Find(logdirs.Options{Env: s.env, RaftBackend: s.raftBackend, Node: s.settings.Node()}); err != nil {
		return err
	}
	for {
		s.dirGuard.OnFound(s.layout)
		err := s.openLogs(options)
		if err == nil {
			break
		}
		failure, concernsOneDir := errors.AsType[*storage.DirError](err)
		if !concernsOneDir || errors.Is(err, frame.ErrNewer) {
			return err
		}
		if err := s.layout.Exclude(failure); err != nil {
			return err
		}
	}
	for _, notice := range s.layout.Notices() {
		s.log.Warn(notice)
	}
	return nil
}

// openLogs is one attempt of openLogDirs. Saving the identities also shows that each directory can be written.
func (s *server) openLogs(options storage.Options) error {
	options = s.layout.StorageOptions(options)
	failures := make(chan dirFailure, len(options.Dirs)) // Each directory fails at most once.
	options.OnFailure = func(dir *storage.LogDir, err error) { failures <- dirFailure{dir, err} }
	logs, err := storage.Open(options)
	if err != nil {
		return err
	}
	if s.layout.IsEnrolled() {
		if err := s.layout.Save(); err != nil {
			return errors.Join(err, logs.Close(0))
		}
	}
	s.logs, s.dirFailures = logs, failures
	return nil
}

// registration says what the controller may count on in this broker's logs.
func (s *server) registration() lifecycle.Registration {
	registration := lifecycle.Registration{Endpoints: s.endpoints, LogDirs: replication.LogDirsOf(s.logs)}
	olderCopies, hasOfflineDir := s.layout.OlderCopies(), s.logs.HasOfflineDir()
	if len(olderCopies) == 0 {
		registration.CleanEpoch = s.logs.CleanShutdownEpoch()
	}
	// Where the directories have different histories, each one's marker speaks for its own logs.
	perDir := len(registration.LogDirs) > 1 && (registration.CleanEpoch == 0 || s.layout.HasReturnedDir())
	addLog := func(key metadata.TopicIDPartition, dir *storage.LogDir) {
		if s.layout.MayBeSuperseded(dir.Path()) {
			registration.MaybeSuperseded = append(registration.MaybeSuperseded, key)
		}
		if hasOfflineDir {
			registration.Logs = append(registration.Logs, key)
		}
	}
	for _, log := range s.logs.Logs() {
		dir := log.LogDir()
		if (log.FlushedAllAcknowledged() || perDir && dir.HadCleanShutdown()) && !slices.Contains(olderCopies, dir.Path()) {
			registration.FlushedAll = append(registration.FlushedAll, replication.KeyOf(log.ID()))
		}
		addLog(replication.KeyOf(log.ID()), dir)
	}
	// These may be loaded while the broker runs, so the controller must decide now whether they are complete.
	for _, log := range s.logs.UnloadedLogs() {
		addLog(replication.KeyOf(log.ID), log.LogDir)
	}
	return registration
}

// settleLogDirs follows the registration, which has shown whether the directories that are offline hold
// any replicas. If not, those that are no longer configured are forgotten.
func (s *server) settleLogDirs(self *metadata.Broker) error {
	// A log whose topic ID cannot be read is reported as lost, unless it is taken to be in an offline directory.
	// The controller then decides about it at a later registration.
	var undecided []string
	if s.logs.HasOfflineDir() {
		undecided = s.logs.DirsWithUnidentifiedLogs()
	}
	err := s.layout.OnRegistered(undecided...)
	if err != nil && !s.layout.IsEnrolled() {
		return err
	}
	s.failDirOf(err)
	offline, recovering := 0, false
	for p := range s.node.Image().Partitions() {
		if p.IsOffline(self.ID) {
			offline++
		}
		recovering = recovering || p.Recovering
	}
	// After a quorum recovery, the metadata may not know which replicas a directory holds.
	if offline == 0 && !recovering {
		ids, err := s.layout.ForgetUnlisted()
		s.failDirOf(err)
		for _, id := range ids {
			s.logs.ForgetOfflineDir(id)
		}
	}
	for _, dir := range replication.LogDirsOf(s.logs) {
		if dir.State.Offline() {
			s.log.Error("running without a log directory; its replicas are offline, and are not created again unless it is replaced or given up",
				zap.String("dir", dir.Path), zap.Stringer("state", dir.State), zap.String("reason", dir.Reason), zap.Int("offline_replicas", offline))
		}
	}
	return nil
}
