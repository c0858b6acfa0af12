package storage

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
)

// ballastDir is a directory within a log directory. It has a subdirectory for each part of the ballast.
const ballastDir = "__ballast"

// The ballast has two parts. A program that goes on filling the disk takes what the running broker
// frees, so the second part is freed only by a start.
const (
	ballastForRunning = "running"
	ballastForStart   = "start"
)

const (
	// Each part takes an eighth of the reserve, up to these limits. The inodes are enough for the
	// temporary files of the checkpoints that run at once.
	maxBallastBytes  = 16 << 20
	maxBallastInodes = syncWorkers + checkpointWorkers
	// ballastInterval is the time between two looks at the free space, and refillInterval the least
	// time between two attempts to make the ballast.
	ballastInterval = time.Second
	refillInterval  = time.Minute
)

// ballast is files that hold nothing, but take space and inodes. The guard keeps only this broker out
// of the reserve. If another program leaves no room at all, removing the ballast makes enough for the
// broker to start, and to delete a topic.
type ballast struct {
	files  vfs.FS
	dir    string
	guard  *diskguard.Guard
	logger *zap.Logger
}

func (d *LogDir) ballast() ballast {
	return ballast{d.files, filepath.Join(d.path, ballastDir), d.guard, d.options.Logger}
}

func ballastPart(m diskguard.Measurement) diskguard.Room {
	return diskguard.Room{Bytes: min(m.Reserve.Bytes/8, maxBallastBytes), Inodes: min(m.Reserve.Inodes/8, maxBallastInodes)}
}

// freeIfNeededForStart runs before anything else is written to the log directory. It also tries a
// write, because the measurement does not show a user's quota.
func (b ballast) freeIfNeededForStart() {
	if !b.has(ballastForStart) {
		return
	}
	// A start needs more than what the running broker may have freed and left unused.
	if m, err := b.guard.Measure(); err == nil && !m.Free.Covers(ballastPart(m).Times(2)) || vfs.IsOutOfSpace(b.probe()) {
		b.free(ballastForRunning)
		b.free(ballastForStart)
	}
}

// probe writes one block to a new file, and removes it.
func (b ballast) probe() error {
	path := filepath.Join(b.dir, "probe")
	return errors.Join(vfs.WriteFile(b.files, path, make([]byte, block)), b.files.Remove(path))
}

func (b ballast) has(part string) bool {
	_, err := b.files.Size(filepath.Join(b.dir, part))
	return err == nil
}

func (b ballast) free(part string) {
	if !b.has(part) {
		return
	}
	path := filepath.Join(b.dir, part)
	// A journaling file system reuses the blocks only once their removal is committed.
	err := errors.Join(b.files.Remove(path), b.files.SyncDir(b.dir))
	b.logger.Warn("the disk is full, so files that were kept for this case have been removed", zap.String("dir", path), zap.Error(err))
}

// run keeps the ballast in place while the disk has room, and frees a part when it has none.
func (b ballast) run(ctx context.Context) {
	var lastFill time.Time
	for running := true; running; running = notify.Sleep(ctx, ballastInterval, nil) {
		switch m, err := b.guard.Measure(); {
		case err != nil:
		case !m.Free.Covers(ballastPart(m)):
			b.free(ballastForRunning)
		case time.Since(lastFill) >= refillInterval && m.Left.Covers(m.Reserve.Plus(ballastPart(m).Times(4))):
			lastFill = time.Now()
			if err := errors.Join(b.fill(ballastForStart, ballastPart(m)), b.fill(ballastForRunning, ballastPart(m))); err != nil {
				b.logger.Warn("cannot make the files that let the broker start on a full disk", zap.Error(err))
			}
		}
	}
}

// fill makes a part, unless it exists. The part gets its name only when it is complete.
func (b ballast) fill(part string, room diskguard.Room) error {
	if b.has(part) {
		return b.reserve(filepath.Join(b.dir, part), room.Bytes) // A copy of the file has no space.
	}
	if _, err := b.files.Size(filepath.Dir(b.dir)); err != nil {
		return err // A log directory that has vanished must not be made again.
	}
	draft := filepath.Join(b.dir, part+vfs.TemporarySuffix)
	err := errors.Join(b.files.Remove(draft), vfs.EnsureDir(b.files, draft))
	for i := int64(1); i < room.Inodes && err == nil; i++ {
		err = vfs.WriteFile(b.files, filepath.Join(draft, strconv.FormatInt(i, 10)), nil)
	}
	if err == nil {
		// The probe fails if the reservation has used up a quota.
		err = errors.Join(b.reserve(draft, room.Bytes), b.probe())
	}
	if err != nil {
		return errors.Join(err, b.files.Remove(draft))
	}
	return errors.Join(b.files.Rename(draft, filepath.Join(b.dir, part)), b.files.SyncDir(b.dir))
}

// reserve makes the file that holds a part's space. Its size stays 0, so that backups do not copy it.
func (b ballast) reserve(dir string, bytes int64) error {
	return vfs.With(b.files, filepath.Join(dir, "space"), vfs.Ensure, func(f vfs.File) error {
		f.Reserve(0, bytes)
		return nil
	})
}
