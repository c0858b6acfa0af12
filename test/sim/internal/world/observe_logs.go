//go:build sim

package world

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/segments"
)

// observedLog is one log of a process as the checker knows it. The world reads the log's files for itself, because
// the broker would notice any corruption that a read of its own found.
type observedLog struct {
	log  *storage.Log
	last logSummary
	// The files have been read below the offset next, which is at position in the segment that starts at base.
	// That holds while the log has the given layout version.
	layout, base, position, next int64
}

// logSummary is cheap to get, and changes with whatever the checker needs to know of a log.
type logSummary struct {
	reported, offline, failed, corrupt, gapUnflushed bool
	start, end, flushed, corruptFrom, layout         int64
	latestEpoch                                      int32
}

// observeLogs reports the logs that have changed, and whether the directory of one has just failed.
func (v *watched) observeLogs(o *history.Observation) (failed bool) {
	partitions := v.w.partitions
	v.logs = append(v.logs, make([]observedLog, len(partitions)-len(v.logs))...)
	for i, p := range partitions {
		l := &v.logs[i]
		log, offline := v.replicas.PeekLog(p.key)
		if log == nil && !l.last.reported && (!slices.Contains(p.state.Replicas, v.ID) || !offline && v.mayLoadLater(p)) {
			continue
		}
		if offline && l.log != nil && !l.last.offline {
			log = l.log // The checker may not have its last records yet.
		}
		// A log whose topic ID could not be read has been reported as lost. Once its directory has failed, another is made.
		if log != l.log && l.last.offline && v.isUnreadElsewhere(p, log) && strings.Contains(v.unloaded, "/"+p.state.ID.String()+"/partition.metadata") {
			v.w.Add(history.Event{Kind: history.DataLoss, Broker: v.ID})
		}
		if log != l.log {
			*l = observedLog{log: log, layout: -1}
		}
		now := logSummary{reported: true, offline: offline, latestEpoch: -1}
		if log != nil {
			now.start, now.end, now.flushed = log.LogStartOffset(), log.LogEndOffset(), log.FlushedOffset()
			now.layout, now.latestEpoch, now.failed = log.LayoutVersion(), log.LatestEpoch(), log.LogDir().Failure() != nil
			now.corruptFrom, now.corrupt = log.FirstCorruptOffset()
			now.gapUnflushed, p.hasHadRecords = log.GapUnflushed(), p.hasHadRecords || now.end > 0
			if now.corrupt && !slices.Contains(p.corruptOn, v.ID) {
				p.corruptOn = append(p.corruptOn, v.ID)
			}
			// The checker asks nothing of a corrupt log's records, so a broker must not call one corrupt without cause.
			// An empty one may be half made, after a power cut, which looks like the loss of its files.
			if now.corrupt && now.end > 0 && !v.w.tampered[v.ID] && !v.w.unreliable[v.ID] {
				v.w.Fail("a log is corrupt, though nothing has damaged it", "%s on %s, from offset %d", log.Dir(), v.Machine, now.corruptFrom)
			}
		}
		// Only a fault needs to know how far a log is flushed, and it ends the process or fails the directory.
		if !v.closing && !now.failed {
			now.flushed = min(now.flushed, l.last.flushed)
		}
		if now == l.last && (log == nil || l.layout == now.layout) {
			continue
		}
		state := history.LogState{
			ID: p.state.ID, Process: v.name, BrokerEpoch: v.self.Epoch, Start: now.start, End: now.end, Flushed: now.flushed,
			LatestEpoch: now.latestEpoch, Corrupt: now.corrupt, CorruptFrom: now.corruptFrom, GapUnflushed: now.gapUnflushed,
		}
		if log != nil && !v.readLog(l, &state) && now == l.last {
			continue
		}
		if log != nil || !offline {
			o.Logs = append(o.Logs, state)
		}
		if offline {
			o.Logs = append(o.Logs, history.LogState{ID: state.ID, Process: v.name, BrokerEpoch: v.self.Epoch, Offline: true})
		}
		failed, l.last = failed || now.failed && !l.last.failed, now
	}
	return failed
}

// mayLoadLater reports whether a partition has a directory whose topic ID a failed read may have hidden at the start.
func (v *watched) mayLoadLater(p *observedPartition) bool {
	return slices.ContainsFunc(v.LogDisks(), p.mayBeUnreadOn)
}

// isUnreadElsewhere is mayLoadLater for the disks that do not hold the partition's present log.
func (v *watched) isUnreadElsewhere(p *observedPartition, log *storage.Log) bool {
	return log != nil && slices.ContainsFunc(v.LogDisks(), func(d *Disk) bool { return d != v.diskOf(log.Dir()) && p.mayBeUnreadOn(d) })
}

func (p *observedPartition) mayBeUnreadOn(d *Disk) bool {
	_, err := d.FS.Size(d.Dir() + "/" + p.state.ID.String())
	return d.met.failed && err == nil
}

// HasHadRecords reports whether any broker has had a record of a partition.
func (w *World) HasHadRecords(key metadata.TopicIDPartition) bool {
	p := w.observedPartition(key)
	return p != nil && p.hasHadRecords
}

// CorruptReplicas returns the brokers that have had a corrupt log of a partition.
func (w *World) CorruptReplicas(key metadata.TopicIDPartition) []int32 {
	if p := w.observedPartition(key); p != nil {
		return p.corruptOn
	}
	return nil
}

// readLog adds the records that are new, or all records if segments have been replaced. It reports false if it must
// wait for the end of that.
func (v *watched) readLog(l *observedLog, state *history.LogState) bool {
	files, settled := l.log.PeekSegments()
	if l.next = min(l.next, state.End); l.layout != l.log.LayoutVersion() {
		if !settled || l.log.LogDir().Failure() != nil {
			state.From, state.Unread = l.next, []history.Range{{From: l.next, To: state.End}}
			return false
		}
		l.layout, l.base, l.position, l.next = l.log.LayoutVersion(), 0, 0, 0
	}
	state.From = l.next
	for i, file := range files {
		end := state.End
		if i+1 < len(files) {
			end = min(end, files[i+1].BaseOffset)
		}
		if file.BaseOffset < l.base || l.next >= end {
			continue
		}
		if file.BaseOffset > l.base {
			l.base, l.position = file.BaseOffset, 0
		}
		// A file that was cut may end with a whole batch.
		if err := v.readSegment(l, file.Path, state); err != nil || v.w.tampered[v.ID] && l.next < end {
			// Whether the broker may call the log corrupt has been checked already.
			v.w.Require(v.w.tampered[v.ID] || state.Corrupt || !settled || l.log.LogDir().Failure() != nil, "a log cannot be read, though nothing has damaged it",
				"%s on %s, after offset %d: %v", file.Path, v.Machine, l.next, err)
			state.Unread, l.next = append(state.Unread, history.Range{From: l.next, To: end}), end
		}
	}
	return true
}

// readSegment reads the batches from l.position up to the log's end. After an error it skips the rest of the file.
func (v *watched) readSegment(l *observedLog, path string, state *history.LogState) error {
	data, err := v.readFrom(path, l.position)
	if err != nil {
		return err
	}
	size, sound := l.position+int64(len(data)), v.beforeFlips(data)
	for rest := sound; l.next < state.End && (len(rest) > 0 || len(sound) < len(data)); {
		var b batch.Batch
		if b, rest, err = batch.Next(rest); err == nil && !b.ChecksumValid() {
			err = errors.New("the checksum does not match")
		}
		if err == nil && b.BaseOffset() >= state.End {
			break
		}
		if err == nil {
			state.Entries, err = segments.AppendEntries(state.Entries, b, l.next)
		}
		if err != nil {
			l.position = size
			return err
		}
		l.position, l.next = l.position+int64(len(b)), max(l.next, b.LastOffset()+1)
	}
	return nil
}

func (m *Machine) diskOf(path string) *Disk {
	return m.Disks[slices.IndexFunc(m.Disks, func(d *Disk) bool { return strings.HasPrefix(path, d.Point) })]
}

func (v *watched) readFrom(path string, position int64) ([]byte, error) {
	files := v.diskOf(path).FS
	size, err := files.Size(path)
	if err != nil || size <= position {
		return nil, err
	}
	file, err := files.Open(path, vfs.ReadOnly)
	if err != nil {
		return nil, err
	}
	v.w.buffer = slices.Grow(v.w.buffer[:0], int(size-position))[:size-position]
	_, err = file.ReadAt(v.w.buffer, position)
	return v.w.buffer, errors.Join(err, file.Close())
}

// beforeFlips cuts data off before the first flipped bit, which a batch's checksum may not cover.
func (v *watched) beforeFlips(data []byte) []byte {
	for _, f := range v.w.oldFlips {
		if f.disk.machine.ID != v.ID {
			continue
		}
		if i := bytes.Index(data, f.around); i >= 0 {
			data = data[:i]
		}
	}
	return data
}
