package simulation

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// violation is the value of the panic that ends a run when a check fails.
type violation string

func (s *sim) require(holds bool, format string, arguments ...any) {
	if !holds {
		panic(violation(fmt.Sprintf(format, arguments...)))
	}
}

// checkSafety runs after every step.
func (s *sim) checkSafety() {
	for _, m := range s.machines {
		if m.process != nil {
			m.process.refreshLogs()
		}
	}
	for _, l := range s.models {
		partition := s.quorum.image().Partition(l.key)
		if partition == nil {
			continue
		}
		for _, m := range s.machines {
			if m.process != nil {
				l.checkLeader(m.process)
			}
		}
		for _, m := range s.machines {
			if p := m.process; p != nil && p.joined && !p.doomed.Load() {
				l.checkReplica(p, partition)
			}
		}
		for _, p := range l.producers {
			p.collectReply()
		}
	}
}

// checkLeader adds the records below a leader's high watermark to the model. No offset may ever show two
// different records.
func (l *partitionModel) checkLeader(p *simProcess) {
	leader := p.leaderOf(l)
	if leader == nil {
		return
	}
	r := l.leaderships[leader.Epoch()]
	if r == nil {
		r = &leadership{leader: leader, void: leader.Epoch() < l.uncleanEpoch}
		l.leaderships[leader.Epoch()] = r
	}
	if r.leader != leader {
		l.require(false, "epoch %d of %s is led twice, the second time by broker %d", leader.Epoch(), l, p.id)
	}
	committed := leader.HighWatermark()
	if committed == r.seen || r.void {
		return
	}
	l.require(committed > r.seen, "the high watermark of %s falls from %d to %d on broker %d", l, r.seen, committed, p.id)
	for _, record := range l.committedBy(p, r.seen, committed) {
		if want := l.at(record.offset); want == nil {
			l.add(record, leader.Epoch())
		} else if want.simRecord != record {
			l.require(false, "broker %d shows %+v of %s, where %+v was committed", p.id, record, l, want.simRecord)
		}
	}
	r.seen = committed
}

// committedBy reads a range of a leader's log. Where that is corrupt, it reads from any other disk that
// has the same leader epoch at the offset.
func (l *partitionModel) committedBy(leader *simProcess, from, to int64) []simRecord {
	own := leader.logs[l.key]
	records, readable := readRecords(own, from, to)
	if readable {
		return records
	}
	l.require(l.corruptOn == leader.machine, "the log of %s on broker %d cannot be read", l, leader.id)
	copies := map[int64][]simRecord{}
	for _, m := range l.machines {
		m.inspect(func(logs map[metadata.TopicIDPartition]*storage.Log) {
			for offset, log := from, logs[l.key]; log != nil && offset < min(to, log.LogEndOffset()); offset++ {
				if found, readable := readRecords(log, offset, offset+1); readable && log.EpochAt(offset) == own.EpochAt(offset) {
					copies[offset] = append(copies[offset], found...)
				}
			}
		})
	}
	records = nil
	for offset := from; offset < to; offset++ {
		found, readable := copies[offset]
		records = append(records, found[:min(1, len(found))]...)
		l.lossy = l.lossy || !readable // the corrupt log has the only copy
	}
	return records
}

// checkReplica requires a replica in the ISR or the ELR to have every committed record.
func (l *partitionModel) checkReplica(p *simProcess, partition *metadata.Partition) {
	log := p.logs[l.key]
	if !slices.Contains(partition.ISR, p.id) && !slices.Contains(partition.ELR, p.id) {
		delete(l.compared, log)
		return
	}
	if l.end() == 0 || log != nil && l.compared[log] == l.end() && log.LogEndOffset() >= l.end() {
		return
	}
	if log == nil && p.failing[p] {
		return // A failed directory closes its logs. They are checked again once the broker has restarted.
	}
	l.require(log != nil, "broker %d may lead %s, but has no log", p.id, l)
	upTo, readable := l.held(log, min(l.compared[log], log.LogEndOffset()))
	l.require(!readable || upTo == l.end(), "broker %d may lead %s, but lacks %+v; its log runs from %d to %d", p.id, l, l.at(upTo), log.LogStartOffset(), log.LogEndOffset())
	l.require(readable || l.corruptOn == p.machine, "the log of %s on broker %d cannot be read", l, p.id)
	l.compared[log] = upTo
}

// checkAcknowledged requires an acknowledged batch to be committed at the offsets that the producer was given.
func (l *partitionModel) checkAcknowledged(a *attempt, sent batch.Batch) {
	l.acknowledged++
	if r := l.leaderships[a.leader.Epoch()]; r.void || l.lossy && a.appended.EndOffset > l.end() {
		return
	}
	for i, record := range recordsOf(sent) {
		record.offset = a.appended.BaseOffset + int64(i)
		if want := l.at(record.offset); want == nil || want.simRecord != record {
			// A repeated marker is not written again, and a record whose loss was allowed is not in the model.
			l.require(record.marker && record.offset <= l.end() || l.lossy && want == nil,
				"broker %d acknowledges %+v of %s, where %+v is committed", a.process.id, record, l, want)
		}
	}
}

// inspect opens a copy of the machine's disk, as its next process would find it.
func (m *machine) inspect(look func(logs map[metadata.TopicIDPartition]*storage.Log)) {
	store, err := storage.Open(storage.Options{Dirs: []string{simDataDir}, FS: m.disk.Kill(), Rand: env.SeededRand(0)})
	m.require(err == nil, "the disk of broker %d cannot be opened: %v", m.id, err)
	defer store.Close(0) //nolint:errcheck // the copy is thrown away
	logs := map[metadata.TopicIDPartition]*storage.Log{}
	for _, log := range store.Logs() {
		logs[keyOfLog(log)] = log
	}
	look(logs)
}

// reaches returns partitionModel.reach for each of the machine's replicas, as they are on its disk.
func (m *machine) reaches() map[*partitionModel]int64 {
	reaches := map[*partitionModel]int64{}
	m.inspect(func(logs map[metadata.TopicIDPartition]*storage.Log) {
		for _, l := range m.models {
			if partition := m.quorum.image().Partition(l.key); partition != nil && slices.Contains(partition.Replicas, m.id) {
				reaches[l] = l.reach(logs[l.key])
			}
		}
	})
	return reaches
}

// loseData applies a fault to a machine that is down, and allows the loss of whatever no replica has
// afterwards. If the fault loses only unflushed data, a topic with flush.messages=1 may lose nothing.
func (m *machine) loseData(onlyUnflushed bool, fault func()) {
	before := m.reaches()
	fault()
	after := m.reaches()
	m.lostUnnoticed = true
	others := map[*partitionModel]int64{}
	for _, other := range m.machines {
		if other != m {
			for l, reach := range other.reaches() {
				others[l] = max(others[l], reach)
			}
		}
	}
	for _, l := range m.models {
		partition := m.quorum.image().Partition(l.key)
		if partition == nil {
			continue
		}
		m.require(max(before[l], others[l]) == l.end(), "no replica of %s holds offset %d", l, max(before[l], others[l]))
		if after[l] < before[l] {
			m.note("%s on broker %d now reaches %d, not %d", l, m.id, after[l], before[l])
		}
		if left := max(after[l], others[l]); left < l.end() {
			m.require(!onlyUnflushed || !l.flushing, "a power cut of broker %d loses offset %d of %s, which flushes every write", m.id, left, l)
			l.allowLoss(left)
		}
		for _, p := range m.processes() {
			// Acknowledgements may be on their way to a leader whose own copy no longer counts.
			if leader := p.leaderOf(l); leader != nil && !slices.Contains(partition.Replicas, p.id) {
				l.leaderships[leader.Epoch()].void = true
			}
		}
	}
}

// replicasDropped allows a loss if a reassignment has dropped replicas in favour of one that had lost its
// data unnoticed. The controller cannot tell that from a loss just after the reassignment.
func (l *partitionModel) replicasDropped(partition *metadata.Partition) {
	if !slices.ContainsFunc(slices.Concat(partition.ISR, partition.ELR), func(id int32) bool { return l.machine(id).lostUnnoticed }) {
		return
	}
	var left int64
	for _, id := range partition.Replicas {
		left = max(left, l.machine(id).reaches()[l])
	}
	if left < l.end() {
		l.allowLoss(left)
	}
}

// unsettled says what is still to be done after the faults have ended, or is "".
func (s *sim) unsettled() string {
	image := s.quorum.image()
	for _, m := range s.machines {
		if m.process == nil || !m.process.joined || m.process.applying || m.process.unfinished > 0 || m.process.Image() != image || image.Broker(m.id).State != metadata.Live {
			return fmt.Sprintf("broker %d is not live and current", m.id)
		}
	}
	for deletion := range image.DeletedTopics() {
		return fmt.Sprintf("the deletion of %s waits for %v", deletion.Name, deletion.Pending)
	}
	for _, l := range s.models {
		if reason := l.unsettled(image.Partition(l.key)); reason != "" {
			return fmt.Sprintf("%s %s", l, reason)
		}
	}
	return ""
}

func (l *partitionModel) unsettled(partition *metadata.Partition) string {
	for _, m := range l.machines {
		if assigned := partition != nil && slices.Contains(partition.Replicas, m.id); assigned != (m.process.logs[l.key] != nil) {
			return fmt.Sprintf("is misplaced on broker %d", m.id)
		}
	}
	switch {
	case partition == nil:
		return ""
	case partition.Reassignment != nil || len(partition.ISR) < len(partition.Replicas):
		return "has " + describePartition(partition)
	case slices.ContainsFunc(l.producers, func(p *producer) bool { return p.unacknowledged != nil || p.open }):
		return "has a write that is not acknowledged"
	}
	end := l.machine(partition.Leader).process.logs[l.key].LogEndOffset()
	for _, id := range partition.Replicas {
		log := l.machine(id).process.logs[l.key]
		if _, corrupt := log.FirstCorruptOffset(); corrupt || log.LogEndOffset() != end || log.HighWatermark() != end {
			return fmt.Sprintf("ends at %d, but broker %d has %d, of which %d is committed; corrupt: %t", end, id, log.LogEndOffset(), log.HighWatermark(), corrupt)
		}
	}
	return ""
}

// checkViews requires a read_committed consumer of each replica to see what the model says. It reports false
// if a read has found corruption, which the cluster must then repair first.
func (s *sim) checkViews() (readable bool) {
	for _, l := range s.models {
		for _, p := range s.processes() {
			log := p.logs[l.key]
			if log == nil {
				continue
			}
			got, readable := l.consume(log)
			if !readable {
				return false
			}
			if want := l.expectedView(log.LogStartOffset()); !l.lossy {
				s.require(log.LastStableOffset() == log.LogEndOffset(), "%s has a transaction open from %d on broker %d", l, log.LastStableOffset(), p.id)
				s.require(maps.Equal(got, want), "a consumer of %s on broker %d would see\n%v, not\n%v", l, p.id, got, want)
			}
		}
	}
	return true
}
