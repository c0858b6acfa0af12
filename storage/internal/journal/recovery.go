package journal

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
)

// Recovery is what Open found in a journal. Each log claims its entries from it, and then Finish makes the
// journal usable. Its methods are safe for concurrent use.
//
// Recovery takes no checkpoint. The old files stay in the ring, and are freed in the usual way, so the
// time that it takes does not depend on the number of logs.
type Recovery struct {
	journal *Journal
	corrupt bool
	// dropped is manifest.Unclaimed as Open found it.
	dropped []uint64
	handles []*filecache.Handle

	mu   sync.Mutex
	logs map[uint64]*recoveredLog
	// held has the held files by key, and holding means that Hold has been called.
	held    map[uint64]*recoveredFile
	holding bool
}

// recoveredLog is the entries of one stream, in order.
type recoveredLog struct {
	entries []RecoveredEntry
	// created is the first entry, if that is of the kind Created and has not been cancelled.
	created *RecoveredEntry
	stream  *Stream
	// lost means that the stream's held file is corrupt, and afterCorruption that the journal was when that
	// was written.
	lost, afterCorruption bool
}

// add skips an entry of the ring that a held file has given already.
func (l *recoveredLog) add(e RecoveredEntry) {
	if n := len(l.entries); n > 0 && l.entries[0].file.isHeld() && e.Sequence <= l.entries[n-1].Sequence {
		return
	}
	if l.entries = append(l.entries, e); e.Kind == Created {
		l.created = new(e)
	}
}

// RecoveredEntry is an entry, and the place of its payload.
type RecoveredEntry struct {
	Entry
	file     *recoveredFile
	position int64
}

type recoveredFile struct {
	*file
	handle *filecache.Handle
}

// isHeld is false for a file of the ring, which has a generation.
func (f *recoveredFile) isHeld() bool { return f.Generation == 0 }

// AppendPayload reads the entry's payload, and appends it to b.
func (e *RecoveredEntry) AppendPayload(b []byte) ([]byte, error) {
	start := len(b)
	b = slices.Grow(b, e.Size)[:start+e.Size]
	return b, e.file.handle.Use(func(f vfs.File) error {
		_, err := f.ReadAt(b[start:], e.position)
		return err
	})
}

// Open reads the journal in a directory. It returns nil if there is none.
func Open(options Options) (*Recovery, error) {
	j := newJournal(options)
	m, err := j.store.read()
	if m == nil {
		return nil, err
	}
	j.id, j.ring.manifest, j.ring.unlisted = m.ID, *m, true
	j.queue.last, j.queue.confirmed = m.RetiredGroups, true
	r := &Recovery{journal: j, dropped: slices.Clone(m.Unclaimed), logs: map[uint64]*recoveredLog{}, held: map[uint64]*recoveredFile{}}
	if err := r.readFiles(m.Files); err != nil {
		r.Abandon()
		return nil, err
	}
	return r, nil
}

// readFiles reads the held files and the ring, and makes the ring's last groups durable.
func (r *Recovery) readFiles(ring []manifestFile) error {
	j, s := r.journal, scanner{recovery: r}
	err := r.readHeldFiles()
	for i := 0; i < len(ring) && err == nil; i++ {
		err = s.addFile(&file{manifestFile: ring[i]})
	}
	if err != nil {
		return fmt.Errorf("reading the journal %s: %w", j.options.Dir, err)
	}
	j.queue.durable = j.queue.last
	if err := s.rewriteUnconfirmed(); err != nil {
		return fmt.Errorf("syncing the journal %s: %w", j.options.Dir, err)
	}
	return nil
}

func (r *Recovery) noteCorruption(f *file, position int64) {
	r.corrupt = true
	r.journal.options.Logger.Error("the journal has lost entries, so no log of this directory is trusted to have all that it acknowledged",
		zap.String("file", r.journal.path(f)), zap.Int64("position", position))
}

func (r *Recovery) addEntry(e RecoveredEntry) {
	if e.Kind == deleted {
		delete(r.logs, e.key)
		return
	}
	l := r.logs[e.key]
	if l == nil {
		l = &recoveredLog{}
		r.logs[e.key] = l
	}
	if e.Kind == checkpointed {
		l.created = nil
		return
	}
	l.add(e)
}

// ID is that of the journal.
func (r *Recovery) ID() uint64 { return r.journal.id }

// Corrupt reports whether entries are missing that had been synced, and that may be those of a stream.
func (r *Recovery) Corrupt(key uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.corrupt || r.logs[key] != nil && r.logs[key].afterCorruption
}

// Dropped reports whether an earlier start dropped entries of a stream, because its log was not there.
func (r *Recovery) Dropped(key uint64) bool { return slices.Contains(r.dropped, key) }

// HasFlushedAfter reports whether a stream has entries after a sequence that its log may have acknowledged.
func (r *Recovery) HasFlushedAfter(key, after uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.logs[key]
	return l != nil && (l.lost || slices.ContainsFunc(l.entries, func(e RecoveredEntry) bool { return e.Flushed && e.Sequence > after }))
}

// Creations calls visit, oldest first, for the Created entries of the logs that may not have a checkpoint.
// It comes before any Claim.
func (r *Recovery) Creations(visit func(key uint64, payload []byte) error) error {
	var created []*RecoveredEntry
	for _, l := range r.logs {
		if l.created != nil {
			created = append(created, l.created)
		}
	}
	slices.SortFunc(created, func(a, b *RecoveredEntry) int {
		return slices.Compare([]int64{int64(a.file.Generation), a.position}, []int64{int64(b.file.Generation), b.position})
	})
	for _, e := range created {
		payload, err := e.AppendPayload(nil)
		if err == nil {
			err = visit(e.key, payload)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Claim resumes the stream of a log whose checkpoint includes the entries up to after, and returns the
// entries that follow. complete is false if some of those are missing, and only the ones before are
// returned. The stream is nil if it has been claimed already.
//
// A killed process may not have synced that checkpoint, so all the stream's entries stay in the journal
// until the log takes another.
// A log that then cannot be loaded calls Unclaim.
func (r *Recovery) Claim(key, after uint64, log Log) (s *Stream, entries []RecoveredEntry, complete bool) {
	s = &Stream{journal: r.journal, log: log, key: key, checkpointed: after, latest: Mark{Sequence: after}}
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.logs[key]
	switch {
	case l == nil:
		return s, nil, true
	case l.stream != nil:
		return nil, nil, false
	case len(l.entries) == 0:
		return s, nil, !l.lost
	}
	l.stream, s.unsaved, s.checkpointed = s, l.created != nil, 0
	s.latest.Sequence = max(after, l.entries[len(l.entries)-1].Sequence)
	first, _ := slices.BinarySearchFunc(l.entries, after+1, func(e RecoveredEntry, sequence uint64) int {
		return int(int64(e.Sequence - sequence))
	})
	entries = l.entries[first:]
	for i, e := range entries {
		if e.firstCovered() > after+1 || e.Sequence <= after || !e.fitsSegment() {
			return s, entries[:i], false
		}
		after = e.Sequence
	}
	return s, entries, !l.lost
}

// Unclaim gives back the stream of a log that could not be loaded.
func (r *Recovery) Unclaim(s *Stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.logs[s.key]; l != nil {
		l.stream = nil
	}
}

// HasUnclaimed reports whether Finish would drop entries that some log may have acknowledged.
func (r *Recovery) HasUnclaimed() bool {
	for _, l := range r.logs {
		if l.isUnclaimed() {
			return true
		}
	}
	return false
}

func (l *recoveredLog) isUnclaimed() bool {
	return l.stream == nil && (l.lost || slices.ContainsFunc(l.entries, func(e RecoveredEntry) bool { return e.Flushed }))
}

// Finish returns the journal, once every log has been loaded. After Hold, Abandon must still follow.
func (r *Recovery) Finish() *Journal {
	for _, h := range r.handles {
		h.Retire()
	}
	for _, key := range slices.Sorted(maps.Keys(r.held)) {
		// A file whose entries are dropped stays until the manifest on the disk says so.
		if l := r.logs[key]; l == nil || !r.holding && l.stream == nil && (r.Dropped(key) || !l.isUnclaimed()) {
			_ = r.RemoveHeld(key) // The next start tries again.
		}
	}
	if !r.holding {
		r.Abandon()
	}
	j := r.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(r.logs)) {
		l := r.logs[key]
		if l.stream != nil {
			for _, e := range l.entries {
				if !e.file.isHeld() {
					e.file.addPin(l.stream, e.Sequence)
				}
			}
			l.entries = nil
		} else if !r.holding && l.isUnclaimed() && !r.Dropped(key) {
			j.ring.manifest.Unclaimed = append(j.ring.manifest.Unclaimed, key)
			j.ring.unsaved = true
		}
	}
	j.usable = true
	j.startWriter()
	return j
}

// Abandon closes the journal's files, and leaves them as they are.
func (r *Recovery) Abandon() {
	r.mu.Lock()
	handles := slices.Clone(r.handles)
	for _, held := range r.held {
		handles = append(handles, held.handle)
	}
	r.mu.Unlock()
	for _, h := range handles {
		h.Retire()
	}
}
