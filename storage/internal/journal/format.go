package journal

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
)

// A file holds groups. Each starts on a block of its own, so that a torn write cannot harm a group
// that has been synced. All numbers are big-endian.
//
//	group  checksum, 4 | size, 4 | journal ID, 8 | generation, 8 | number, 8 | synced, 8 | entries
//	entry  kind, 1 | flushed, 1 | key, 8 | sequence, 8 | offset, 8 | segment, 8 | position, 4 | size, 4 | payload
//
// The checksum is a CRC-32C of the entries and then of the rest of the header. It leaves out what the
// record batches' own checksums cover, so that no record is checksummed twice on its way to the disk.
const (
	groupHeaderSize = 40
	entryHeaderSize = 42
)

// groupHeader describes a group. The journal ID and the generation tell it from what the file held before.
type groupHeader struct {
	size                  int // including the header, but not the padding
	journalID, generation uint64
	// number counts the journal's groups from 1, and synced is the last of them that was known to be
	// durable when this one was written. A missing group is therefore corrupt if a later one says that
	// it was synced, and torn otherwise.
	number, synced uint64
}

// seal writes the header at the start of the group, whose entries are in place and have that checksum.
func (h groupHeader) seal(group []byte, checksum uint32) {
	b := kbin.AppendUint32(group[:crc32.Size], uint32(h.size))
	for _, field := range [...]uint64{h.journalID, h.generation, h.number, h.synced} {
		b = binary.BigEndian.AppendUint64(b, field)
	}
	binary.BigEndian.PutUint32(group, crc32.Update(checksum, frame.Castagnoli, group[crc32.Size:groupHeaderSize]))
}

// uncoveredBatchBytes is how much of a record batch its own checksum does not cover, with that checksum.
const uncoveredBatchBytes = 21

// addToChecksum extends a group's checksum by an encoded entry. Its batches, if any, must be whole.
func addToChecksum(checksum uint32, entry []byte) uint32 {
	if Kind(entry[0]) != Batches {
		return crc32.Update(checksum, frame.Castagnoli, entry)
	}
	checksum = crc32.Update(checksum, frame.Castagnoli, entry[:entryHeaderSize])
	for rest := entry[entryHeaderSize:]; len(rest) > 0; rest = rest[batch.Batch(rest).Size():] {
		checksum = crc32.Update(checksum, frame.Castagnoli, rest[:uncoveredBatchBytes])
	}
	return checksum
}

// checksumEntries returns what addToChecksum gives for a group's entries, unless they are malformed or one
// of their batches fails its own check.
func checksumEntries(entries []byte) (checksum uint32, ok bool) {
	for len(entries) > 0 {
		e, whole := readEntry(entries)
		if !whole || e.Kind == Batches && !batchesIntact(entries[entryHeaderSize:][:e.Size]) {
			return 0, false
		}
		checksum, entries = addToChecksum(checksum, entries[:entryHeaderSize+e.Size]), entries[entryHeaderSize+e.Size:]
	}
	return checksum, true
}

func batchesIntact(data []byte) bool {
	for len(data) > 0 {
		b, rest, err := batch.Next(data)
		if data = rest; err != nil || !b.ChecksumValid() {
			return false
		}
	}
	return true
}

// readGroupHeader reports whether data starts with an intact group of that journal and generation.
func readGroupHeader(data []byte, journalID, generation uint64) (groupHeader, bool) {
	r := kbin.Reader{Src: data}
	crc := r.Uint32()
	h := groupHeader{int(r.Int32()), uint64(r.Int64()), uint64(r.Int64()), uint64(r.Int64()), uint64(r.Int64())}
	if h.journalID != journalID || h.generation != generation || h.size < groupHeaderSize || h.size > len(data) {
		return h, false
	}
	checksum, ok := checksumEntries(data[groupHeaderSize:h.size])
	return h, ok && crc == crc32.Update(checksum, frame.Castagnoli, data[crc32.Size:groupHeaderSize])
}

// padded returns the space that a group of the given size takes.
func padded(size int) int { return (size + vfs.BlockSize - 1) &^ (vfs.BlockSize - 1) }

// Kind says what an entry records.
type Kind uint8

const (
	// Created is the first entry of a log whose directory has not been synced. Its payload says how to
	// make the directory again.
	Created Kind = 1
	// Batches has record batches as its payload. They end at the entry's End.
	Batches Kind = 2
	// Epochs has the log's recent leader epochs as its payload. Its End.Offset counts the entries of this kind that
	// come directly before it. It replaces them, so they may be missing.
	Epochs Kind = 3
	// Synced says that the log has synced what bypassed the journal.
	Synced Kind = 4
	// checkpointed cancels Created: the directory is durable, so its absence would be a loss.
	checkpointed Kind = 5
	// deleted cancels all of the log's entries.
	deleted Kind = 6
)

// isReplayed is false for the kinds that only cancel earlier entries. Those have no sequence, and keep
// no file from being freed.
func (k Kind) isReplayed() bool { return k < checkpointed }

// End is where a log ends: its log end offset, and the base offset and size of its active segment.
type End struct{ Offset, Segment, Position int64 }

// Entry describes one change to a log.
type Entry struct {
	Kind Kind
	// Flushed means that once this entry is durable, so is the whole log up to End.
	Flushed bool
	End     End
	// Sequence counts the log's entries from 1. A checkpoint records the last one that it includes.
	Sequence uint64
	// Size is that of the payload.
	Size int

	key uint64
}

// fitsSegment is false for an entry that no log can have written, because its batches would begin before their segment.
func (e *Entry) fitsSegment() bool {
	return e.Kind != Batches || e.End.Position >= int64(e.Size) && e.End.Segment >= 0 && e.End.Offset > e.End.Segment
}

func (e *Entry) appendTo(b []byte) []byte {
	b = kbin.AppendBool(append(b, byte(e.Kind)), e.Flushed)
	for _, field := range [...]uint64{e.key, e.Sequence, uint64(e.End.Offset), uint64(e.End.Segment)} {
		b = binary.BigEndian.AppendUint64(b, field)
	}
	return kbin.AppendUint32(kbin.AppendUint32(b, uint32(e.End.Position)), uint32(e.Size))
}

// readEntry reports whether data starts with a whole entry.
func readEntry(data []byte) (Entry, bool) {
	r := kbin.Reader{Src: data}
	e := Entry{Kind: Kind(r.Int8()), Flushed: r.Bool(), key: uint64(r.Int64()), Sequence: uint64(r.Int64())}
	e.End, e.Size = End{r.Int64(), r.Int64(), int64(r.Uint32())}, int(r.Int32())
	return e, r.Ok() && e.Size >= 0 && e.Size <= len(r.Src)
}
