package storage

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// A log moves to another log directory (KIP-113) in two stages. First its files are copied to a future
// log there, pass after pass, while it stays in full use. Then the swap pauses it, copies the rest, and
// gives the same Log the new files. Its users see only the pause, and that LogDir and Dir change.

const (
	// copiesPerDir is how many logs are copied into one directory at a time.
	copiesPerDir = 4
	// The swap begins once a pass leaves at most smallSwapBytes to copy. If appends keep the passes from
	// getting that close, it may copy up to maxSwapBytes, or one second's worth of the rate limit.
	smallSwapBytes = 256 << 10
	maxSwapBytes   = 64 << 20
)

var errMoveCancelled = errors.New("the move was cancelled")

// mover holds the moves of all log directories.
type mover struct {
	ctx      context.Context // ends at Close
	stop     context.CancelFunc
	routines sync.WaitGroup
	rate     adjustableRate
	listener atomic.Pointer[func(*Log)]

	// mu is never held across I/O, and no other lock is taken under it.
	mu    sync.Mutex
	moves map[*Log]*move
	// slots has a token for each copy that runs into a directory.
	slots map[*LogDir]chan struct{}
}

func newMover() *mover {
	v := &mover{rate: newAdjustableRate(), moves: map[*Log]*move{}, slots: map[*LogDir]chan struct{}{}}
	v.ctx, v.stop = context.WithCancel(context.Background())
	return v
}

// move is one log on its way to another directory.
type move struct {
	manager *LogManager
	log     *Log
	future  *futureLog
	slots   chan struct{}

	ctx    context.Context
	cancel context.CancelCauseFunc
	// done is closed once the move is over, and no longer in mover.moves.
	done chan struct{}
	// swapTimeout is how long the next swap waits for the target's disk.
	swapTimeout time.Duration
	// committing means that the source may have been given up, so the future log must be kept.
	committing bool
}

// SubscribeMoves has listener called for each log that has changed directories. It must not block.
func (m *LogManager) SubscribeMoves(listener func(*Log)) { m.mover.listener.Store(&listener) }

// SetMoveRate limits the bytes per second that all moves together copy. No move copies anything before
// the first call.
func (m *LogManager) SetMoveRate(bytesPerSecond int64) { m.mover.rate.set(bytesPerSecond) }

// Move starts to move a log to one of this manager's directories, and returns once a restart would
// take the move up again. A move of the log to any other directory is cancelled, so naming the directory
// that holds the log only cancels. Nothing changes if the target is refused.
func (m *LogManager) Move(ctx context.Context, l *Log, target *LogDir) error {
	for {
		current, source := m.mover.find(l)
		if current == nil && source == target || current != nil && current.future.logDir == target && current.ctx.Err() == nil {
			return nil
		}
		if source != target {
			if err := checkMove(l, target); err != nil {
				return err
			}
		}
		if current != nil {
			current.cancel(errMoveCancelled)
			select {
			case <-current.done:
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if started, err := m.beginMove(l, source, target); started || err != nil {
			return err
		}
	}
}

func checkMove(l *Log, target *LogDir) error {
	if err := cmp.Or(target.checkAcceptsLogs(), l.writable()); err != nil {
		return err
	}
	v := l.view()
	return target.checkRoomForCopy(v.segments.Size(), len(v.segments))
}

// beginMove reports false if the log has left source, or has got another move, since the caller looked.
func (m *LogManager) beginMove(l *Log, source, target *LogDir) (started bool, err error) {
	v, future := m.mover, newFutureLog(target)
	v.mu.Lock()
	if v.ctx.Err() != nil {
		v.mu.Unlock()
		return false, errClosed
	} else if v.moves[l] != nil || l.LogDir() != source {
		v.mu.Unlock()
		return false, nil
	}
	mv := m.addMove(l, future)
	v.routines.Add(1)
	v.mu.Unlock()

	if err := future.create(l.ID()); err != nil {
		mv.finish(err)
		v.routines.Done()
		return false, kafkaerr.New(kerr.KafkaStorageError, "the log cannot be copied to %s: %v", target.path, err)
	}
	go func() {
		defer v.routines.Done()
		mv.run()
	}()
	return true, nil
}

// addMove registers a move. The caller holds mover.mu, except during Open.
func (m *LogManager) addMove(l *Log, future *futureLog) *move {
	v := m.mover
	if v.slots[future.logDir] == nil {
		v.slots[future.logDir] = make(chan struct{}, copiesPerDir)
	}
	mv := &move{manager: m, log: l, future: future, slots: v.slots[future.logDir], done: make(chan struct{}), swapTimeout: firstSwapTimeout}
	mv.ctx, mv.cancel = context.WithCancelCause(v.ctx)
	v.moves[l] = mv
	return mv
}

// find returns the log's move or nil, and the directory that held the log at that moment.
func (v *mover) find(l *Log) (*move, *LogDir) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.moves[l], l.LogDir()
}

// start takes up the moves that Open has found.
func (v *mover) start() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, mv := range v.moves {
		v.routines.Go(mv.run)
	}
}

// close interrupts the moves, and waits for them. Their future logs stay for the next Open.
func (v *mover) close() {
	v.mu.Lock()
	v.stop()
	v.mu.Unlock()
	v.routines.Wait()
}

// FutureLog describes the copy that a move is making.
type FutureLog struct {
	Log    *Log
	LogDir *LogDir
	// Size is the bytes of batches copied so far, and OffsetLag how many offsets the copy lacks.
	Size, OffsetLag int64
}

// FutureLogs lists the moves in progress, in no order. A log that has just been swapped may be among
// them, with its own LogDir as the future's.
func (m *LogManager) FutureLogs() (futures []FutureLog) {
	m.mover.mu.Lock()
	defer m.mover.mu.Unlock()
	for l, mv := range m.mover.moves {
		if f := mv.future; !l.closed.Load() {
			copiedEnd := max(f.copiedEnd.Load(), l.LogStartOffset())
			futures = append(futures, FutureLog{l, f.logDir, f.size.Load(), max(0, l.LogEndOffset()-copiedEnd)})
		}
	}
	return futures
}

func (mv *move) run() {
	err := mv.future.empty()
	if err == nil {
		err = mv.manager.mover.rate.awaitSet(mv.ctx)
	}
	if err == nil {
		select {
		case mv.slots <- struct{}{}:
			err = mv.copyAndSwap()
			<-mv.slots
		case <-mv.ctx.Done():
			err = mv.ctx.Err()
		}
	}
	mv.finish(err)
}

// copyAndSwap makes passes over the log until the swap succeeds. Compaction, retention and truncation
// go on meanwhile, and the next pass makes up for what they have changed.
func (mv *move) copyAndSwap() error {
	l, future, rate := mv.log, mv.future, &mv.manager.mover.rate
	l.LogDir().options.Logger.Info("moving a log", zap.String("log", l.Dir()), zap.String("to", future.logDir.path), zap.Int64("bytes", l.Size()))
	for before := l.Size(); ; {
		saved, err := l.saveSegments()
		if err == nil {
			err = future.catchUp(saved, mv.pace)
		}
		if err == nil {
			err = mv.interruption()
		}
		if err != nil {
			return err
		}
		left, limit := future.missingBytes(l.view().segments), min(rate.get(), maxSwapBytes)
		if left <= limit && (left <= smallSwapBytes || left > before/2) {
			if swapped, err := mv.swap(limit); swapped || err != nil {
				return err
			}
		}
		before = left
	}
}

// interruption returns the reason why the move must not go on, or nil.
func (mv *move) interruption() error {
	return cmp.Or(mv.ctx.Err(), mv.log.writable(), mv.future.logDir.Failure())
}

// pace waits for the rate limit, and returns how many of the wanted bytes may be copied now.
func (mv *move) pace(wanted int64) (int64, error) {
	if err := mv.interruption(); err != nil {
		return 0, err
	}
	return mv.manager.mover.rate.take(mv.ctx, wanted)
}

// finish removes the future log of a move that ended with an error, unless Close has interrupted it.
func (mv *move) finish(err error) {
	v, future := mv.manager.mover, mv.future
	logger := future.logDir.options.Logger.With(zap.String("log", mv.log.ID().dirName()), zap.String("to", future.logDir.path))
	cancelled := errors.Is(context.Cause(mv.ctx), errMoveCancelled) || mv.log.closed.Load()
	switch {
	case err == nil:
		logger.Info("moved a log")
	case mv.committing:
		logger.Error("a disk failed while a log changed directories; the next start that finds both completes or undoes the move", zap.Error(err))
	case cancelled:
		logger.Info("cancelled the move of a log")
		future.discard()
	case v.ctx.Err() == nil:
		logger.Warn("gave up moving a log, which stays where it is", zap.Error(err))
		future.discard()
	}
	mv.cancel(nil)
	v.mu.Lock()
	delete(v.moves, mv.log)
	v.mu.Unlock()
	close(mv.done)
}
