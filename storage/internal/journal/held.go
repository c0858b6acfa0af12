package journal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
)

// A log that cannot be loaded cannot take a checkpoint, so its entries would keep the ring from turning.
// They are copied to a held file instead, from which the log claims them later, in this run or another.
//
//	held file  journal ID, 8 | journal was corrupt, 1 | entries, as in a group | CRC-32C of all that, 4

const (
	heldSuffix     = ".held"
	heldHeaderSize = 9
	heldBufferSize = 1 << 20
)

func (j *Journal) heldPath(key uint64) string {
	return filepath.Join(j.options.Dir, fmt.Sprintf("%016x%s", key, heldSuffix))
}

// readHeldFiles comes before the ring is read, which may repeat or continue their entries.
func (r *Recovery) readHeldFiles() error {
	j := r.journal
	entries, err := j.options.Files.List(j.options.Dir)
	for _, entry := range entries {
		name, isHeld := strings.CutSuffix(entry.Name, heldSuffix)
		key, parseErr := strconv.ParseUint(name, 16, 64)
		if isHeld && parseErr == nil {
			err = errors.Join(err, r.readHeld(key))
		} else if strings.HasSuffix(entry.Name, heldSuffix+vfs.TemporarySuffix) {
			err = errors.Join(err, j.options.Files.Remove(filepath.Join(j.options.Dir, entry.Name)))
		}
	}
	return err
}

// readHeld makes a held file's entries those of its stream. A corrupt file counts as dropped entries.
func (r *Recovery) readHeld(key uint64) error {
	j, path := r.journal, r.journal.heldPath(key)
	held := &recoveredFile{&file{}, j.options.Files.Handle(path, vfs.ReadOnly, nil)}
	l := &recoveredLog{}
	r.logs[key], r.held[key] = l, held
	size, err := j.options.Files.Size(path)
	if err == nil {
		err = held.handle.Use(func(f vfs.File) error { return l.readEntries(held, io.NewSectionReader(f, 0, size), j.id) })
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, frame.ErrCorrupt) {
		j.options.Logger.Error("the journal entries that were kept for a log are corrupt", zap.String("file", path))
		r.logs[key] = &recoveredLog{lost: true}
		return nil
	}
	return err
}

func (l *recoveredLog) readEntries(held *recoveredFile, source *io.SectionReader, journalID uint64) error {
	end, checksum := source.Size()-crc32.Size, crc32.New(frame.Castagnoli)
	buffered := bufio.NewReaderSize(source, int(min(source.Size(), heldBufferSize)))
	var data bytes.Buffer
	read := func(size int) error {
		_, err := io.CopyN(&data, io.TeeReader(buffered, checksum), int64(size))
		return err
	}
	if err := read(heldHeaderSize); err != nil {
		return err
	}
	header := kbin.Reader{Src: data.Bytes()}
	id := uint64(header.Int64())
	l.afterCorruption = header.Bool()
	for position := int64(heldHeaderSize); position < end; position += int64(data.Len()) {
		data.Reset()
		if err := read(entryHeaderSize); err != nil {
			return err
		}
		e, _ := readEntry(data.Bytes()) // The payload follows.
		if err := read(max(e.Size, 0)); err != nil {
			return err
		}
		l.add(RecoveredEntry{e, held, position + entryHeaderSize})
	}
	var stored uint32
	if err := binary.Read(buffered, binary.BigEndian, &stored); err != nil {
		return err
	}
	if stored != checksum.Sum32() || id != journalID {
		return frame.ErrCorrupt
	}
	return nil
}

// Hold keeps the entries that no log has claimed, which Finish would otherwise drop. Claim can then still
// be called after Finish.
func (r *Recovery) Hold() error {
	for _, key := range slices.Sorted(maps.Keys(r.logs)) {
		l := r.logs[key]
		if l.stream != nil || l.lost || len(l.entries) == 0 || l.entries[len(l.entries)-1].file == r.held[key] {
			continue
		}
		if err := r.writeHeld(key, l); err != nil {
			return err
		}
		if err := r.readHeld(key); err != nil {
			return err
		}

	}
	r.holding = true
	// A killed process may have left a held file whose name is not durable.
	return r.journal.options.Files.SyncDir(r.journal.options.Dir)
}

func (r *Recovery) writeHeld(key uint64, l *recoveredLog) error {
	files, path := r.journal.options.Files, r.journal.heldPath(key)
	err := vfs.With(files, path+vfs.TemporarySuffix, vfs.Empty, func(f vfs.File) (err error) {
		buffered, checksum := bufio.NewWriter(io.NewOffsetWriter(f, 0)), crc32.New(frame.Castagnoli)
		out := io.MultiWriter(buffered, checksum)
		data := kbin.AppendBool(binary.BigEndian.AppendUint64(nil, r.journal.id), r.corrupt || l.afterCorruption)
		for i := 0; i < len(l.entries) && err == nil; i++ {
			e := l.entries[i]
			if e.Kind == Created && l.created == nil {
				e.Kind, e.Size = Synced, 0 // It has been cancelled, and only its sequence still counts.
			}
			if data, err = e.AppendPayload(e.appendTo(data)); err == nil {
				_, err = out.Write(data)
			}
			data = data[:0]
		}
		if err != nil {
			return err
		}
		return errors.Join(binary.Write(buffered, binary.BigEndian, checksum.Sum32()), buffered.Flush(), f.Sync())
	})
	if err != nil {
		return errors.Join(err, files.Remove(path+vfs.TemporarySuffix))
	}
	if earlier := r.held[key]; earlier != nil {
		earlier.handle.Retire()
	}
	return files.Rename(path+vfs.TemporarySuffix, path)
}

// IsHeld reports whether a stream has a held file. The log that claims it takes a checkpoint at once, and
// then calls RemoveHeld.
func (r *Recovery) IsHeld(key uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held[key] != nil
}

// HoldsAny reports whether any stream has a held file.
func (r *Recovery) HoldsAny() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.holding && len(r.held) > 0
}

// RemoveHeld durably removes a stream's held file, if it has one.
func (r *Recovery) RemoveHeld(key uint64) error {
	r.mu.Lock()
	held := r.held[key]
	delete(r.held, key)
	r.mu.Unlock()
	if held == nil {
		return nil
	}
	held.handle.Retire()
	options := r.journal.options
	return errors.Join(options.Files.Remove(held.handle.Path()), options.Files.SyncDir(options.Dir))
}
