package logdirs

import "fmt"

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
