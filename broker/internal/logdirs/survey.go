package logdirs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// dir is a configured directory, and what was found in it.
type dir struct {
	// configured is the path as the settings give it, and path the absolute one.
	configured, path string
	holdsLogs        bool

	// unusable is why the directory cannot be read or written, or nil.
	unusable error
	mount    vfs.Mount
	file     *idFile // nil if there is none
	// hasID means that the file was found, or has been written since.
	hasID atomic.Bool
	// enrolled means that the directory has a metaprops file. identity is nil unless that can be read.
	enrolled bool
	identity *raftfsm.Identity
	hasStore bool
	// hasLogs means that a directory without an ID has logs.
	hasLogs bool
	// forgetMarks are the names of the files that Forget has left.
	forgetMarks []string

	// member is the directory's entry in the list. For a directory that is not used, it is the entry of the
	// one that should be there.
	member *member
	inUse  bool
	isNew  bool
	// olderCopy means that the directory may lack writes that the broker has made to it.
	olderCopy bool
	// mayBeSuperseded means that it is an older copy because the broker has used others meanwhile that may be gone.
	mayBeSuperseded bool
	// returned means that the broker has run without the directory.
	returned bool
}

// isBlank reports whether the directory shows no sign of a broker, like a new disk or a bare mount point.
func (d *dir) isBlank() bool { return d.unusable == nil && d.file == nil && !d.enrolled && !d.hasStore }

// isRestored reports whether a directory that is in use has an older ID file than it had, or none.
func (d *dir) isRestored() bool { return d.file == nil || d.file.Version < d.member.Version }

// survey reads the log directories, and then the directory of the metadata store if that is another.
func (l *Layout) survey() error {
	storeParent := filepath.Dir(l.options.Node.MetadataDir)
	resolved := map[string]*dir{}
	for i, configured := range append(slices.Clone(l.options.Node.LogDirs), storeParent) {
		path, err := filepath.Abs(configured)
		if err != nil {
			return err
		}
		d := &dir{configured: configured, path: path, holdsLogs: i < len(l.options.Node.LogDirs)}
		_, target := vfs.Resolve(l.options.Env.FS, path)
		if same := resolved[target]; same != nil && d.holdsLogs {
			return fmt.Errorf("%s and %s are the same directory; name it only once in log.dirs", same.configured, configured)
		} else if same != nil {
			l.storeDir = same
			break
		}
		if d.unusable = l.read(d); errors.Is(d.unusable, frame.ErrNewer) {
			return d.unusable
		}
		resolved[target], l.dirs, l.storeDir = d, append(l.dirs, d), d
	}
	return l.checkOneOwner()
}

func (l *Layout) read(d *dir) error {
	files, storeName := l.options.Env.FS, filepath.Base(l.options.Node.MetadataDir)
	entries, err := files.List(d.path)
	d.mount = files.MountOf(d.path) // The listing may have made an automounter mount it.
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		if isForgetMark(entry) {
			d.forgetMarks = append(d.forgetMarks, entry.Name)
		}
	}
	if d.hasStore, err = raftfsm.StoreExists(files, filepath.Join(d.path, storeName)); err != nil {
		return err
	}
	properties, err := metaprops.Read(files, []string{d.path})
	if d.enrolled = !errors.Is(err, fs.ErrNotExist); err == nil {
		d.identity = &properties.Identity
	}
	d.file, err = readIDFile(files, d.path)
	if d.hasID.Store(d.file != nil); d.file == nil {
		logs, _ := storage.FindOfflineLogs(files, d.path) // This only serves a message.
		d.hasLogs = len(logs) > 0
	}
	return err
}

// checkOneOwner fails if the directories are those of different brokers, or if one is a copy of another.
func (l *Layout) checkOneOwner() error {
	for i, a := range l.dirs {
		for _, b := range l.dirs[:i] {
			identified := a.file != nil && b.file != nil
			switch {
			case identified && a.file.ID == b.file.ID:
				return fmt.Errorf("%s and %s have the same directory ID, so one is a copy or a second mount of the other; "+
					"leave one of them out of log.dirs", b.configured, a.configured)
			case identified && a.file.Owner != b.file.Owner,
				a.identity != nil && b.identity != nil && (a.identity.Cluster != b.identity.Cluster || a.identity.Broker != b.identity.Broker):
				return fmt.Errorf("%s and %s were written by different brokers, and have been left as they are; "+
					"check which disks are mounted there, or leave the other broker's directory out of log.dirs", b.describe(), a.describe())
			}
		}
	}
	return nil
}

func (d *dir) describe() string {
	if d.identity == nil {
		return d.configured
	}
	return fmt.Sprintf("%s (broker %d of cluster %s)", d.configured, d.identity.Broker, d.identity.Cluster)
}
