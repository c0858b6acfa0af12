package logdirs

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// Options says which directories are configured, and on what machine. Every field is required.
type Options struct {
	Env         env.Env
	RaftBackend raftfsm.Backend
	Node        config.Node
}

// Layout is a broker's directories as one start has found them. Once the directories are open, the
// methods that write the files may be called concurrently.
type Layout struct {
	options Options
	dirs    []*dir
	// storeDir holds the metadata store.
	storeDir *dir
	// hadList means that some directory had a list of the others.
	hadList bool
	notices []string

	// saving is held while the files are written.
	saving  sync.Mutex
	owner   string
	version uint64
	members []*member
	// saved is the list in the newest file.
	saved []member
}

// Find compares the configured directories with those that the broker had. It fails if the broker must
// not start on them. It writes nothing.
func Find(options Options) (*Layout, error) {
	l := &Layout{options: options}
	for _, step := range []func() error{l.survey, l.match, l.findStore, l.checkNoLogIsLeftOut, l.checkFirstStart, l.checkMayRun} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if l.owner == "" {
		l.owner = options.Env.Rand.Text()
	}
	for _, d := range l.dirsInUse() {
		if d.member.ID == "" {
			d.member.ID = options.Env.Rand.Text()
		}
		if d.olderCopy {
			l.notef("the directory %s may lack this broker's last writes, so its replicas count as incomplete until they have caught up", d.path)
		}
	}
	return l, nil
}

// checkMayRun fails if the broker cannot do without the directories that are absent.
func (l *Layout) checkMayRun() error {
	absent := l.absent()
	if len(absent) == 0 {
		return nil
	}
	var why string
	switch {
	case len(l.Node().LogDirs) == 0:
		why = "No other log directory is left."
	case l.Level() < version.LevelLogDirs:
		why = fmt.Sprintf("A broker runs without one of its directories only from cluster level %d.", version.LevelLogDirs)
	default:
		return nil
	}
	return fmt.Errorf("the log directory %s cannot be used: %s. %s Bring it back, and start again. If its data is gone for good, run %s",
		absent[0].Path, l.whyAbsent(absent[0]), why, l.forgetCommand(absent[0].Path))
}

// Level returns the highest cluster level that a directory had stored, or 0.
func (l *Layout) Level() (level int32) {
	for _, d := range l.dirs {
		if d.identity != nil {
			level = max(level, d.identity.Level)
		}
	}
	return level
}

func (l *Layout) dirsInUse() []*dir {
	return slices.DeleteFunc(slices.Clone(l.dirs), func(d *dir) bool { return !d.inUse })
}

// Node returns the settings with only the log directories that are in use, and with the metadata store's
// real place.
func (l *Layout) Node() config.Node {
	node := l.options.Node
	node.LogDirs, node.MetadataDir = nil, filepath.Join(l.storeDir.configured, filepath.Base(node.MetadataDir))
	for _, d := range l.dirsInUse() {
		if d.holdsLogs {
			node.LogDirs = append(node.LogDirs, d.configured)
		}
	}
	return node
}

// StorageOptions returns options with the fields that describe the directories filled in.
func (l *Layout) StorageOptions(options storage.Options) storage.Options {
	options.Dirs, options.Identities, options.OfflineDirs = l.Node().LogDirs, map[string]storage.DirIdentity{}, nil
	for _, d := range l.dirsInUse() {
		options.Identities[d.path] = storage.DirIdentity{ID: d.member.ID, HoldsMetadata: d == l.storeDir, Returned: d.returned}
	}
	for _, m := range l.absent() {
		status := storage.DirStatus{ID: m.ID, Path: m.Path, State: storage.DirMissing, Reason: l.whyAbsent(m)}
		if d := l.dirOf(m); d != nil && d.unusable != nil {
			status.State = storage.DirFailed
		}
		options.OfflineDirs = append(options.OfflineDirs, status)
	}
	return options
}

// OlderCopies lists the paths of the directories that may lack writes that the broker has made to them.
func (l *Layout) OlderCopies() (paths []string) {
	for _, d := range l.dirsInUse() {
		if d.olderCopy {
			paths = append(paths, d.path)
		}
	}
	return paths
}

// MayBeSuperseded reports whether the broker may have made newer logs of a directory's partitions while that
// was away, in a directory that it does not have now.
func (l *Layout) MayBeSuperseded(path string) bool {
	return l.firstDir(func(d *dir) bool { return d.inUse && d.path == path && d.mayBeSuperseded }) != nil
}

// HasReturnedDir reports whether a directory is back that the broker last ran without.
func (l *Layout) HasReturnedDir() bool {
	return l.firstDir(func(d *dir) bool { return d.inUse && d.returned }) != nil
}

// IsEnrolled reports whether the broker had ever registered. Until then its directories hold no replica,
// and it is too early to Save, since the operator may still be correcting the settings.
func (l *Layout) IsEnrolled() bool {
	return l.firstDir(func(d *dir) bool { return d.enrolled }) != nil
}

// isEssential reports whether the broker cannot start without a directory at any cluster level.
func (l *Layout) isEssential(d *dir) bool {
	return d.isNew || d == l.storeDir || len(l.Node().LogDirs) == 1
}

// Exclude takes a directory out of use that Find took for sound, and that has failed before the broker
// could start on it. It returns the reason to stop if the broker cannot do without the directory.
func (l *Layout) Exclude(failure *storage.DirError) error {
	d := l.firstDir(func(d *dir) bool { return d.inUse && d.path == failure.Path })
	if d == nil || l.isEssential(d) {
		return failure
	}
	if l.Level() < version.LevelLogDirs {
		return errors.Join(failure, fmt.Errorf("a broker runs without one of its directories only from cluster level %d", version.LevelLogDirs))
	}
	d.inUse, d.unusable, d.member.Path = false, failure.Err, d.path
	l.distrustReturnedDirs(d.member)
	return nil
}
