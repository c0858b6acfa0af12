package remote

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// lag follows how old the oldest record is that a restore would not bring back.
type lag struct {
	// completeAt is when the store last had all that was committed, and behind means that it has not since.
	completeAt time.Time
	behind     bool
	// inherited means that the partition was behind when its leader first looked, for a time that nobody knows.
	inherited bool
	// recordedAt is the CompleteAt of the partition's record.
	recordedAt int64
	// unsaved lists the uploads that no snapshot of the metadata has yet, oldest first.
	unsaved []unsavedUpload
}

type unsavedUpload struct {
	since   time.Time
	version uint64
}

// maxUnsaved bounds lag.unsaved while no snapshot is taken. The last entry then stands for the later ones too.
const maxUnsaved = 4

func (l *lag) observe(behind bool, c *situation) {
	if c.now.Before(l.completeAt) { // A round has ended since the situation was taken.
		return
	}
	if l.behind = behind; !behind || l.completeAt.IsZero() {
		l.completeAt, l.inherited, l.recordedAt = c.now, behind, c.log.CompleteAt
	}
	l.unsaved = slices.DeleteFunc(l.unsaved, func(u unsavedUpload) bool { return c.store == nil || u.version <= c.store.SnapshotVersion })
}

func (l *lag) isDue(now time.Time, after time.Duration) bool {
	return l.inherited || now.Sub(l.completeAt) >= after
}

// committed follows a round that has uploaded all that was committed at the time of its situation.
func (l *lag) committed(c *situation) {
	if l.behind && len(l.unsaved) == maxUnsaved {
		l.unsaved[maxUnsaved-1].version = c.log.ChangedIn
	} else if l.behind {
		l.unsaved = append(l.unsaved, unsavedUpload{l.completeAt, c.log.ChangedIn})
	}
	l.completeAt, l.behind, l.inherited = c.now, false, false
}

// age goes back to the last complete upload if an inherited lag cannot be made up. That is an upper bound, which for a
// partition that was idle until now is far too high to raise an alarm while uploads work.
func (l *lag) age(store *metadata.RemoteStore, failing bool) time.Duration {
	if !store.Writable() {
		return 0
	}
	for _, u := range l.unsaved {
		if u.version > store.SnapshotVersion {
			return time.Since(u.since)
		}
	}
	if l.inherited && failing && l.recordedAt > 0 {
		return time.Since(time.UnixMilli(l.recordedAt))
	}
	if l.behind {
		return time.Since(l.completeAt)
	}
	return 0
}
