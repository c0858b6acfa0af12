package storage

import (
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
)

// A small log's checkpoint costs little but its syncs, of which there are up to six. When thousands of logs need
// one at the same time, they share syncs of the whole file system instead. That is only a short cut: a log that it
// leaves out, or all of them where the system has no such sync, goes on to sync its own files.

const (
	// bulkRoundLogs limits how many logs are locked, and have their checkpoints in memory, at a time.
	bulkRoundLogs = 8192
	// bulkWorkers is how many logs' files are handled at a time. That work rarely waits for the disk.
	bulkWorkers = 4
)

// A bulkRound holds the checkpointMu of some logs, and their file system.
type bulkRound struct {
	dir        *LogDir
	fileSystem vfs.File
	logs       []*Log
}

// inBulk calls work with each round of the logs that are wanted, if there are enough. An error fails the directory.
// wanted is called under Log.mu. Logs with much to write are left to the paced writeback.
func (d *LogDir) inBulk(logs []*Log, wanted func(*localLog) bool, work func(*bulkRound) error) {
	if len(logs) < d.options.bulkLogs {
		return
	}
	logs = slices.DeleteFunc(slices.Clone(logs), func(l *Log) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.local.dirty.replayBytes.Load() >= pacedReplayBytes || !wanted(&l.local)
	})
	device, err := d.files.Device(d.path)
	if err != nil || len(logs) < d.options.bulkLogs {
		return
	}
	for chunk := range slices.Chunk(logs, bulkRoundLogs) {
		fileSystem, err := d.files.Open(d.path, vfs.FileSystem)
		if err != nil {
			return
		}
		r := &bulkRound{dir: d, fileSystem: fileSystem}
		for _, l := range chunk {
			// Waiting for one log while holding others could deadlock.
			if !l.checkpointMu.TryLock() {
				continue
			}
			// A link or a mount may lead to another file system.
			if on, err := d.files.Device(l.Dir()); err == nil && on == device && l.LogDir() == d && l.writable() == nil {
				r.logs = append(r.logs, l)
			} else {
				l.checkpointMu.Unlock()
			}
		}
		err = d.fail(errors.Join(work(r), fileSystem.Close()))
		for _, l := range r.logs {
			l.checkpointMu.Unlock()
		}
		if err != nil {
			return
		}
	}
}

// eachThenSync runs a step for every log, and then makes all that durable.
func (r *bulkRound) eachThenSync(step func(i int, l *Log) error) error {
	if err := r.each(step); err != nil {
		return err
	}
	return r.fileSystem.Sync()
}

func (r *bulkRound) each(step func(i int, l *Log) error) error {
	var workers errgroup.Group
	for first := range bulkWorkers {
		workers.Go(func() error {
			for i := first; i < len(r.logs); i += bulkWorkers {
				if err := r.logs[i].fail(step(i, r.logs[i])); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	return r.dir.Failure()
}

// checkpointInBulk takes the checkpoints of many logs, with the same order of writes as Log.checkpoint.
func (d *LogDir) checkpointInBulk(logs []*Log) {
	d.inBulk(logs, (*localLog).hasUnsavedChanges, func(r *bulkRound) error {
		pending := make([]*pendingCheckpoint, len(r.logs))
		err := r.eachThenSync(func(i int, l *Log) error {
			err := l.update(func(local *localLog) (err error) {
				pending[i], err = local.beginCheckpoint()
				return err
			})
			if err != nil {
				return err
			}
			return vfs.WriteFile(d.files, l.local.files.path(stateFile+vfs.TemporarySuffix), frame.Seal(&pending[i].state))
		})
		if err != nil {
			return err
		}
		err = r.eachThenSync(func(i int, l *Log) error {
			if err := pending[i].flush.confirmSynced(); err != nil {
				return err
			}
			path := l.local.files.path(stateFile)
			return d.files.Rename(path+vfs.TemporarySuffix, path)
		})
		if err != nil {
			return err
		}
		for i, l := range r.logs {
			l.local.onCheckpointDurable(pending[i])
		}
		return nil
	})
}

// flushInBulk syncs what loading has found or written after a crash, which would otherwise delay each log's first
// write. Nothing else uses the logs yet.
func (d *LogDir) flushInBulk(logs []*Log) {
	usesJournal := func(l *localLog) bool { return l.stream.Load() != nil && !l.flushes.needsCheckpoint }
	d.inBulk(logs, usesJournal, func(r *bulkRound) error {
		if err := r.fileSystem.Sync(); err != nil {
			return err
		}
		return r.each(func(_ int, l *Log) error {
			return l.update(func(local *localLog) error {
				plan := local.beginFlush()
				if err := plan.confirmSynced(); err != nil {
					return err
				}
				local.flushes.finish(plan)
				return nil
			})
		})
	})
}

// confirmSynced takes the place of the planned syncs once the whole file system has been synced.
func (plan *flushPlan) confirmSynced() error {
	for _, s := range plan.segments {
		size := s.Info().Size
		if s.BaseOffset() == plan.end.Segment { // Later appends may have come after the sync.
			size = plan.end.Position
		}
		if err := s.ConfirmSynced(size); err != nil {
			return err
		}
	}
	return nil
}
