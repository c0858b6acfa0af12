package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
)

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
