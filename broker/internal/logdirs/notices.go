package logdirs

import (
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/vfs"
)

// Warnings says what a start on these directories would give up or run without. Unlike Notices it names a
// directory that is no longer configured, because only the start learns whether that has replicas.
func (l *Layout) Warnings() []string {
	warnings := l.Notices()
	for _, m := range l.absent() {
		if l.dirOf(m) == nil {
			warnings = append(warnings, fmt.Sprintf("the broker would run without its directory %s, and any replicas in it would be offline: %s",
				m.Path, l.whyAbsent(m)))
		}
	}
	return warnings
}

func (l *Layout) notef(format string, args ...any) {
	l.notices = append(l.notices, fmt.Sprintf(format, args...))
}

// Notices says what has been concluded that the operator should know. It leaves out a directory that is no
// longer configured, which may have been emptied on purpose.
func (l *Layout) Notices() []string {
	notices := slices.Clone(l.notices)
	for _, m := range l.absent() {
		if l.dirOf(m) != nil {
			notices = append(notices, fmt.Sprintf("the log directory %s is left offline: %s", m.Path, l.whyAbsent(m)))
		}
	}
	return notices
}

// whyAbsent says, in an operator's words, why a member is not in use.
func (l *Layout) whyAbsent(m *member) string {
	switch d := l.dirOf(m); {
	case d == nil && l.firstDir(func(d *dir) bool { return d.path == m.Path }) != nil:
		return "another of the broker's directories is in its place"
	case d == nil && !m.HoldsLogs:
		return "metadata.log.dir no longer names it"
	case d == nil:
		return "log.dirs no longer names it"
	case d.unusable != nil:
		return d.unusable.Error()
	case m.MountPoint != "" && d.mount.Point != m.MountPoint && vfs.IsWithin(d.mount.Point, m.MountPoint):
		return "a file system has been mounted over it at " + d.mount.Point
	case m.MountPoint != "" && !m.isMountedAs(d.mount):
		return "its file system is not mounted at " + m.MountPoint
	case d.hasLogs:
		return "it has logs, but has lost the files that say whose they are"
	}
	return "it is empty or gone, so its disk may not be mounted"
}
