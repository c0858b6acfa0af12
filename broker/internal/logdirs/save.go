package logdirs

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage"
)

// Save writes the list to the directories that are in use. It must come before any log is created or
// written. An error is a *storage.DirError.
//
// It writes twice. The first round gives each directory its ID and a new version, and only the second
// lists them, so that no crash makes a directory look missing or like an older copy. A directory that is
// too full for the file keeps the one that it has.
func (l *Layout) Save() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	for _, d := range l.dirs {
		m := d.member
		if m.Offline, m.Failed = !d.inUse, !d.inUse && (m.Failed || d.unusable != nil); d.inUse {
			m.Path, m.HoldsLogs, m.HoldsMetadata, m.OlderCopy = d.path, d.holdsLogs, d == l.storeDir, d.olderCopy
			m.MayBeSuperseded = d.mayBeSuperseded
			m.setMount(d.mount)
		}
	}
	for _, m := range l.absent() {
		m.Offline, m.HoldsMetadata = true, false
	}
	// A broker with a single directory has no other that could show it to be an older copy.
	if len(l.members) != 1 || l.dirs[0].file == nil || !slices.Equal(l.dirs[0].file.Members, []member{*l.members[0]}) {
		if err := l.write(l.savedWithOlderCopies(), func(d *dir) { d.member.Version = l.version }); err != nil {
			return err
		}
		if err := l.saveMembers(); err != nil {
			return err
		}
	}
	for _, d := range l.dirsInUse() {
		for _, name := range d.forgetMarks {
			if err := errors.Join(l.options.Env.FS.Remove(filepath.Join(d.path, name)), l.options.Env.FS.SyncDir(d.path)); err != nil {
				return &storage.DirError{Path: d.path, Err: err}
			}
		}
	}
	return nil
}

// savedWithOlderCopies is the list for the first round. That round raises the version by which an older
// copy is known, so the list must already say which directories are such.
func (l *Layout) savedWithOlderCopies() []member {
	members := slices.Clone(l.saved)
	for _, m := range l.members {
		if i := slices.IndexFunc(members, func(saved member) bool { return saved.ID == m.ID }); i >= 0 {
			members[i].OlderCopy, members[i].MayBeSuperseded = m.OlderCopy, m.MayBeSuperseded
		} else if m.OlderCopy { // It had been given up, and is known only by its own list, which this one replaces.
			members = append(members, *m)
			members[len(members)-1].Offline = true
		}
	}
	return members
}

// OnRegistered follows the broker's registration. It saves the list of a new broker, and otherwise notes
// that the controller knows of the older copies. Those at the undecided paths may have logs that the
// registration could not name, and remain older copies at the next start. An error is a *storage.DirError.
func (l *Layout) OnRegistered(undecided ...string) error {
	if !l.IsEnrolled() {
		return l.Save()
	}
	l.saving.Lock()
	defer l.saving.Unlock()
	if len(l.OlderCopies()) == 0 {
		return nil
	}
	for _, d := range l.dirsInUse() {
		if !slices.Contains(undecided, d.path) {
			d.member.OlderCopy, d.member.MayBeSuperseded = false, false
		}
	}
	return l.saveMembers()
}

// saveMembers writes the present list. It leaves out a directory that has not been given its ID.
func (l *Layout) saveMembers() error {
	var members []member
	for _, m := range l.members {
		if m.Version > 0 {
			members = append(members, *m)
		}
	}
	return l.write(members, func(*dir) { l.saved = members })
}

// write writes a new version of the file to each directory that is online, and calls written for those that
// have taken it. It returns the first failure.
func (l *Layout) write(members []member, written func(*dir)) (failure error) {
	l.version++
	for _, d := range l.dirsInUse() {
		if d.member.Offline {
			continue
		}
		err := l.CheckPresent(d.path)
		if err == nil && !d.hasID.Load() {
			err = vfs.EnsureDir(l.options.Env.FS, d.path)
		}
		if err == nil {
			err = idFile{d.member.ID, l.owner, l.version, members}.write(l.options.Env.FS, d.path)
		}
		if err == nil {
			d.hasID.Store(true)
			written(d)
		} else if !vfs.IsOutOfSpace(err) && failure == nil {
			failure = &storage.DirError{Path: d.path, Err: fmt.Errorf("writing to the data directory %s: %w", d.path, err)}
		}
	}
	return failure
}

// RecordFailure tells the other directories that the one at an absolute path has failed, so that a later
// start takes an empty directory there for its replacement. An error is a *storage.DirError.
func (l *Layout) RecordFailure(path string) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	d := l.firstDir(func(d *dir) bool { return d.inUse && d.path == path })
	d.member.Offline, d.member.Failed = true, true
	return l.saveMembers()
}

// ForgetUnlisted gives up the directories that are no longer configured, and returns their IDs. The caller
// knows that they hold none of the broker's replicas. An error is a *storage.DirError.
func (l *Layout) ForgetUnlisted() (ids []string, err error) {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.members = slices.DeleteFunc(l.members, func(m *member) bool {
		unlisted := l.dirOf(m) == nil
		if unlisted {
			ids = append(ids, m.ID)
		}
		return unlisted
	})
	if len(ids) == 0 {
		return nil, nil
	}
	return ids, l.saveMembers()
}

// CheckPresent fails if the directory at an absolute path can no longer show its ID, as when its disk has
// died or has been unmounted. Whatever makes a directory look like the broker's must not be written then.
// It takes no lock.
func (l *Layout) CheckPresent(path string) (err error) {
	if l.firstDir(func(d *dir) bool { return d.path == path && d.hasID.Load() }) != nil {
		_, err = l.options.Env.FS.ReadAll(filepath.Join(path, idFileName))
	}
	return err
}

// CheckStorePresent is CheckPresent for the directory of the metadata store.
func (l *Layout) CheckStorePresent() error {
	if err := l.CheckPresent(l.storeDir.path); err != nil {
		return fmt.Errorf("the directory %s can no longer show its ID, so its disk may have been unmounted: %w", l.storeDir.configured, err)
	}
	return nil
}

// Paths returns the path of the ID file in each of the directories.
func Paths(dirs []string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(dir, idFileName))
	}
	return paths
}
