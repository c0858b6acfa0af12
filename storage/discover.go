package storage

import (
	"context"
	"errors"
	"fmt"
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
func (s *Store) openLogs() error {
	logs, err := s.findLogs()
	if err != nil || len(logs) == 0 {
		return err
	}
	began, logger := time.Now(), s.options.Logger
	if s.cleanEpoch == 0 {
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

func (s *Store) findLogs() (logs []*Log, err error) {
	for _, dir := range s.dirs {
		entries, err := s.files.List(dir.path)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			path := filepath.Join(dir.path, entry.Name)
			switch id, isLog := parseDirName(entry.Name); {
			case !entry.IsDir:
			case isLog:
				s.logs[path] = s.newLog(dir, id)
				dir.logs++
				logs = append(logs, s.logs[path])
			case wasMovedAway(entry.Name, deletedEnding):
				s.trash = append(s.trash, path)
			case wasMovedAway(entry.Name, strayEnding):
				s.options.Logger.Warn("a directory that was set aside still takes space; remove it once it is of no use", zap.String("dir", path))
			}
		}
	}
	return logs, nil
}

// wasMovedAway recognises the names that moveAway gives, and so no directory of an operator's own.
func wasMovedAway(name, ending string) bool {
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
