package logdirs

import (
	"fmt"
	"slices"
)

// match finds each member of the list among the configured directories, and decides which of the other
// directories become members.
func (l *Layout) match() error {
	var newest idFile
	for _, d := range l.dirs {
		if d.file != nil && d.file.Version > newest.Version {
			newest = *d.file
		}
	}
	l.owner, l.version, l.saved, l.hadList = newest.Owner, newest.Version, newest.Members, len(newest.Members) > 0
	for _, m := range newest.Members {
		l.members = append(l.members, &m)
	}
	l.matchByID()
	l.matchByPath()
	for _, d := range slices.DeleteFunc(l.dirsInUse(), func(d *dir) bool { return !d.isRestored() }) {
		l.distrustReturnedDirs(d.member)
		l.distrustAbsentMembers(d.member)
	}
	for _, m := range l.absent() {
		l.distrustReturnedDirs(m)
		l.giveUpIfGone(m)
	}
	for _, d := range l.dirs {
		if d.member == nil {
			if err := l.admit(d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Layout) matchByID() {
	for _, m := range l.members {
		if d := l.firstDir(func(d *dir) bool { return d.file != nil && d.file.ID == m.ID }); d != nil {
			d.member, d.inUse, d.olderCopy, d.returned = m, true, d.file.Version < m.Version || m.OlderCopy, m.Offline
			d.mayBeSuperseded = m.MayBeSuperseded
		}
	}
}

// matchByPath pairs the members that were not found with the directories that have no ID. One that is blank
// or unusable, or is not mounted as the member was, only stands in the member's place. Any other is the
// member, and has lost its file.
func (l *Layout) matchByPath() {
	for _, m := range l.absent() {
		if d := l.firstDir(func(d *dir) bool { return d.file == nil && d.member == nil && d.path == m.Path }); d != nil {
			d.member = m
			if d.inUse = !d.isBlank() && d.unusable == nil && (m.MountPoint == "" || m.isMountedAs(d.mount)); d.inUse {
				d.olderCopy, d.returned, d.mayBeSuperseded = true, m.Offline, m.MayBeSuperseded
			}
		}
	}
	// If a disk is now mounted where an absent one was, the absent one belongs at the path that it has left.
	for _, m := range l.absent() {
		other := l.firstDir(func(d *dir) bool { return d.inUse && d.path == m.Path })
		if other == nil || l.dirOf(m) != nil {
			continue
		}
		if d := l.firstDir(func(d *dir) bool {
			return d.member == nil && d.path == other.member.Path && (d.isBlank() || d.unusable != nil)
		}); d != nil {
			d.member, m.Path = m, d.path
			m.MountPoint, m.MountRoot, m.FileSystem = other.member.MountPoint, other.member.MountRoot, other.member.FileSystem
		}
	}
}

// mayHaveStoodInFor reports whether m was in use while the other was away. The broker may then have made
// newer logs of the other's partitions in m. A member's Version is that of the last start that used it.
func (m *member) mayHaveStoodInFor(other *member) bool {
	return m != other && m.HoldsLogs && other.Offline && (m.Version > other.Version || m.Version == other.Version && other.Failed)
}

// distrustReturnedDirs counts a directory that has returned as an older copy if a member may have stood in
// for it whose logs are not all there now.
func (l *Layout) distrustReturnedDirs(standIn *member) {
	for _, d := range l.dirsInUse() {
		if standIn.mayHaveStoodInFor(d.member) {
			d.olderCopy, d.mayBeSuperseded = true, true
		}
	}
}

// distrustAbsentMembers does the same for the directories that may return later, when nothing else shows
// that the member has lost logs.
func (l *Layout) distrustAbsentMembers(standIn *member) {
	for _, m := range l.absent() {
		if standIn.mayHaveStoodInFor(m) {
			m.OlderCopy, m.MayBeSuperseded = true, true
		}
	}
}

// giveUpIfGone takes an absent member off the list if its data is known to be gone for good.
//
// A blank directory in its place is a replacement if a file system is mounted there as before, and either
// that is another file system or the directory had failed. A bare mount point lies on its parent's mount
// instead. A directory that has merely been emptied or moved away proves nothing.
func (l *Layout) giveUpIfGone(m *member) {
	d := l.dirOf(m)
	mountedBlank := d != nil && d.isBlank() && m.isMountedAs(d.mount)
	switch {
	case d != nil && d.unusable != nil:
		return
	case l.isForgotten(m.Path):
		l.notef("the directory %s has been given up, as 'ikada log forget-dir' asked; its replicas are copied from other brokers", m.Path)
	case mountedBlank && d.mount.FileSystem != m.FileSystem:
		l.notef("the directory %s is on a new file system, so its disk has been replaced; its replicas are copied from other brokers", m.Path)
	case mountedBlank && m.Failed:
		l.notef("the directory %s had failed and is now empty, so it has been replaced; its replicas are copied from other brokers", m.Path)
	case !m.HoldsLogs && l.firstDir(func(other *dir) bool { return other != d && other.hasStore }) != nil:
		// The store has been moved out of a directory that held nothing else.
	default:
		return
	}
	l.members = slices.DeleteFunc(l.members, func(other *member) bool { return other == m })
	l.saved = slices.DeleteFunc(slices.Clone(l.saved), func(other member) bool { return other.ID == m.ID })
	if d != nil {
		d.member = nil
	}
}

// admit makes a directory a member. It is new, or was made by a binary that wrote no IDs, or has come back
// after it was given up.
func (l *Layout) admit(d *dir) error {
	if d.unusable != nil {
		return fmt.Errorf("cannot use the data directory %s: %w", d.configured, d.unusable)
	}
	if d.isBlank() {
		if err := l.checkIsMounted(d); err != nil {
			return err
		}
	}
	m := &member{Path: d.path}
	if d.file != nil {
		m.ID = d.file.ID
		d.returned = slices.ContainsFunc(d.file.Members, func(listed member) bool { return listed.ID == m.ID })
		d.olderCopy, d.mayBeSuperseded = d.returned, d.returned
	}
	// The logs that took over from those of a directory that was given up may be in the absent one.
	if absent := l.absent(); d.returned && len(absent) > 0 {
		return fmt.Errorf("%s holds a directory that this broker has given up, while the one that it had at %s is missing; "+
			"bring the missing one back, or go on with the old data after %s", d.configured, absent[0].Path, l.forgetCommand(absent[0].Path))
	}
	d.member, d.inUse, d.isNew = m, true, true
	l.members = append(l.members, m)
	return nil
}

// absent lists the members that are not in use.
func (l *Layout) absent() []*member {
	return slices.DeleteFunc(slices.Clone(l.members), func(m *member) bool {
		d := l.dirOf(m)
		return d != nil && d.inUse
	})
}

// dirOf returns the configured directory at which a member is or should be, or nil.
func (l *Layout) dirOf(m *member) *dir {
	return l.firstDir(func(d *dir) bool { return d.member == m })
}

func (l *Layout) firstDir(wanted func(*dir) bool) *dir {
	if i := slices.IndexFunc(l.dirs, wanted); i >= 0 {
		return l.dirs[i]
	}
	return nil
}
