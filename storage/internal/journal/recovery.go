package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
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
	handles []*filecache.Handle

	mu   sync.Mutex
	logs map[uint64]*recoveredLog
}

// recoveredLog is the entries of one stream, in order.
type recoveredLog struct {
	entries []RecoveredEntry
	// created is the first entry, if that is of the kind Created and has not been cancelled.
	created *RecoveredEntry
	stream  *Stream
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
	r := &Recovery{journal: j, logs: map[uint64]*recoveredLog{}}
	s := scanner{recovery: r}
	for _, listed := range m.Files {
		if err := s.addFile(&file{manifestFile: listed}); err != nil {
			r.Abandon()
			return nil, fmt.Errorf("reading the journal %s: %w", options.Dir, err)
		}
	}
	j.queue.durable = j.queue.last
	if err := s.rewriteUnconfirmed(); err != nil {
		r.Abandon()
		return nil, fmt.Errorf("syncing the journal %s: %w", options.Dir, err)
	}
	return r, nil
}

// scanner reads the journal's files, oldest first.
type scanner struct {
	recovery *Recovery
	buffer   []byte
	// unconfirmed are the last groups that were read, which no later group says were synced.
	unconfirmed struct {
		file     *recoveredFile
		from, to int64
		synced   uint64
	}
}

// addFile puts a file in the ring, and reads its groups.
func (s *scanner) addFile(f *file) error {
	r, j := s.recovery, s.recovery.journal
	size, err := j.options.Files.Size(j.path(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if size < f.Size && f.Generation != 0 {
		r.noteCorruption(f, size)
	}
	if f.Size = min(f.Size, size/vfs.BlockSize*vfs.BlockSize); f.Generation == 0 || size == 0 {
		if f.Generation = 0; f.Size >= int64(j.limits.GroupBytes) {
			j.ring.free = append(j.ring.free, f)
		}
		return nil
	}
	j.ring.sealed = append(j.ring.sealed, f)
	found := &recoveredFile{f, j.options.Files.Handle(j.path(f), vfs.Existing, j.options.Fail)}
	r.handles = append(r.handles, found.handle)
	s.buffer = slices.Grow(s.buffer[:0], int(f.Size))
	data, err := (&RecoveredEntry{Entry{Size: int(f.Size)}, found, 0}).AppendPayload(s.buffer)
	for position := 0; err == nil && position < len(data); {
		h, intact := readGroupHeader(data[position:], j.id, f.Generation)
		if !intact || !s.follows(h, f, position) {
			position += vfs.BlockSize
			continue
		}
		err = s.addGroup(h, found, data, position)
		position += padded(h.size)
	}
	return err
}

// follows reports whether an intact group belongs to the journal. One that shared its sync with a torn
// group does not, since nothing in that sync was acknowledged.
func (s *scanner) follows(h groupHeader, f *file, position int) bool {
	expected := s.recovery.journal.queue.last + 1
	if h.number > expected && h.synced >= expected {
		s.recovery.noteCorruption(f, int64(position))
		return true
	}
	return h.number == expected
}

func (s *scanner) addGroup(h groupHeader, f *recoveredFile, data []byte, position int) error {
	r, end := s.recovery, int64(position+padded(h.size))
	if u := &s.unconfirmed; u.file != f || u.synced != h.synced {
		u.file, u.from, u.synced = f, int64(position), h.synced
	}
	s.unconfirmed.to = end
	f.weight += end - f.used
	r.journal.queue.last, f.lastGroup, f.used = h.number, h.number, end
	for at := position + groupHeaderSize; at < position+h.size; {
		e, _ := readEntry(data[at : position+h.size]) // The group's checksum has shown that it is whole.
		if e.Kind < Created || e.Kind > deleted {
			return fmt.Errorf("%s has an entry of %w", f.name(), frame.ErrNewer)
		}
		r.addEntry(RecoveredEntry{e, f, int64(at + entryHeaderSize)})
		at += entryHeaderSize + e.Size
	}
	return nil
}

// rewriteUnconfirmed makes the last groups durable, before anything relies on them. It writes them again,
// because after a failed sync they may be in the page cache only, and count as written there.
func (s *scanner) rewriteUnconfirmed() error {
	u := &s.unconfirmed
	if u.file == nil {
		return nil
	}
	data, err := (&RecoveredEntry{Entry{Size: int(u.to - u.from)}, u.file, u.from}).AppendPayload(s.buffer[:0])
	if err != nil {
		return err
	}
	return u.file.handle.Use(func(f vfs.File) error { return writeAndSync(f, data, u.from) })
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
	if l.entries = append(l.entries, e); e.Kind == Created {
		l.created = new(e)
	}
}

// ID is that of the journal.
func (r *Recovery) ID() uint64 { return r.journal.id }

// Corrupt reports whether entries are missing that had been synced. Any log may have lost some.
func (r *Recovery) Corrupt() bool { return r.corrupt }

// Dropped reports whether an earlier start dropped entries of a stream, because its log was not there.
func (r *Recovery) Dropped(key uint64) bool {
	return slices.Contains(r.journal.ring.manifest.Unclaimed, key)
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
	if l == nil || len(l.entries) == 0 {
		return s, nil, true
	}
	if l.stream != nil {
		return nil, nil, false
	}
	l.stream, s.unsaved, s.checkpointed = s, l.created != nil, 0
	s.latest.Sequence = max(after, l.entries[len(l.entries)-1].Sequence)
	first, _ := slices.BinarySearchFunc(l.entries, after+1, func(e RecoveredEntry, sequence uint64) int {
		return int(int64(e.Sequence - sequence))
	})
	entries = l.entries[first:]
	for i, e := range entries {
		if e.Sequence != after+1+uint64(i) {
			return s, entries[:i], false
		}
	}
	return s, entries, true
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
	return l.stream == nil && slices.ContainsFunc(l.entries, func(e RecoveredEntry) bool { return e.Flushed })
}

// Finish returns the journal, once every log has been loaded.
func (r *Recovery) Finish() *Journal {
	r.Abandon()
	j := r.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(r.logs)) {
		l := r.logs[key]
		if l.stream != nil {
			for _, e := range l.entries {
				e.file.addPin(l.stream, e.Sequence)
			}
		} else if l.isUnclaimed() && !r.Dropped(key) {
			j.ring.manifest.Unclaimed = append(j.ring.manifest.Unclaimed, key)
		}
	}
	j.usable = true
	j.startWriter()
	return j
}

// Abandon closes the journal's files, and leaves them as they are.
func (r *Recovery) Abandon() {
	for _, h := range r.handles {
		h.Retire()
	}
}
