//go:build sim

package world

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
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

// readLog is given each line that the broker logs. A directory also fails when an invariant breaks, which a
// restart by some other fault would hide.
func (p *Process) readLog(line string) {
	switch {
	case strings.Contains(line, "a log directory has failed"):
		explains := func(d *Disk) bool { return strings.Contains(line, `"dir": "`+d.Dir()) && d.met.explains(line) }
		p.w.Require(slices.ContainsFunc(p.Disks, explains), "a directory fails for no reason", "%s: %s", p.Machine, line)
	case strings.Contains(line, "running without a log directory") && unrecognized.MatchString(line) && p.Harms()&Damaged != 0:
		go p.giveUpDirectory(line)
	case strings.Contains(line, "may lack this broker's last writes"):
		p.DistrustedDir = true
	case strings.Contains(line, "repairing a corrupt log from its leader"):
		p.noteDiscard(line)
	case strings.Contains(line, "a quorum of 2 of its 2 voters"):
		p.w.HadTwoVoters = true
	case strings.Contains(line, splitCluster):
		p.w.Fail(splitCluster, "%s: %s", p.Machine, line)
	case strings.Contains(line, "rejoining the cluster as a new node"):
		p.w.Require(p.Harms() != 0, "a broker gives up a sound metadata store", "%s: %s", p.Machine, line)
		p.hasNewStore = true
	case strings.Contains(line, syscall.EIO.Error()) && (strings.Contains(line, "cannot be loaded") || strings.Contains(line, "cannot get its log")):
		p.logMetIOError, p.unloaded = true, p.unloaded+line
	}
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

// Cut durably shortens a file.
func (d *Disk) Cut(path string, size int) {
	d.noteTampering(path)
	must(vfs.With(d.FS, path, vfs.Existing, func(file vfs.File) error { return errors.Join(file.Truncate(int64(size)), file.Sync()) }))
}

// NoteDamageInUse follows damage under a running broker. A batch that it has verified already can reach a consumer,
// which finds that the checksum is wrong and asks again. One that it has not synced yet looks like a lost write.
func (d *Disk) NoteDamageInUse() { d.machine.w.badChecksums, d.met.damaged = true, true }
