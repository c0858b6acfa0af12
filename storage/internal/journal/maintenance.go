package journal

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
)

const (
	// diskShare keeps the journal from growing beyond 1/diskShare of the free space.
	diskShare = 8
	// zeroBytes is the size of the writes that fill a new file.
	zeroBytes = 256 << 10
)

// startMaintenance has a round of maintenance run soon. The caller holds mu.
func (j *Journal) startMaintenance() {
	r := &j.ring
	if r.maintainAgain = true; !j.usable || r.maintaining {
		return
	}
	r.maintaining = true
	j.start(func() {
		for r.maintainAgain && j.options.Failure() == nil {
			r.maintainAgain = false
			j.mu.Unlock()
			_ = j.options.Fail(j.maintain()) // The writer passes the failure on.
			j.mu.Lock()
		}
		r.maintaining = false
		if j.options.Failure() != nil {
			j.startWriter()
		}
	})
}

// maintain frees the files that are no longer needed, makes one ready if the ring is short of them, and
// removes those that it can spare.
func (j *Journal) maintain() error {
	r := &j.ring
	j.mu.Lock()
	written := takeOpen(r.sealed)
	changed := r.retire()
	wanted := len(r.ready) < j.wantedReady()
	j.mu.Unlock()
	if err := errors.Join(closeAll(written), j.removeUnlisted()); err != nil {
		return err
	}

	var next []*file
	if wanted {
		if f := j.nextFile(); f != nil {
			next = append(next, f)
		}
	}
	j.mu.Lock()
	j.startCheckpoints(wanted && next == nil)
	surplus := j.takeSurplus()
	for _, f := range next {
		r.manifest.LastGeneration++
		f.Generation = r.manifest.LastGeneration
	}
	if !changed && next == nil && surplus == nil {
		j.mu.Unlock()
		return nil
	}
	m := r.nextManifest(next...)
	j.mu.Unlock()

	// After a failure, logs are released without a checkpoint, so the files that m frees may be needed.
	err := j.options.Failure()
	if err == nil {
		err = j.store.write(m)
	}
	for _, f := range surplus {
		if err == nil {
			err = j.options.Files.Remove(j.path(f))
		}
	}
	if err != nil {
		return errors.Join(err, closeAll(takeOpen(next)))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if next != nil {
		r.ready, r.maintainAgain = append(r.ready, next...), true
		j.startWriter()
	}
	return nil
}

// wantedReady returns how many files should be ready. A journal that has not been written needs none.
// The caller holds mu.
func (j *Journal) wantedReady() int {
	switch r := &j.ring; {
	case r.isBusy(j.options.Now()):
		return 2
	case r.current != nil || len(j.queue.groups) > 0:
		return 1
	}
	return 0
}

// wantedFileSize doubles the size of new files while the journal is busy. The caller holds mu.
func (j *Journal) wantedFileSize() int64 {
	size, r := int64(j.limits.GroupBytes), &j.ring
	if r.isBusy(j.options.Now()) {
		for _, f := range r.all() {
			size = max(size, 2*f.Size)
		}
	}
	return min(size, j.limits.FileBytes)
}

// nextFile returns an open file that is not in the ring: a free one if that is large enough or the
// journal may not grow, or else a new one. It returns nil if there is neither.
func (j *Journal) nextFile() *file {
	r := &j.ring
	j.mu.Lock()
	slices.SortFunc(r.free, func(a, b *file) int { return int(a.Size - b.Size) })
	size, total, slot := j.wantedFileSize(), r.size(), r.unusedSlot()
	grow := (len(r.free) == 0 || r.free[len(r.free)-1].Size < size) && r.backlog() < j.limits.BacklogBytes*3/2
	j.mu.Unlock()

	var f *file
	if grow {
		f = j.grow(slot, size, total)
	}
	j.mu.Lock()
	if n := len(r.free); f == nil && n > 0 {
		f, r.free = r.free[n-1], r.free[:n-1]
	}
	j.mu.Unlock()
	if f == nil {
		return nil
	}
	var err error
	if f.open, err = j.options.Files.Open(j.path(f), vfs.Direct); err != nil {
		_ = j.options.Fail(err)
		return nil
	}
	return f
}

// grow makes a new file, smaller than size if the disk has little room. It returns nil if there is no room.
func (j *Journal) grow(slot int, size, total int64) *file {
	space, err := j.options.Files.Space(j.options.Dir)
	share := (space.Usable + total) / diskShare
	for size > int64(j.limits.GroupBytes) && size > share/8 {
		size /= 2
	}
	if err != nil || total+size > share && total >= minFiles*int64(j.limits.GroupBytes) {
		return nil
	}
	if j.options.Guard.Acquire(size, diskguard.Ordinary) != nil {
		return nil
	}
	defer j.options.Guard.Release(size)
	f, err := j.createFile(slot, size)
	if err == nil {
		err = j.options.Files.SyncDir(j.options.Dir)
	}
	if err != nil {
		// Nothing depends on the file yet, so the journal can go on with those that it has.
		j.options.Logger.Warn("the journal could not grow", zap.Error(err))
		return nil
	}
	return f
}

// createFile makes a file of zeros. The caller syncs the directory.
func (j *Journal) createFile(slot int, size int64) (*file, error) {
	f, files := &file{manifestFile: manifestFile{Slot: slot, Size: size}}, j.options.Files
	err := vfs.WriteFile(files, j.path(f), nil)
	if err == nil {
		err = vfs.With(files, j.path(f), vfs.Direct, func(open vfs.File) error {
			open.Reserve(0, size)
			zeros := vfs.AlignedBuffer(int(min(size, zeroBytes)))
			for position := int64(0); position < size; position += int64(len(zeros)) {
				if _, err := open.WriteAt(zeros, position); err != nil {
					return err
				}
			}
			return open.Sync()
		})
	}
	if err != nil {
		return nil, errors.Join(err, files.Remove(j.path(f)))
	}
	return f, nil
}

// takeSurplus takes the free files out of the ring that it has outgrown, and all of them if it is idle or
// the disk is full. The caller holds mu.
func (j *Journal) takeSurplus() (surplus []*file) {
	r := &j.ring
	var largest int64
	for _, f := range r.all() {
		largest = max(largest, f.Size)
	}
	spareAll, count := r.current != nil && r.isIdle(j.options.Now()) || j.options.Guard.Full(), len(r.all())
	r.free = slices.DeleteFunc(r.free, func(f *file) bool {
		if count <= minFiles || !spareAll && f.Size > largest/4 {
			return false
		}
		surplus, count = append(surplus, f), count-1
		return true
	})
	return surplus
}

// removeUnlisted removes, once, the files that a crash left before the manifest listed them.
func (j *Journal) removeUnlisted() error {
	j.mu.Lock()
	known, wanted := j.ring.all(), j.ring.unlisted
	j.ring.unlisted = false
	j.mu.Unlock()
	if !wanted {
		return nil
	}
	// The names that Open found may be those that a killed process had not synced.
	err := j.syncNames()
	entries, _ := j.options.Files.List(j.options.Dir) // They do no harm if they stay.
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name, fileSuffix) && !slices.ContainsFunc(known, func(f *file) bool { return f.name() == entry.Name }) {
			err = errors.Join(err, j.options.Files.Remove(filepath.Join(j.options.Dir, entry.Name)))
		}
	}
	return err
}

func closeAll(files []vfs.File) (err error) {
	for _, f := range files {
		err = errors.Join(err, f.Close())
	}
	return err
}
