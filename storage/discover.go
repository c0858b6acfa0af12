package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

// progressInterval lies between the log lines of a long recovery.
const progressInterval = 2 * time.Second

// openLogs recovers the logs of all data directories in parallel.
func (m *LogManager) openLogs() error {
	logs, err := m.findLogs()
	if err != nil || len(logs) == 0 {
		return err
	}
	began, logger := time.Now(), m.options.Logger
	if m.cleanEpoch == 0 {
		logger.Info("recovering the logs after an unclean stop", zap.Int("logs", len(logs)))
	}
	var done, replayed atomic.Int64
	progress := rate.Sometimes{Interval: progressInterval}
	progress.Do(func() {})

	work, ctx := errgroup.WithContext(context.Background())
	work.SetLimit(max(8, 2*runtime.GOMAXPROCS(0)))
	for _, l := range logs {
		work.Go(func() error {
			if ctx.Err() != nil {
				return nil
			}
			bytes, err := l.recover()
			if err != nil {
				return fmt.Errorf("recovering the log %s: %w", l.dir, err)
			}
			done.Add(1)
			replayed.Add(bytes)
			progress.Do(func() {
				logger.Info("still recovering the logs", zap.Int64("done", done.Load()), zap.Int("logs", len(logs)), zap.Int64("replayed_bytes", replayed.Load()))
			})
			return nil
		})
	}
	if err := errors.Join(work.Wait(), checkUnique(logs)); err != nil {
		return err
	}
	logger.Info("opened the logs", zap.Int("logs", len(logs)), zap.Int64("replayed_bytes", replayed.Load()), zap.Duration("took", time.Since(began)))
	return nil
}

func (m *LogManager) findLogs() (logs []*Log, err error) {
	for _, home := range m.dirs {
		found, err := subdirectories(m.files, home.path)
		if err != nil {
			return nil, err
		}
		for _, dir := range found {
			l, err := m.examine(home, dir)
			if err != nil {
				return nil, err
			}
			if l != nil {
				m.logs[l.dir], logs = l, append(logs, l)
				m.reserve(l)
			}
		}
	}
	return logs, nil
}

// examine returns the log that a directory holds, or nil. It changes nothing.
func (m *LogManager) examine(home *LogDir, dir subdirectory) (l *Log, err error) {
	name, kind := filepath.Base(dir.path), foreignDir
	id, isPartition := parseDirName(name)
	switch {
	case dir.isLink && m.isAlias(dir.path):
	case isPartition:
		kind, err = classify(m.files, dir.path)
	case hasRenamedSuffix(name, deletedSuffix):
		kind = deletedDir
	case hasRenamedSuffix(name, straySuffix):
		kind = strayDir
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		m.options.Logger.Warn("leaving a directory alone that this user may not read", zap.String("dir", dir.path))
		m.unclaimed[name] = unclaimedDir{home, dir, err}
	case err != nil:
		return nil, err
	case kind == partitionDir:
		l = m.newLog(home, id, dir.path)
		l.linked = dir.isLink
	case kind == incompleteDir:
		m.unclaimed[name] = unclaimedDir{home, dir, nil}
	case kind == deletedDir:
		m.trash = append(m.trash, dir.path)
	case kind == strayDir:
		m.options.Logger.Warn("a directory that was set aside still takes space; remove it once it is of no use", zap.String("dir", dir.path))
	case isPartition:
		m.options.Logger.Info("leaving a directory alone that is not one of this broker's logs", zap.String("dir", dir.path))
	}
	return l, nil
}

// hasRenamedSuffix recognises the names that moveAway gives, and so no directory of an operator's own.
func hasRenamedSuffix(name, ending string) bool {
	token, ok := strings.CutSuffix(filepath.Ext(name), ending)
	return ok && len(token) == len(".")+16 && strings.Trim(token, "0123456789abcdef") == "."
}

// checkUnique refuses to guess which of two copies of a partition is the real one.
func checkUnique(logs []*Log) error {
	seen := make(map[ID]*Log, len(logs))
	for _, l := range logs {
		if other := seen[l.id]; other != nil && l.id.TopicID != [16]byte{} {
			return fmt.Errorf("%s and %s hold the same partition: move one of them out of the data directories", other.dir, l.dir)
		}
		seen[l.id] = l
	}
	return nil
}
