package storage

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/testutil/testbatch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/journal"
)

// These follow the frozen format of package journal.
const groupHeaderSize, entryHeaderSize, uncoveredBatchBytes = 40, 42, 21

func resealFrame(sealed []byte) []byte {
	if len(sealed) >= crc32.Size {
		binary.BigEndian.PutUint32(sealed, crc32.Checksum(sealed[crc32.Size:], frame.Castagnoli))
	}
	return sealed
}

// resealEntries gives the payloads valid checksums, and returns the part of the entries that their group's checksum covers.
func resealEntries(entries []byte) (covered []byte) {
	for len(entries) >= entryHeaderSize {
		size := min(int(binary.BigEndian.Uint32(entries[entryHeaderSize-4:])), len(entries)-entryHeaderSize)
		payload := entries[entryHeaderSize:][:size]
		if covered = append(covered, entries[:entryHeaderSize]...); journal.Kind(entries[0]) == journal.Batches {
			copy(payload, testbatch.Reseal(payload))
			for b, rest, err := batch.Next(payload); err == nil; b, rest, err = batch.Next(rest) {
				covered = append(covered, b[:uncoveredBatchBytes]...)
			}
		} else {
			covered = append(covered, resealFrame(payload)...)
		}
		entries = entries[entryHeaderSize+size:]
	}
	return covered
}

func groupSize(data []byte) int {
	return min(int(binary.BigEndian.Uint32(data[crc32.Size:])), len(data))
}

// padGroups gives groups that follow each other directly valid checksums, and blocks of their own.
func padGroups(groups []byte) (file []byte) {
	for len(groups) >= groupHeaderSize {
		group := bytes.Clone(groups[:max(groupSize(groups), groupHeaderSize)])
		covered := append(resealEntries(group[groupHeaderSize:]), group[crc32.Size:groupHeaderSize]...)
		binary.BigEndian.PutUint32(group, crc32.Checksum(covered, frame.Castagnoli))
		file, groups = slices.Concat(file, group, make([]byte, -len(group)&(vfs.BlockSize-1))), groups[len(group):]
	}
	return file
}

// FuzzJournal replaces a journal's manifest and groups, and adds a held file, all with valid checksums, after a power
// cut has taken the log. The directory is refused, or has logs that serve whole batches in order. Nothing outside it changes.
func FuzzJournal(f *testing.F) {
	const dir = "/data/" + journalDir + "/"
	log := newFixture(f, syncing(250), withJournal, func(o *Options) { o.FS = memfs.New(8 << 20) })
	require.NoError(f, log.AppendReplicated(testbatch.Sample(0, 1)))
	require.NoError(f, log.Flush())
	log.fillAndFlush(1)
	crashed, written := log.loseUnsynced(), log.batches()
	log.stop()
	read := func(name string) []byte {
		data, err := vfs.ReadFile(crashed, dir+name)
		require.NoError(f, err)
		return data
	}
	names := log.names(dir)
	first := names[slices.IndexFunc(names, func(name string) bool { return filepath.Ext(name) == ".journal" && groupSize(read(name)) > 0 })]
	fileSize := len(read(first))
	var groups, entries []byte
	for file := read(first); len(file) > 0 && groupSize(file) > 0; file = file[vfs.BlockSize:] {
		groups, entries = append(groups, file[:groupSize(file)]...), append(entries, file[groupHeaderSize:groupSize(file)]...)
	}
	manifest, heldName := frame.TrimTrailing(read("manifest.0")), hex.EncodeToString(entries[2:10])+".held"
	f.Add(manifest, groups, []byte{})
	f.Add(manifest, groups, slices.Concat(groups[8:16], []byte{0}, entries))
	f.Add(manifest, []byte{}, slices.Concat(groups[8:16], []byte{0}, entries))

	recoverFrom := func(t testing.TB, manifest, groups, held []byte) (served []batch.Batch) {
		options, files := log.options, crashed.Kill()
		options.FS = files
		write := func(name string, data []byte) { require.NoError(t, vfs.WriteFile(files, dir+name, data)) }
		write("manifest.0", resealFrame(bytes.Clone(manifest)))
		write("manifest.1", nil)
		file := padGroups(groups[:min(len(groups), 8<<10)])
		write(first, append(file, make([]byte, max(0, fileSize-len(file)))...))
		if held = bytes.Clone(held); len(held) > 9 {
			resealEntries(held[9:])
			write(heldName, binary.BigEndian.AppendUint32(held, crc32.Checksum(held, frame.Castagnoli)))
		}
		if manager, err := Open(options); err == nil {
			defer func() { _ = manager.Close(0) }()
			for _, l := range manager.Logs() {
				served, _ = fetchFrom(l, l.LogStartOffset())
				for i, b := range served {
					require.True(t, b.ChecksumValid() && b.LastOffset() < l.LogEndOffset() && (i == 0 || b.BaseOffset() > served[i-1].LastOffset()))
				}
			}
		}
		outside, err := files.List("/")
		require.NoError(t, err)
		require.Len(t, outside, 1)
		return served
	}
	require.Equal(f, written, recoverFrom(f, manifest, groups, nil))
	f.Fuzz(func(t *testing.T, manifest, groups, held []byte) { recoverFrom(t, manifest, groups, held) })
}
