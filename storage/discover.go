package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/frame"
)

// progressInterval is the time between two progress messages of a long recovery.
const progressInterval = 2 * time.Second

// recoverLogs reads the directories' journals, and loads the logs with their help.
func (m *LogManager) recoverLogs() error {
	for _, d := range m.dirs {
		d.journal.allDirs = m.dirs
		defer d.journal.abandonRecovery()
		if err := d.journal.beginRecovery(); err != nil {
			return &DirError{d.path, err}
		}
	}
	if err := m.loadLogs(); err != nil {
		return err
	}
	for _, d := range m.dirs {
		if d.journal.markerWithdrawn.Load() {
			d.cleanShutdownEpoch, m.cleanShutdownEpoch = 0, 0
		}
	}
	slices.SortFunc(m.unloadable, func(a, b foundLog) int { return cmp.Compare(a.path, b.path) })
	if err := m.checkDuplicatesAreLoaded(m.Logs()); err != nil {
		return err
	}
	outdated, err := m.resolveDuplicates(m.Logs())
	if err != nil {
		return err
	}
	for _, d := range m.dirs {
		if err := d.journal.finishRecovery(m.unloadable); err != nil {
			return &DirError{d.path, err}
		}
	}
	for _, d := range m.dirs {
		if !d.HadCleanShutdown() {
			d.flushInBulk(d.sortedLogs())
		}
		if failure := d.failure.Load(); failure != nil {
			return &DirError{d.path, failure.cause}
		}
	}
	for _, l := range outdated { // This writes to the journal.
		if err := m.MarkStray(l); err != nil {
			return &DirError{l.LogDir().path, err}
		}
	}
	return nil
}

// loadLogs finds the logs of all directories, and loads them in parallel.
func (m *LogManager) loadLogs() error {
	logs, err := m.findLogs()
	if err != nil || len(logs) == 0 {
		return err
	}
	began, logger := time.Now(), m.options.Logger
	if m.cleanShutdownEpoch == 0 {
		logger.Info("recovering the logs after an unclean stop", zap.Int("logs", len(logs)))
	}
	var done, replayed atomic.Int64
	progress := rate.Sometimes{Interval: progressInterval}
	progress.Do(func() {})

	work, ctx := errgroup.WithContext(context.Background())
	work.SetLimit(max(syncWorkers, 2*runtime.GOMAXPROCS(0))) // After a reboot, each log waits for several reads.
	for _, l := range logs {
		work.Go(func() error {
			if ctx.Err() != nil {
				return nil
			}
			bytes, err := int64(0), l.LogDir().journal.restoreErrors[l.Dir()]
			if err == nil {
				bytes, err = l.load()
			}
			switch {
			case errors.Is(err, frame.ErrNewer) || isFailedWrite(err):
				return &DirError{l.LogDir().path, fmt.Errorf("recovering the log %s: %w", l.Dir(), err)}
			case err != nil:
				m.recordUnloaded(l, err)
			default:
				l.lockAndUpdateClaim()
			}
			done.Add(1)
			replayed.Add(bytes)
			progress.Do(func() {
				logger.Info("still recovering the logs", zap.Int64("done", done.Load()), zap.Int("logs", len(logs)), zap.Int64("replayed_bytes", replayed.Load()))
			})
			return nil
		})
	}
	if err := work.Wait(); err != nil {
		return err
	}
	logger.Info("opened the logs", zap.Int("logs", len(logs)), zap.Int64("replayed_bytes", replayed.Load()), zap.Duration("took", time.Since(began)))
	return nil
}

func (m *LogManager) findLogs() (logs []*Log, err error) {
	for _, d := range m.dirs {
		found, err := subdirectories(m.files, d.path)
		if err != nil {
			return nil, &DirError{d.path, err}
		}
		for _, dir := range found {
			l, err := m.examine(d, dir)
			if err != nil {
				return nil, &DirError{d.path, err}
			}
			if l != nil {
				d.addLog(l)
				logs = append(logs, l)
			}
		}
	}
	return logs, nil
}

// examine returns the log that a subdirectory holds, not yet loaded, or nil. It notes the
// subdirectories that are to be deleted or may be claimed later, but changes nothing on the disk.
func (m *LogManager) examine(d *LogDir, dir subdirectory) (l *Log, err error) {
	name, kind := filepath.Base(dir.path), foreignDir
	id, isPartition := parseDirName(name)
	switch {
	case dir.isLink && m.isAlias(dir.path):
	case isPartition:
		if kind, err = classify(m.files, dir.path); kind == incompleteDir || kind == foreignDir {
			err = cmp.Or(err, d.journal.restoreErrors[dir.path])
		}
	case hasRenamedSuffix(name, deletedSuffix):
		kind = deletedDir
	case hasRenamedSuffix(name, straySuffix):
		kind = strayDir
	case hasRenamedSuffix(name, futureSuffix):
		m.interrupted.addFuture(d, dir.path)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		m.options.Logger.Warn("leaving a directory alone that this user may not read", zap.String("dir", dir.path))
		m.unloadable = append(m.unloadable, foundLog{id, d, dir.path, err})
		m.unclaimed[name] = unclaimedDir{d, dir, nil}
	case err != nil:
		return nil, err
	case kind == partitionDir:
		l = m.takeName(d, id, dir.path)
		l.linked = dir.isLink
	case kind == incompleteDir:
		m.unclaimed[name] = unclaimedDir{d, dir, nil}
	case kind == deletedDir:
		d.deleter.add(dir.path)
	case kind == movedDir:
		return nil, m.interrupted.addSource(d, dir)
	case kind == strayDir:
		m.options.Logger.Warn("a stray directory still takes space; remove it once it is of no use", zap.String("dir", dir.path))
	case isPartition:
		m.options.Logger.Info("leaving a directory alone that is not one of this broker's logs", zap.String("dir", dir.path))
	}
	return l, nil
}
