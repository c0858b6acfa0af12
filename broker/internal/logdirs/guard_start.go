package logdirs

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/version"
)

// A running broker hands the replicas of a hung disk over, and waits for the disk. A start cannot, because
// it needs to know what each directory holds. So it gives up a directory that hangs, and from then on every
// operation there fails at once. The rest of the start sees a failed disk.

const (
	// An operation hangs once it has waited for hungSeconds in which its disk has completed no sync, or for
	// maxWaitSeconds in all. After a kill, a sound disk may have much to sync.
	hungSeconds    = 30
	maxWaitSeconds = 300
)

// hungError counts as an I/O error, since nothing is known about what the disk has stored.
type hungError struct{}

func (hungError) Error() string {
	return fmt.Sprintf("its disk hung for %d s while the broker was starting", hungSeconds)
}
func (hungError) Unwrap() error { return syscall.EIO }

// The phases of a directory.
const (
	// running means that operations are passed on as they are.
	running int32 = iota
	// dispensable means that the broker is starting, and may do without the directory.
	dispensable
	// needed means that the broker is starting, and waits for the directory however long that takes.
	needed
	givenUp
)

// startState is the phase of one directory, and its operations during a start.
type startState struct {
	phase atomic.Int32
	// syncs counts the syncs that have completed.
	syncs  atomic.Int64
	warned sync.Once
	// mu keeps inFlight from rising once the phase is givenUp.
	mu       sync.Mutex
	inFlight sync.WaitGroup
}

// setPhase changes nothing once the directory has been given up.
func (s *startState) setPhase(phase int32) {
	for old := s.phase.Load(); old != givenUp; old = s.phase.Load() {
		if s.phase.CompareAndSwap(old, phase) {
			return
		}
	}
}

// BeginStart comes before the directories are examined.
func (g *Guard) BeginStart() {
	phase := dispensable
	if len(g.dirs) == 1 {
		phase = needed
	}
	for _, d := range g.dirs {
		d.hadID.Store(false)
		d.mountPoint.Store(nil)
		d.start.setPhase(phase)
	}
}

// OnFound notes where the directories are mounted, and makes the start wait for those that the broker cannot
// run without.
func (g *Guard) OnFound(l *Layout) {
	for _, d := range g.dirs {
		found := l.firstDir(func(found *dir) bool { return found.inUse && found.path == d.path })
		if found == nil {
			continue
		}
		if d.mountPoint.Store(&found.mount.Point); l.isEssential(found) || l.Level() < version.LevelLogDirs {
			d.start.setPhase(needed)
		}
	}
}

// EndStart says that the broker runs, and deals with hung disks by other means.
func (g *Guard) EndStart() {
	for _, d := range g.dirs {
		d.start.setPhase(running)
	}
}

// await runs an operation in d, which may be nil. If it gives up, the operation goes on in the background,
// so that must not use memory of the caller. A result that comes too late is closed if it can be.
func await[T any](d *guardedDir, logger *zap.Logger, operation func() (T, error)) (none T, _ error) {
	if d == nil || d.start.phase.Load() == running {
		return operation()
	}
	s := &d.start
	if s.phase.Load() == needed {
		defer time.AfterFunc(hungSeconds*time.Second, func() {
			s.warned.Do(func() {
				logger.Warn("the start is waiting for a disk that hangs, and that the broker cannot do without", zap.String("dir", d.path))
			})
		}).Stop()
		return operation()
	}
	if !s.beginOperation() {
		return none, hungError{}
	}
	type outcome struct {
		value T
		err   error
	}
	finished, abandoned := make(chan outcome), make(chan struct{})
	go func() {
		defer s.inFlight.Done()
		value, err := operation()
		select {
		case finished <- outcome{value, err}:
		case <-abandoned:
			if opened, ok := any(value).(io.Closer); ok && err == nil {
				_ = opened.Close() // Nothing has been written to it.
			}
		}
	}()
	// Time is counted in ticks, so that a pause of the process is not held against the disk.
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for waited, quiet, syncs := 1, 1, s.syncs.Load(); ; waited, quiet = waited+1, quiet+1 {
		select {
		case result := <-finished:
			return result.value, result.err
		case <-ticker.C:
		}
		if now := s.syncs.Load(); now != syncs {
			quiet, syncs = 0, now
		}
		if quiet >= hungSeconds || waited >= maxWaitSeconds {
			s.giveUp()
		}
		if s.phase.Load() == givenUp {
			close(abandoned)
			return none, hungError{}
		}
	}
}

func (s *startState) beginOperation() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase.Load() == givenUp {
		return false
	}
	s.inFlight.Add(1)
	return true
}

func (s *startState) giveUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.phase.CompareAndSwap(dispensable, givenUp)
}

// close closes a file or a lock of d. In a directory that has been given up, that happens only after the
// operations in flight, so that no other process can take the lock while they may still change a file.
func (d *guardedDir) close(logger *zap.Logger, opened io.Closer) error {
	var began atomic.Bool
	_, err := await(d, logger, func() (struct{}, error) {
		if began.Swap(true) {
			return struct{}{}, nil
		}
		return struct{}{}, opened.Close()
	})
	if !began.Swap(true) {
		go func() {
			d.start.inFlight.Wait()
			_ = opened.Close() // The directory counts as failed already.
		}()
		return nil
	}
	return err
}
