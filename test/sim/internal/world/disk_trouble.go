//go:build sim

package world

import (
	"slices"
	"strings"
	"syscall"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// This file holds what docs/guides/disks.md says may follow from a bad disk: when a directory goes offline,
// when the broker stops, and when it needs a restart.

// trouble is what has been wrong with a disk since its broker last started.
type trouble struct{ failed, noRoom, missing, heldUp, damaged bool }

// explains reports whether a broker's message names a cause that has been there.
func (t trouble) explains(message string) bool {
	says := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(message, text) })
	}
	return t.missing || t.heldUp && says("hangs", "its disk hung") ||
		t.damaged && says("a write did not reach the disk", "cannot be set aside: EOF", "restoring new logs from the journal") ||
		t.failed && says(syscall.EIO.Error()) || t.noRoom && says(syscall.ENOSPC.Error())
}

func (p *Process) troubleExplains(message string) bool {
	return slices.ContainsFunc(p.Disks, func(d *Disk) bool { return d.met.explains(message) })
}

// disksExplain reports whether the state of its disks lets the broker exit with this error.
func (p *Process) disksExplain(err error) bool {
	text, store := err.Error(), p.Disks[0]
	if p.w.Plan.MetadataDisk {
		store = p.Disks[len(p.Disks)-1]
	}
	// A stop gives up on a disk after a time, in which the process itself may have been paused.
	if p.stopping && p.wasPaused && strings.Contains(text, "hangs, so the broker has stopped") {
		return true
	}
	sound := func(d *Disk) bool { return d.met == trouble{} }
	// A broker needs each directory that is new to it, as all are until it has joined.
	mayBeNew := p.w.Image().Broker(p.ID) == nil || slices.ContainsFunc(p.Disks, func(d *Disk) bool {
		return (!d.joined || p.Parts == nil && (d.isNew() || p.Harms()&Damaged != 0)) && d.met.explains(text)
	})
	return p.troubleExplains(text) && (p.stopping || store.met.explains(text) || !slices.ContainsFunc(p.LogDisks(), sound) ||
		p.w.Plan.Level < version.LevelLogDirs && strings.Contains(text, "cluster level") ||
		strings.Contains(text, "log.dir.failure.timeout.ms") || strings.Contains(text, "/etc/fstab") || mayBeNew)
}

func (d *Disk) isNew() bool {
	_, err := d.FS.Size(d.Dir() + "/directory.id")
	return err != nil
}

// RestartReason returns why the manual asks for a restart of the broker once its disks are sound, or "".
func (p *Process) RestartReason() string {
	if p.ended || p.stopping || p.Parts == nil {
		return ""
	}
	image := p.w.Image()
	self, _ := p.Parts.Joined()
	registered := image.Broker(p.ID)
	if self == nil || registered == nil || registered.Epoch != self.Epoch {
		return ""
	}
	if i := slices.IndexFunc(registered.LogDirs, func(dir metadata.LogDir) bool { return dir.State.Offline() }); i >= 0 {
		return registered.LogDirs[i].Path + " is " + registered.LogDirs[i].State.String()
	}
	if strings.Contains(registered.CreateFailure, syscall.EIO.Error()) || p.logMetIOError && image.Cluster().Level < version.LevelLogDirs {
		return "a log has met an I/O error"
	}
	return ""
}
