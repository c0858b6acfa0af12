package storage

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
)

// deleter removes the files of one directory's deleted logs in the background. What it has not
// removed by Close, the next Open finds again.
type deleter struct {
	files  vfs.FS
	logger *zap.Logger
	wakeUp chan struct{}

	mu    sync.Mutex
	paths []string
}

func newDeleter(files vfs.FS, logger *zap.Logger) *deleter {
	return &deleter{files: files, logger: logger, wakeUp: make(chan struct{}, 1)}
}

func (d *deleter) add(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.paths = append(d.paths, path)
	notify.Poke(d.wakeUp)
}

func (d *deleter) run(ctx context.Context) {
	for {
		select {
		case <-d.wakeUp:
		case <-ctx.Done():
			return
		}
		d.mu.Lock()
		paths := d.paths
		d.paths = nil
		d.mu.Unlock()
		for _, path := range paths {
			if ctx.Err() != nil {
				return
			}
			if err := d.removeOwnFiles(path); err != nil {
				d.logger.Warn("a deleted log's files could not be removed", zap.Error(err))
			}
		}
	}
}

// removeOwnFiles removes a deleted log, but nothing else that its directory holds.
func (d *deleter) removeOwnFiles(dir string) error {
	c, err := readContents(d.files, dir)
	if err != nil {
		return err
	}
	if hasRenamedSuffix(filepath.Base(dir), deletedSuffix) && c.others == 0 {
		return d.files.Remove(dir)
	}
	// The file that marks the log as deleted goes last, so that what a crash leaves is not taken for a log.
	const marker = stateFile + deletedSuffix
	for _, name := range c.own {
		if name != marker {
			err = errors.Join(err, d.files.Remove(filepath.Join(dir, name)))
		}
	}
	if err := errors.Join(err, d.files.SyncDir(dir)); err != nil {
		return err
	}
	if c.others == 0 && !d.mayBeLink(dir) {
		return d.files.Remove(dir)
	}
	d.logger.Info("keeping the directory of a deleted log, as it is a link or holds files that are not the log's", zap.String("dir", dir))
	return d.files.Remove(filepath.Join(dir, marker))
}

func (d *deleter) mayBeLink(dir string) bool {
	target, err := d.files.RealPath(dir)
	parent, parentErr := d.files.RealPath(filepath.Dir(dir))
	return err != nil || parentErr != nil || target != filepath.Join(parent, filepath.Base(dir))
}
