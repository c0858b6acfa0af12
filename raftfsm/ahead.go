package raftfsm

import (
	"bytes"
	"context"
	"errors"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// Raft applies an entry on a node only after that node has stored it, so a node whose disk hangs would be
// left with an ever older Image. Such a node asks another for the entries that are committed, and applies
// them in memory, ahead of its own log. That is safe because a committed entry never changes. Whatever
// describes the node's disk, such as its snapshots and its Progress, still goes by the stored log.

// maxUpdateBytes is the size at which an Update takes no further entry.
const maxUpdateBytes = 16 << 20

// Update is committed metadata that a node lacks: the next entries, or a snapshot if those are gone.
type Update struct {
	Entries  []committedEntry `cbor:"1,keyasint,omitempty"`
	Snapshot []byte           `cbor:"2,keyasint,omitempty"`
}

type committedEntry struct {
	Index uint64 `cbor:"1,keyasint"`
	Term  uint64 `cbor:"2,keyasint"`
	Data  []byte `cbor:"3,keyasint"`
}

// UpdateAfter waits until this node has applied metadata beyond the given version from its own log, and
// returns that. The Update is empty if ctx ends first.
func (l *Log) UpdateAfter(ctx context.Context, version uint64) (update Update) {
	if notify.Until(ctx, l.Changed, func() bool { return l.storedImage().Version() > version }) != nil {
		return Update{}
	}
	stored, size := l.fsm.state.Load(), 0
	for index := version + 1; index <= stored.image.Version() && size < maxUpdateBytes; index++ {
		var log raft.Log
		if l.store.db.GetLog(index, &log) != nil {
			var snapshot bytes.Buffer
			_ = stored.write(&snapshot) // The receiver would notice one that is cut short.
			return Update{Snapshot: snapshot.Bytes()}
		}
		if log.Type == raft.LogCommand {
			update.Entries, size = append(update.Entries, committedEntry{index, log.Term, log.Data}), size+len(log.Data)
		}
	}
	return update
}

// ApplyAhead brings the Image up to date with another node's Update, without touching the disk.
func (l *Log) ApplyAhead(update Update) error {
	defer l.changed.Raise()
	if update.Snapshot != nil {
		restored, err := readState(bytes.NewReader(update.Snapshot))
		if err != nil {
			return err
		}
		l.fsm.mu.Lock()
		defer l.fsm.mu.Unlock()
		l.fsm.publishAhead(restored.image, metadata.Delta{All: true})
		return nil
	}
	for _, committed := range update.Entries {
		if err := l.fsm.applyAhead(committed); err != nil && !errors.Is(err, ErrStale) {
			return err
		}
	}
	return nil
}

// applyAhead fails with ErrStale for an entry that takes no effect, and for one that the Image already has.
func (f *fsm) applyAhead(committed committedEntry) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	image := f.image()
	records, err := readEntry(&raft.Log{Term: committed.Term, Data: committed.Data}, image.Version())
	if err == nil {
		f.publishAhead(image.Apply(committed.Index, records))
	}
	return err
}

// publishAhead makes image the Image, if it is newer. The caller holds f.mu.
func (f *fsm) publishAhead(image *metadata.Image, delta metadata.Delta) {
	if image.Version() > f.image().Version() {
		f.ahead.Store(image)
		f.notifySubscriptions(delta)
	}
}

// image returns the newest Image, which may be ahead of the stored log.
func (f *fsm) image() *metadata.Image {
	if ahead := f.ahead.Load(); ahead != nil {
		return ahead
	}
	return f.state.Load().image
}

// storedImage returns the Image as far as it was applied from this node's own log.
func (l *Log) storedImage() *metadata.Image { return l.fsm.state.Load().image }
