package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/ikada-io/ikada/storage/internal/segment"
)

// The swap makes these changes, each durable before the next begins:
//
//  1. The future log gets the last batches, and the source's last checkpoint as its log.state.
//  2. The source's log.state is renamed to a moved marker, which has the future log's token in its name.
//     This commits the move.
//  3. The future log's directory gets the partition's name. Only now does the pause end.
//  4. The source is deleted.
//
// So the two directories never both hold a log, and nothing is appended between steps 1 and 3. Open
// completes step 3 only if it finds the marker and the future log with the same token. A future log
// alone proves nothing, since its source may have taken more records while its disk was away.

// movedSuffix ends the name of the moved marker.
const movedSuffix = "-moved"

// firstSwapTimeout is how long a swap first waits for the target's disk in step 1, before it ends the
// pause to try again later. It doubles each time, so that a move to a slow disk still completes.
const firstSwapTimeout = time.Second

func movedMarker(token string) string { return stateFile + "." + token + movedSuffix }

// swap makes the future log the log, unless it lacks more than limit bytes or its disk is too slow.
func (mv *move) swap(limit int64) (swapped bool, err error) {
	l := mv.log
	var source movedSource
	var slowCopy <-chan error
	defer l.allowJournal()
	if err := l.leaveJournal(); err != nil {
		return false, err
	}
	err = l.exclusively(func() error {
		if mv.future.missingBytes(l.local.segments.list) > limit {
			return nil
		}
		c, err := l.local.beginCheckpoint()
		if err == nil {
			err = l.local.finishCheckpoint(c)
		}
		if err != nil {
			return l.fail(err)
		}
		c.state.MovedAt = max(mv.manager.options.nowMs(), l.local.movedAt+1)
		completed := mv.completeFuture(savedSegments{l.local.files, l.local.segments.list, c.state.Segments}, c.state)
		timeout := time.NewTimer(mv.swapTimeout)
		defer timeout.Stop()
		select {
		case err = <-completed:
		case <-timeout.C:
			slowCopy, mv.swapTimeout = completed, 2*mv.swapTimeout
			return nil
		}
		if err = errors.Join(err, mv.interruption()); err != nil {
			return err
		}
		source = movedSource{l.LogDir(), subdirectory{l.Dir(), l.linked}, mv.future.token}
		return mv.commit(c.state)
	})
	if slowCopy != nil {
		return false, <-slowCopy
	}
	if !mv.committing {
		return false, err
	}
	l.allowJournal()
	// The listener is called after a failure too, since it may have heard of that before the log arrived.
	if listener := mv.manager.mover.listener.Load(); listener != nil && l.LogDir() != source.logDir {
		(*listener)(l)
	}
	if err == nil {
		source.giveUp(deletedSuffix)
	}
	return err == nil, err
}

// completeFuture runs step 1 on a goroutine of its own, which touches nothing of the Log.
func (mv *move) completeFuture(source savedSegments, state checkpointState) <-chan error {
	future, completed := mv.future, make(chan error, 1)
	finalPath := future.finalPath(mv.log.ID())
	complete := func() error {
		if err := future.catchUp(source, unpaced); err != nil {
			return err
		}
		if _, err := future.logDir.files.Size(finalPath); !errors.Is(err, fs.ErrNotExist) {
			return errors.Join(fmt.Errorf("the name %s is not free", finalPath), err)
		}
		// This also syncs the directory, and so the names of the segments' files.
		return future.failed(future.files().writeCheckpoint(&state))
	}
	go func() { completed <- complete() }()
	return completed
}

// commit runs steps 2 and 3. The caller holds all the log's locks. After a failure the log is in a
// directory that has failed, so it takes no more records in either place.
func (mv *move) commit(state checkpointState) error {
	l, future, source := mv.log, mv.future, mv.log.local.files
	mv.committing = true
	if err := source.fs().Rename(source.path(stateFile), source.path(movedMarker(future.token))); err != nil {
		return l.fail(err)
	}
	if err := source.syncDir(); err != nil {
		return l.fail(err)
	}
	mv.manager.relocate(l, future.logDir, future.finalPath(l.ID()), state)
	if err := future.promote(l.ID()); err != nil {
		return l.fail(err)
	}
	return nil
}

// promote durably gives the future log's directory the partition's name.
func (f *futureLog) promote(id ID) error {
	if err := f.logDir.files.Rename(f.dir, f.finalPath(id)); err != nil {
		return err
	}
	return f.logDir.files.SyncDir(filepath.Dir(f.dir))
}

// relocate has a log use the files at path, which state describes. All that it holds in memory stays
// true. The caller holds all the log's locks.
func (m *LogManager) relocate(l *Log, target *LogDir, path string, state checkpointState) {
	local, source := &l.local, l.LogDir()
	local.files, local.dirJournal = logFiles{path, target.shared}, &target.journal
	reopened := make(segment.List, len(state.Segments))
	for i, saved := range state.Segments {
		local.segments.list[i].Retire()
		reopened[i] = local.files.openSegment(saved)
	}
	local.segments.replace(0, len(reopened), reopened...)
	local.segments.truncations++ // Work on the old segments is stale, as after a truncation.
	local.movedAt, l.linked = state.MovedAt, false
	l.setClaim(claim{})

	m.mu.Lock()
	source.removeLog(l)
	l.location.Store(&location{target, path})
	target.addLog(l)
	source.placed--
	target.placed++
	delete(m.preferredDirs, l.ID().dirName())
	m.mu.Unlock()

	l.updateClaim()
	l.watched.Store(false)
	target.checkpointer.watch(l)
	m.impairmentChanged.Raise()
}

// movedSource is the directory that a log has left, from step 2 until step 4.
type movedSource struct {
	logDir *LogDir
	subdirectory
	token string
}

// giveUp runs step 4, or with straySuffix keeps the files. A failure concerns only the source's log
// directory, which reports it.
func (s movedSource) giveUp(suffix string) {
	d := s.logDir
	path, changedDir, err := d.renameLog(s.subdirectory, movedMarker(s.token), suffix)
	if err == nil {
		err = d.files.SyncDir(changedDir)
	}
	if d.fail(err) == nil && suffix == deletedSuffix {
		d.deleter.add(path)
	}
}
