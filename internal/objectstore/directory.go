package objectstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/objectstore/storeurl"
	"github.com/ikada-io/ikada/internal/vfs"
)

const (
	// writeBackBytes bounds what a sync has left to do, so that a slow disk shows progress.
	writeBackBytes = 8 << 20
	// closePatience is how long Close waits for calls that were given up.
	closePatience = 2 * time.Second
)

// directory is a Store with a file for each object. Several brokers share it, as over NFS, so it relies on no lock in memory.
type directory struct {
	location storeurl.Location
	files    vfs.FS
	random   *env.Rand
	timeout  time.Duration
	// running has a token for each call that is using the file system, including those that were given up.
	running chan struct{}
	// checkDir is that of Options, and checked means that it has passed.
	checkDir func() error
	checked  atomic.Bool
}

func openDirectory(location storeurl.Location, options Options) *directory {
	return &directory{
		location: location, files: options.Env.FS, random: options.Env.Rand, timeout: options.StallTimeout,
		running: make(chan struct{}, options.MaxRequests), checkDir: options.CheckDir,
	}
}

func (d *directory) pathOf(key string) string { return path.Join(d.location.Dir, key) }

// run does work in a goroutine of its own, because nothing interrupts a call to a file system that hangs. After an
// error, work may still be running.
func (d *directory) run(ctx context.Context, keys []string, work func(*watchdog) error) error {
	if err := errors.Join(checkKeys(keys...), ctx.Err()); err != nil {
		return err
	}
	w := newWatchdog(ctx, d.timeout)
	defer w.stop()
	select {
	case d.running <- struct{}{}:
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-d.running }()
		err := d.checkOnce()
		if err == nil {
			err = work(w)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	}
}

func (d *directory) checkOnce() error {
	if d.checkDir == nil || d.checked.Load() {
		return nil
	}
	err := d.checkRoot()
	if err == nil {
		err = d.checkDir()
	}
	d.checked.Store(err == nil)
	return err
}

// checkRoot fails unless the store's directory is there. It is never created, since it may be a mount that has gone.
func (d *directory) checkRoot() error {
	_, err := d.files.Size(d.location.Dir + "/") // The slash makes it fail for a file.
	if isMissing(err) {
		return fmt.Errorf("the directory %s does not exist; create or mount it on every broker", d.location.Dir)
	}
	return err
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func (d *directory) Put(ctx context.Context, key string, size int64, body io.Reader) error {
	from := newSource(size, body)
	defer from.end()
	return inStore(d.location, "write", key, d.run(ctx, []string{key}, func(w *watchdog) error { return d.write(w, key, from) }))
}

func (d *directory) write(w *watchdog, key string, from io.Reader) error {
	temporary := d.pathOf(fmt.Sprintf("%s.%016x%s", key, d.random.Uint64(), vfs.TemporarySuffix))
	var file vfs.File
	err := d.createIn(path.Dir(key), func() (err error) {
		w.progress()
		file, err = d.files.Open(temporary, vfs.Empty)
		return err
	})
	if err != nil {
		return err
	}
	if err = errors.Join(fill(w, file, from), file.Close()); err == nil {
		err = context.Cause(w.ctx)
	}
	if err == nil {
		err = d.files.Rename(temporary, d.pathOf(key))
	}
	if err != nil {
		if d.files.Remove(temporary) == nil {
			d.prune(path.Dir(key))
		}
		return err
	}
	// Another writer may have made any of the directories, and not have synced its name yet.
	for dir := key; dir != "." && err == nil; {
		dir = path.Dir(dir)
		w.progress()
		err = d.files.SyncDir(d.pathOf(dir))
	}
	return err
}

func fill(w *watchdog, file vfs.File, from io.Reader) error {
	block := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(block)
	for written, flushed := int64(0), int64(0); ; {
		w.pause()
		n, err := from.Read(block[:])
		w.progress()
		if err == io.EOF { //nolint:errorlint // A body that has failed may wrap io.EOF.
			return file.Sync()
		}
		if err == nil {
			_, err = file.WriteAt(block[:n], written)
		}
		if written += int64(n); err == nil && written-flushed >= writeBackBytes {
			err, flushed = file.WriteBack(flushed, written-flushed), written
		}
		if err != nil {
			return err
		}
	}
}

// createIn makes dir as far as create needs it. A Delete may remove the directory again until it has a file in it.
func (d *directory) createIn(dir string, create func() error) (err error) {
	const attempts = 100
	for range attempts {
		if err = create(); !isMissing(err) {
			return err
		}
		if dir == "." {
			return cmp.Or(d.checkRoot(), err)
		}
		err := d.createIn(path.Dir(dir), func() error { return d.files.Mkdir(d.pathOf(dir)) })
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return err
}

// prune removes dir and its parents as far as they are empty, and returns the first one that is left.
func (d *directory) prune(dir string) string {
	for ; dir != "."; dir = path.Dir(dir) {
		if err := d.files.RemoveEmptyDir(d.pathOf(dir)); err != nil && !isMissing(err) {
			break
		}
	}
	return dir
}

func (d *directory) Create(ctx context.Context, key string, data []byte) error {
	data = slices.Clone(data)
	return inStore(d.location, "create", key, d.run(ctx, []string{key}, func(w *watchdog) error {
		if err := d.checkAbsent(key); err != nil {
			return err
		}
		lockFile := d.pathOf(key + ".lock")
		lock, err := d.lock(w.ctx, path.Dir(key), lockFile)
		if err != nil {
			return err
		}
		defer lock.Close()
		if err = d.checkAbsent(key); err == nil {
			err = d.write(w, key, bytes.NewReader(data))
		}
		// The lock is needed until the object exists. From then on it does not matter if two callers lock different files.
		if err == nil || errors.Is(err, ErrExists) {
			_ = d.files.Remove(lockFile)
		}
		return err
	}))
}

func (d *directory) checkAbsent(key string) error {
	_, err := d.files.Size(d.pathOf(key))
	if isMissing(err) {
		return nil
	}
	return cmp.Or(err, ErrExists)
}

func (d *directory) lock(ctx context.Context, dir, file string) (lock io.Closer, err error) {
	for {
		err = d.createIn(dir, func() error {
			lock, err = d.files.Lock(file)
			return err
		})
		if !errors.Is(err, vfs.ErrLocked) || ctx.Err() != nil {
			return lock, err
		}
		notify.Sleep(ctx, 10*time.Millisecond, nil)
	}
}

// notFound turns the error for a missing file into ErrNotFound, if the store itself is there.
func (d *directory) notFound(err error) error {
	if isMissing(err) {
		return cmp.Or(d.checkRoot(), ErrNotFound)
	}
	return err
}

func (d *directory) Get(ctx context.Context, key string, maxBytes int64) ([]byte, error) {
	var data []byte
	err := d.run(ctx, []string{key}, func(w *watchdog) error {
		size, err := d.files.Size(d.pathOf(key))
		if err != nil {
			return d.notFound(err)
		}
		if size > maxBytes {
			return tooLarge(maxBytes)
		}
		data = make([]byte, size)
		return d.read(w, key, data, 0, newLoan())
	})
	if err != nil {
		return nil, inStore(d.location, "read", key, err)
	}
	return data, nil
}

func (d *directory) ReadAt(ctx context.Context, key string, dst []byte, position int64) error {
	if len(dst) == 0 {
		return nil
	}
	lent := newLoan()
	defer lent.end()
	return inStore(d.location, "read", key, d.run(ctx, []string{key}, func(w *watchdog) error { return d.read(w, key, dst, position, lent) }))
}

// read goes through a buffer of its own, since a read that hangs may return when dst is in other use.
func (d *directory) read(w *watchdog, key string, dst []byte, position int64, lent loan) error {
	block := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(block)
	return d.notFound(vfs.With(d.files, d.pathOf(key), vfs.ReadOnly, func(file vfs.File) error {
		for done := 0; done < len(dst); w.progress() {
			part := block[:min(len(dst)-done, blockBytes)]
			if n, err := file.ReadAt(part, position+int64(done)); n < len(part) && errors.Is(err, io.EOF) {
				return endsBefore(position + int64(len(dst)))
			} else if n < len(part) {
				return err
			}
			if err := lent.use(func() { done += copy(dst[done:], part) }); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (d *directory) List(ctx context.Context, dir string) ([]Entry, error) {
	var entries []Entry
	err := d.run(ctx, keysOfDir(dir), func(w *watchdog) error {
		found, err := d.files.List(d.pathOf(dir))
		if isMissing(err) || errors.Is(err, syscall.ENOTDIR) && dir != "" {
			return d.checkRoot()
		}
		for _, entry := range found {
			// The root of a mounted file system has lost+found, which only its administrator may look into.
			if !entry.IsDir || entry.Name != "lost+found" && d.holdsFiles(w, path.Join(dir, entry.Name)) {
				entries = append(entries, Entry{Name: entry.Name, IsDir: entry.IsDir})
			}
		}
		return err
	})
	if err != nil {
		return nil, inStore(d.location, "list", dir, err)
	}
	return entries, nil
}

// keysOfDir returns what checkKeys must accept of a directory. The root is the empty name.
func keysOfDir(dir string) []string {
	if dir == "" {
		return nil
	}
	return []string{dir}
}

// holdsFiles reports false for a tree of empty directories, which an interrupted Put or Delete may leave.
func (d *directory) holdsFiles(w *watchdog, dir string) bool {
	entries, err := d.files.List(d.pathOf(dir))
	if w.progress(); err != nil {
		return !isMissing(err)
	}
	return slices.ContainsFunc(entries, func(entry vfs.Entry) bool {
		return !entry.IsDir || entry.IsLink || d.holdsFiles(w, path.Join(dir, entry.Name))
	})
}

func (d *directory) Delete(ctx context.Context, keys []string) error {
	keys = slices.Sorted(slices.Values(keys))
	return inStore(d.location, "delete from", "", d.run(ctx, keys, func(w *watchdog) error {
		err := d.checkRoot()
		for i := 0; i < len(keys) && err == nil; i++ {
			// A directory is no object, and Remove would take all that is in it.
			if inside, _ := d.files.List(d.pathOf(keys[i])); len(inside) == 0 {
				err = d.files.Remove(d.pathOf(keys[i]))
			}
			if dir := path.Dir(keys[i]); err == nil && (i+1 == len(keys) || path.Dir(keys[i+1]) != dir) {
				if err = d.files.SyncDir(d.pathOf(d.prune(dir))); isMissing(err) {
					err = nil
				}
			}
			w.progress()
			err = cmp.Or(err, context.Cause(w.ctx))
		}
		return err
	}))
}

func (d *directory) Close() {
	patience := time.NewTimer(closePatience)
	defer patience.Stop()
	for range cap(d.running) {
		select {
		case d.running <- struct{}{}:
			defer func() { <-d.running }()
		case <-patience.C:
			return
		}
	}
}
