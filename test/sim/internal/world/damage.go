//go:build sim

package world

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
)

const metadataStore = "/__cluster_metadata"

// flip is an inverted bit, with the file's bytes around it.
type flip struct {
	disk  *Disk
	path  string
	start int
	// bit counts from the start of the file.
	bit    int
	around []byte
	// unchecked means that the batch's checksum does not cover the bit.
	unchecked bool
}

// unnoticedFlip ends the description of a flip that guarantees.md says can go unnoticed. The run is then excused.
const unnoticedFlip = ", outside the checksum and with the log.state lost,"

// isOutsideChecksum reports whether a byte of a segment is in a batch's base offset or leader epoch.
func isOutsideChecksum(data []byte, position int) bool {
	for b, rest, err := batch.Next(data); err == nil && position >= len(b); b, rest, err = batch.Next(rest) {
		position -= len(b)
	}
	return position < 8 || 12 <= position && position < 16
}

// Files lists the broker's files on the disk whose names match a pattern, and that are not empty.
func (d *Disk) Files(pattern string) []string { return d.files(d.Dir(), pattern) }

// FlipBit inverts a random bit of a file. It avoids long runs of zeros, which are unused space. If the file is a
// segment, the cluster is whole again only once that has been repaired or deleted.
func (d *Disk) FlipBit(path string) (position int) {
	data, err := d.FS.ReadAll(path)
	must(err)
	for range 1000 {
		if position = d.machine.w.Random.IntN(len(data)); len(bytes.Trim(data[max(0, position-8):position+1], "\x00")) > 0 {
			break
		}
	}
	d.FlipBitAt(path, position)
	return position
}

// FlipBitAt is FlipBit for a given byte.
func (d *Disk) FlipBitAt(path string, position int) {
	d.FlipGivenBit(path, position, d.machine.w.Random.IntN(8))
}

// FlipGivenBit is FlipBitAt for a given bit of the byte, where 0 is the lowest.
func (d *Disk) FlipGivenBit(path string, position, bit int) {
	const reach = 32
	w := d.machine.w
	data, err := d.FS.ReadAll(path)
	must(err)
	d.noteTampering(path)
	unchecked := isOutsideChecksum(data, position)
	data[position] ^= 1 << bit
	file, err := d.FS.Open(path, vfs.Existing)
	must(err)
	_, err = file.WriteAt(data[position:position+1], int64(position))
	must(err)
	must(file.Sync())
	must(file.Close())
	// A second flip of a bit undoes the first, unless that has been repaired.
	undoes := func(f flip) bool {
		return f.disk == d && f.path == path && f.bit == 8*position+bit && f.around[position-f.start] != data[position]
	}
	if start := max(0, position-reach); strings.HasSuffix(path, ".log") && !slices.ContainsFunc(w.flips, undoes) {
		w.flips = append(w.flips, flip{d, path, start, 8*position + bit, data[start:min(len(data), position+reach)], unchecked})
		w.oldFlips = append(w.oldFlips, w.flips[len(w.flips)-1])
	}
}

// remains reports whether a log still has the bit. The broker leaves a directory alone that it cannot identify.
func (f flip) remains() bool {
	m := f.disk.machine
	data, _ := f.disk.FS.ReadAll(f.path) // The bit is gone with its file.
	if m.Retired || len(data) <= f.start || !bytes.HasPrefix(data[f.start:], f.around) {
		return false
	}
	v := m.Process.watched()
	return v == nil || slices.ContainsFunc(v.logs, func(l observedLog) bool { return l.log != nil && l.log.Dir() == filepath.Dir(f.path) })
}

func (f flip) String() string {
	text := fmt.Sprintf("%s on %s", f.path, f.disk.machine)
	if f.unchecked && slices.Contains(f.disk.machine.lostStates, filepath.Dir(f.path)) {
		text += unnoticedFlip
	}
	return text
}

// Delete durably deletes a file or a directory.
func (d *Disk) Delete(path string) {
	d.noteTampering(path)
	must(d.FS.Remove(path))
	_ = d.FS.SyncDir(path[:strings.LastIndex(path, "/")]) // It fails only if the directory is missing too.
}

// Cut durably shortens a file.
func (d *Disk) Cut(path string, size int) {
	d.noteTampering(path)
	must(vfs.With(d.FS, path, vfs.Existing, func(file vfs.File) error { return errors.Join(file.Truncate(int64(size)), file.Sync()) }))
}

// NoteDamageInUse follows damage under a running broker. A batch that it has verified already can reach a consumer,
// which finds that the checksum is wrong and asks again. One that it has not synced yet looks like a lost write.
func (d *Disk) NoteDamageInUse() { d.machine.w.badChecksums, d.met.damaged = true, true }
