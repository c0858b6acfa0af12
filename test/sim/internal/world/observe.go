//go:build sim

package world

import (
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

// The world looks into all brokers at once, and tells the checker what has changed. It does so whenever a broker's
// metadata or leaderships change, before a segment is written to, before a process ends, and at least every
// observeEvery. A log that lacks a committed record is therefore seen before the record can be copied to it.
// Looking never blocks, and changes nothing in a broker.

const observeEvery = 100 * time.Millisecond

// observer remembers what the checker has been told.
type observer struct {
	// watched has the processes that have opened their directories, and have not ended.
	watched []*watched
	// newest is the newest metadata so far, and partitions has each partition that any of it had.
	newest     *metadata.Image
	partitions []*observedPartition
	// lastJoined has each broker's latest process that has registered. Its machine differs when a clone takes over.
	lastJoined map[int32]*Process

	// tampered has the brokers whose files have been changed behind their backs. That may show at any later start.
	tampered map[int32]bool
	// unreliable has the brokers whose logs may be corrupt without tampering, as after a failed operation or from a copy.
	unreliable map[int32]bool
	// oldFlips has every bit that was flipped in a segment.
	oldFlips []flip
	buffer   []byte
}

type observedPartition struct {
	key   metadata.TopicIDPartition
	state history.PartitionState
	// highWatermark is the highest that a leader has shown.
	highWatermark int64
	corruptOn     []int32
	hasHadRecords bool
}

// watched is one process as the checker knows it. A broker that starts again in the same process counts as a new one.
type watched struct {
	*Process
	parts    broker.Parts
	settings func(*metadata.Image) *config.Settings
	name     history.Process
	image    *metadata.Image
	term     uint64
	// startedBehind means that the broker's Raft log lacked committed entries at its start.
	startedBehind bool
	// digests has the records of image, so that only the changed ones are encoded again.
	digests []recordDigest

	// These are set once the broker has joined. logs is indexed like observer.partitions.
	self     *metadata.Broker
	replicas *replication.ReplicaManager
	logs     []observedLog
	leaders  []*observedLeader
	// closing makes the next observation the last.
	closing bool
}

type observedLeader struct {
	*replication.Leader
	topic    string
	reported history.Leader
	ended    bool
}

func (w *World) startObserving() {
	w.newest, w.lastJoined, w.tampered, w.unreliable = metadata.NewImage(), map[int32]*Process{}, map[int32]bool{}, map[int32]bool{}
	go func() {
		for range time.Tick(observeEvery) {
			w.observe()
		}
	}()
}

func (p *Process) watched() *watched {
	for _, v := range p.w.watched {
		if v.Process == p {
			return v
		}
	}
	return nil
}

// watch starts to observe a broker that has opened its directories.
func (p *Process) watch(parts broker.Parts) {
	defer sched.Enter(sched.Current())
	sched.Enter(0)
	if p.ended {
		return
	}
	w := p.w
	p.Parts = &parts
	v := &watched{Process: p, parts: parts, settings: parts.Settings(), name: history.Process{Broker: p.ID, Serial: uint32(p.id)}}
	v.startedBehind = parts.LastRaftIndex() < w.newest.Version()
	if p.watched() != nil {
		p.unwatch()
		w.processes++
		v.name.Serial = uint32(w.processes)
	}
	if p.IsClone {
		w.Machine(p.ID).forgetful = true
	}
	parts.OnRegistered(p.watchReplicas)

	w.watched = append(w.watched, v)
	go func() {
		for !v.closing {
			changed := parts.Changed()
			w.observe()
			<-changed
		}
	}()
}

// watchReplicas starts to observe the logs of a broker that has reported the lost ones, and has changed none yet.
func (p *Process) watchReplicas(self *metadata.Broker, replicas *replication.ReplicaManager) {
	defer sched.Enter(sched.Current())
	sched.Enter(0)
	if p.ended {
		return
	}
	w, v := p.w, p.watched()

	if p.isUnnoticedCopy(replicas) {
		p.withdrawCopy()
		return
	}
	if last := w.lastJoined[p.ID]; w.tampered[p.ID] || last != nil && last.Machine != p.Machine || p.mayCopyAfresh() {
		w.Add(history.Event{Kind: history.DataLoss, Broker: p.ID})
	}
	p.noteCaughtUp()
	for _, d := range p.Disks {
		d.joined = d.joined || !d.met.noRoom // A directory that has no room for its ID stays new.
	}
	w.lastJoined[p.ID], v.self, v.replicas = p, self, replicas
	replicas.SubscribeLeadership(func(topic string, index int32, leader *replication.Leader) {
		for _, l := range v.leaders {
			l.ended = l.ended || l.topic == topic && l.Key().Partition == index
		}
		if leader != nil {
			v.leaders = append(v.leaders, &observedLeader{Leader: leader, topic: topic})
		}
		w.observe()
	})
	w.observe()
}

// mayCopyAfresh reports whether a replica that the broker was still copying may be in an offline directory. Such a
// replica starts again in another. So do all of a broker whose new metadata store has not recorded its logs yet.
func (p *Process) mayCopyAfresh() bool {
	for partition := range p.Parts.Image().Partitions() {
		if p.Parts.Logs().HasOfflineDir() && (slices.Contains(partition.AddingReplicas(), p.ID) || p.hasNewStore) {
			return true
		}
	}
	return false
}

// unwatch takes a last look at a process that is about to end.
func (p *Process) unwatch() {
	if v := p.watched(); v != nil {
		v.closing = true
		p.w.observe()
	}
}

// noteHarm tells the checker of a fault that may take records from the broker's disks.
func (m *Machine) noteHarm(kind history.Kind) {
	if last := m.w.lastJoined[m.ID]; last != nil && last.Machine == m {
		m.w.observe()
		m.w.Add(history.Event{Kind: kind, Broker: m.ID})
	}
}

// noteTampering follows a change to a file or a directory. Damage to the logs excuses no exit, and damage to the
// metadata store no loss of a record.
func (d *Disk) noteTampering(path string) {
	m, name := d.machine, strings.TrimPrefix(path, d.Dir())
	isMetadata := strings.HasPrefix(name, metadataStore) || name == "/enrolment"
	if isMetadata || name == "/directory.id" {
		m.excuseUntilWhole(Damaged)
	}
	if dir, isState := strings.CutSuffix(path, "/log.state"); isState {
		m.lostStates = append(m.lostStates, dir)
	}
	if !isMetadata {
		m.w.tampered[m.ID] = true
		m.noteHarm(history.DataLoss)
	}
}

// observeBefore is called before each file operation.
func (w *World) observeBefore(op memfs.Op, path string) {
	if op == memfs.Write && strings.HasSuffix(path, ".log") && !strings.Contains(path, metadataStore) {
		w.observe()
	}
}

func (w *World) observe() {
	defer sched.Enter(sched.Current())
	sched.Enter(0)
	var o history.Observation
	for _, v := range w.watched {
		v.observeMetadata(&o)
	}
	var failed []*Machine
	for _, v := range w.watched {
		if v.replicas != nil {
			if v.observeLogs(&o) {
				failed = append(failed, v.Machine)
			}
			v.observeLeaders(&o)
		}
		if v.closing {
			o.Ended = append(o.Ended, v.name)
		}
	}
	w.watched = slices.DeleteFunc(w.watched, func(v *watched) bool { return v.closing })
	if len(o.Metadata)+len(o.Controllers)+len(o.Logs)+len(o.Leaders)+len(o.Ended) > 0 {
		w.Add(history.Event{Kind: history.Observed, Observation: new(o)})
	}
	for _, m := range failed {
		// What a failed disk has not synced may be gone, though it can still be read.
		w.Add(history.Event{Kind: history.PowerCut, Broker: m.ID})
	}
}

func (w *World) observedPartition(key metadata.TopicIDPartition) *observedPartition {
	for _, p := range w.partitions {
		if p.key == key {
			return p
		}
	}
	return nil
}

func (v *watched) observeLeaders(o *history.Observation) {
	for _, l := range v.leaders {
		began, ended := l.reported.Process != v.name, l.ended && !v.mayStillCommit(l)
		if !began && !ended && l.HighWatermark() == l.reported.HighWatermark {
			continue
		}
		if p := v.w.observedPartition(l.Key()); p != nil {
			l.reported = history.Leader{ID: p.state.ID, Process: v.name, Epoch: l.Epoch(), HighWatermark: l.HighWatermark(), Began: began, Ended: ended}
			o.Leaders, p.highWatermark = append(o.Leaders, l.reported), max(p.highWatermark, l.HighWatermark())
		}
	}
	v.leaders = slices.DeleteFunc(v.leaders, func(l *observedLeader) bool { return l.ended && !v.mayStillCommit(l) })
}

// mayStillCommit reports whether a leader that has been replaced may have a sync under way on a hung disk. When that
// ends, it commits the records that its followers had acknowledged.
func (v *watched) mayStillCommit(l *observedLeader) bool {
	log, _ := v.replicas.PeekLog(l.Key())
	return log != nil && log.LatestEpoch() == l.Epoch() && log.LogEndOffset() > l.HighWatermark() && v.diskOf(log.Dir()).met.heldUp
}

// Image returns the newest metadata that any broker has applied, even if that broker has ended since.
func (w *World) Image() *metadata.Image {
	w.observe()
	return w.newest
}
