package storage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"
)

// Open may find two logs of one partition in a broker's directories. It uses at most one, and only after
// it has compared them.

// checkDuplicatesAreLoaded fails if a partition has two logs and one could not be loaded, since the other
// may be outdated. If one is in a directory that has returned, the error concerns only that directory. The
// broker then goes on without it as before, and the next Open compares the logs.
func (m *LogManager) checkDuplicatesAreLoaded(logs []*Log) error {
	if len(m.unloadable) == 0 {
		return nil
	}
	byName := map[string][]foundLog{}
	for _, l := range logs {
		if !l.unidentified {
			byName[l.ID().dirName()] = append(byName[l.ID().dirName()], foundLog{l.ID(), l.LogDir(), l.Dir(), nil})
		}
	}
	for _, unloadable := range m.unloadable {
		name := unloadable.id.dirName()
		if i := slices.IndexFunc(byName[name], unloadable.mayDuplicate); i >= 0 {
			other := byName[name][i]
			err := fmt.Errorf("%s and %s may hold the same partition, and cannot be compared because the latter cannot be loaded (%w): "+
				"correct that, or move the one that you do not need out of the data directories, and start again", other.path, unloadable.path, unloadable.err)
			for _, d := range []*LogDir{unloadable.logDir, other.logDir} {
				if d.identity.Returned {
					return &DirError{d.path, err}
				}
			}
			return err
		}
		byName[name] = append(byName[name], unloadable)
	}
	return nil
}

// mayDuplicate reports whether two directories of the same name may hold logs of the same partition. One
// whose topic ID is unknown may be someone else's, which is why a log beside it is in a fallback directory.
func (f foundLog) mayDuplicate(other foundLog) bool {
	if f.isIdentified() != other.isIdentified() {
		return f.logDir != other.logDir
	}
	return f.isIdentified() && f.id == other.id
}

// resolveDuplicates returns the logs that are to become strays, because their partitions have two. That is
// the one that the other was before a move. It is the shorter if one is in a directory that has returned
// and the broker made the other meanwhile, or if one has been moved by hand and the journal has made it
// again in its old place. Otherwise someone has copied one, and Open fails rather than guess which is the
// real one.
func (m *LogManager) resolveDuplicates(logs []*Log) (outdated []*Log, err error) {
	seen := make(map[ID]*Log, len(logs))
	for _, l := range logs {
		other := seen[l.ID()]
		if other == nil || l.ID().TopicID == [16]byte{} {
			seen[l.ID()] = l
			continue
		}
		switch returned := l.LogDir().identity.Returned || other.LogDir().identity.Returned; {
		case other.supersedes(l):
		case l.supersedes(other):
			seen[l.ID()], l = l, other
		case !returned && (l.isRestored() != other.isRestored() || isCorruptAndBehind(l, other) || isCorruptAndBehind(other, l)):
			if compareCopies(l, other) > 0 {
				seen[l.ID()], l = l, other
			}
		case !returned:
			return nil, fmt.Errorf("%s and %s hold the same partition, with offsets %d to %d and %d to %d: "+
				"keep the one with the records that you need, and move the other out of the data directories",
				other.Dir(), l.Dir(), other.LogStartOffset(), other.LogEndOffset(), l.LogStartOffset(), l.LogEndOffset())
		case cmp.Or(cmp.Compare(l.LatestEpoch(), other.LatestEpoch()), cmp.Compare(l.LogEndOffset(), other.LogEndOffset())) > 0:
			seen[l.ID()], l = l, other
		}
		outdated = append(outdated, l)
	}
	for _, l := range outdated {
		// An old log may have won only because a crash has cut the new one short, so it may lack acknowledged records.
		if kept := seen[l.ID()]; kept.LogDir().identity.Returned && !kept.supersedes(l) {
			if err := kept.markMayLackWrites(); err != nil {
				return nil, &DirError{kept.LogDir().path, err}
			}
		} else if l.isRestored() { // The files that take its place may be in the page cache only.
			if err := kept.checkpoint(); err != nil {
				return nil, &DirError{kept.LogDir().path, err}
			}
		}
		m.options.Logger.Warn("a partition has two logs; the one that lags is kept with the suffix -stray",
			zap.String("dir", l.Dir()), zap.String("in_use", seen[l.ID()].Dir()))
	}
	return outdated, nil
}

// isCorruptAndBehind reports whether a may be what a corrupt journal has restored of b, at an earlier Open.
func isCorruptAndBehind(a, b *Log) bool {
	_, corrupt := a.FirstCorruptOffset()
	return corrupt && a.LogEndOffset() <= b.LogEndOffset() && a.LatestEpoch() <= b.LatestEpoch()
}

// compareCopies is positive if a is the better of two copies of one log, of which the journal has restored
// one. The moved files may lack what was only in the journal, and the journal what bypassed it.
func compareCopies(a, b *Log) int {
	rank := func(l *Log) []int64 {
		_, corrupt := l.FirstCorruptOffset()
		worseIf := map[bool]int64{true: -1}
		return []int64{l.LogEndOffset(), worseIf[corrupt], int64(l.LatestEpoch()), worseIf[l.isRestored()]}
	}
	return slices.Compare(rank(a), rank(b))
}

// markMayLackWrites durably takes back what says that the log has all that it acknowledged, since the next
// Open will not see the reason again.
func (l *Log) markMayLackWrites() error {
	l.flushedAllAtOpen, l.LogDir().cleanShutdownEpoch = false, 0
	return errors.Join(l.LogDir().removeCleanShutdownMarker(), l.updateAndCheckpoint(func() { l.local.flushes.beforeEveryAck = false }))
}
