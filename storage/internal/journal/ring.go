package journal

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/vfs"
)

const (
	// minFiles is the size of the smallest ring: one file is written while the other is freed.
	minFiles = 2
	// The journal counts as busy if it fills a file in less than busyFileTime, and as idle once it has
	// used one file for idleFileTime. It makes larger files while it is busy, and removes spare ones
	// when it is idle.
	busyFileTime = 10 * time.Second
	idleFileTime = time.Minute
)

// weightOf returns what an entry adds to the cost of recovery, in bytes. Replaying an entry takes a
// system call, however small it is, but only the last of a log's Epochs is read.
func weightOf(e Entry) int64 {
	if e.Kind == Epochs {
		return int64(entryHeaderSize + e.Size)
	}
	return int64(max(e.Size, 1<<10))
}

// file is one file of the ring.
type file struct {
	manifestFile
	// open is set from when the file is ready until maintenance closes it after its last write.
	open vfs.File
	// used is how much the groups take, and weight how much they cost to recover.
	used, weight int64
	lastGroup    uint64
	// pins has an element for each stream that may still need entries of the file.
	pins []pin
}

// pin keeps a file from being reused until the stream's log has checkpointed the sequence.
type pin struct {
	stream   *Stream
	sequence uint64
}

func (p pin) holds() bool { return p.stream.checkpointed < p.sequence }

// addPin notes that the file has an entry of the stream. Files are pinned in the order of their generations.
func (f *file) addPin(s *Stream, sequence uint64) {
	if s.pin.generation != f.Generation {
		s.pin.generation, s.pin.index = f.Generation, len(f.pins)
		f.pins = append(f.pins, pin{stream: s})
	}
	f.pins[s.pin.index].sequence = sequence
}

// isPinned is for a sealed file. It drops the pins that it finds released, so repeated calls cost little.
func (f *file) isPinned() bool {
	for len(f.pins) > 0 && !f.pins[len(f.pins)-1].holds() {
		f.pins = slices.Delete(f.pins, len(f.pins)-1, len(f.pins))
	}
	return len(f.pins) > 0
}

// ring holds the journal's files, which go from free to ready, current and sealed, and back to free.
// It does no I/O, except in closeCurrent. Journal.mu guards it.
type ring struct {
	// sealed files take no more groups. They are listed oldest first.
	sealed []*file
	// current is the file that is being written, or nil.
	current *file
	// ready files have a generation in the manifest, and nothing written under it.
	ready []*file
	free  []*file
	// manifest is the last version that was made. Its Files are out of date between two versions.
	manifest manifest
	// unsaved means that manifest.Unclaimed has grown since that version.
	unsaved bool

	// advancedAt is when the last file became current, and filledIn how long the one before it lasted.
	advancedAt time.Time
	filledIn   time.Duration

	// maintaining and checkpointing mean that those goroutines are running. maintainAgain asks the
	// first for another round.
	maintaining, maintainAgain, checkpointing bool
	// checkpointsFailed holds further checkpoints back until the next Tick.
	checkpointsFailed bool
	// unlisted means that the directory may have files that the manifest does not list.
	unlisted bool
}

// room returns the bytes that the current file can still take.
func (r *ring) room() int64 {
	if r.current == nil {
		return 0
	}
	return r.current.Size - r.current.used
}

// advance seals the current file, and makes the next ready one current if there is one.
func (r *ring) advance(now time.Time) {
	if r.current != nil {
		r.sealed, r.current, r.filledIn = append(r.sealed, r.current), nil, now.Sub(r.advancedAt)
	}
	if len(r.ready) > 0 {
		r.current, r.ready, r.advancedAt = r.ready[0], r.ready[1:], now
	}
}

// closeCurrent seals the current file and closes every open one, for a journal that has stopped.
func (r *ring) closeCurrent() error {
	if r.current != nil {
		r.sealed, r.current = append(r.sealed, r.current), nil
	}
	return closeAll(takeOpen(slices.Concat(r.sealed, r.ready)))
}

func takeOpen(files []*file) (open []vfs.File) {
	for _, f := range files {
		if f.open != nil {
			open, f.open = append(open, f.open), nil
		}
	}
	return open
}

// retire frees the oldest sealed files as far as they have no pins, and any that hold nothing. It reports
// whether there were any. They must not be overwritten before a manifest says that they are free.
func (r *ring) retire() (retired bool) {
	blocked := false
	r.sealed = slices.DeleteFunc(r.sealed, func(f *file) bool {
		if f.open != nil || f.used > 0 && (blocked || f.isPinned()) {
			blocked = true
			return false
		}
		r.manifest.RetiredGroups = max(r.manifest.RetiredGroups, f.lastGroup)
		r.free, retired = append(r.free, &file{manifestFile: manifestFile{Slot: f.Slot, Size: f.Size}}), true
		return true
	})
	return retired
}

func (r *ring) all() []*file {
	if r.current == nil {
		return slices.Concat(r.sealed, r.ready, r.free)
	}
	return slices.Concat(r.sealed, []*file{r.current}, r.ready, r.free)
}

func (r *ring) size() (bytes int64) {
	for _, f := range r.all() {
		bytes += f.Size
	}
	return bytes
}

func (r *ring) unusedSlot() (slot int) {
	for files := r.all(); slices.ContainsFunc(files, func(f *file) bool { return f.Slot == slot }); {
		slot++
	}
	return slot
}

// nextManifest returns a new version of the manifest, with the ring's files and any others given.
func (r *ring) nextManifest(others ...*file) *manifest {
	r.manifest.Serial++
	r.manifest.Files, r.unsaved = nil, false
	for _, f := range append(r.all(), others...) {
		r.manifest.Files = append(r.manifest.Files, f.manifestFile)
	}
	return new(r.manifest)
}

func (r *ring) isBusy(now time.Time) bool {
	return r.filledIn > 0 && r.filledIn < busyFileTime && !r.isIdle(now)
}

func (r *ring) isIdle(now time.Time) bool { return now.Sub(r.advancedAt) >= idleFileTime }

// backlog returns the weight of the sealed files.
func (r *ring) backlog() (weight int64) {
	for _, f := range r.sealed {
		weight += f.weight
	}
	return weight
}
