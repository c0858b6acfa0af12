package simulation

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// crash kills the machine's process, if it has one.
func (m *machine) crash() {
	if m.process != nil {
		m.note("broker %d is killed", m.id)
		m.process.kill()
	}
}

// cutPower keeps each unsynced write with the given probability.
func (m *machine) cutPower(survival float64) {
	m.note("broker %d loses power", m.id)
	if m.process != nil {
		m.process.silent = true
		m.process.kill()
	}
	m.loseData(true, func() { m.disk = m.disk.CutPower(m.random, survival) })
}

func (m *machine) wipe() {
	m.crash()
	m.note("broker %d is wiped", m.id)
	m.loseData(false, m.replaceDisk)
}

func (m *machine) deleteLog(l *partitionModel) {
	m.crash()
	m.note("broker %d loses the directory %s", m.id, l.dir)
	m.loseData(false, func() { _ = m.disk.Remove(path.Join(simDataDir, l.dir)) })
}

func changesDisk(op memfs.Op) bool { return op != memfs.Open && op != memfs.Read && op != memfs.Space }

// crashAmid kills the process just before one of its next operations on a log's files. The journal ties
// all logs together, so with it that is any file.
func (p *simProcess) crashAmid(l *partitionModel, operations int, then func()) {
	dir, disk := path.Join(simDataDir, l.dir), p.disk
	if p.journaled {
		dir = simDataDir
	}
	var mu sync.Mutex
	disk.SetHook(func(op memfs.Op, file string) error {
		mu.Lock()
		defer mu.Unlock()
		if !changesDisk(op) || !strings.HasPrefix(file+"/", dir+"/") {
			return nil
		}
		if operations--; operations == -1 && !p.doomed.Swap(true) {
			frozen := disk.Kill()
			p.ask("crash in "+dir, func() {
				p.interrupt(func() {
					p.note("broker %d dies before it can %s %s", p.id, op, file)
					if p.alive() {
						p.kill()
					}
					p.disk.Rewind(dir, frozen)
					then()
				})
			})
		}
		return nil
	})
}

func (p *simProcess) failDisk() {
	p.note("the disk of broker %d fails", p.id)
	p.failing[p] = true
	p.disk.SetHook(func(op memfs.Op, _ string) error {
		if changesDisk(op) {
			return syscall.EIO
		}
		return nil
	})
}

// flipBit corrupts a committed batch on a machine that is down, provided that the other replicas have
// every record to repair it from.
func (m *machine) flipBit(l *partitionModel) {
	partition := m.quorum.image().Partition(l.key)
	others := filter(partition.OriginalReplicas(), func(id int32) bool { return id != m.id })
	lacking := slices.ContainsFunc(others, func(id int32) bool { return m.machine(id).reaches()[l] < l.end() })
	dir := path.Join(simDataDir, l.dir)
	entries, _ := m.disk.List(dir) // none if the broker has no such log
	segments := filter(entries, func(e vfs.Entry) bool { return strings.HasSuffix(e.Name, ".log") })
	if len(others) == 0 || lacking || len(segments) == 0 || partition.Reassignment != nil {
		return
	}
	file := path.Join(dir, oneOf(m.clock, segments...).Name)
	data, _ := vfs.ReadFile(m.disk, file)
	var batches []batch.Batch
	for b, rest, err := batch.Next(data); err == nil && b.LastOffset() < l.end(); b, rest, err = batch.Next(rest) {
		batches = append(batches, b)
	}
	if len(batches) == 0 {
		return
	}
	// The first bytes of a batch are chosen more often, because its checksum does not cover them.
	victim := m.random.IntN(len(batches))
	within := m.random.IntN(oneOf(m.clock, 17, batches[victim].Size()))
	if l.compacted && within == 7 {
		return // a small change of the base offset may keep a batch within its gap, which nothing detects
	}
	at := len(slices.Concat(batches[:victim]...)) + within
	m.note("byte %d of %s on broker %d is corrupted", at, file, m.id)
	data[at] ^= 1 << m.random.IntN(8)
	m.require(vfs.ReplaceFile(m.disk, file, data) == nil, "cannot write %s", file)
	m.corruptOn = m
}

// mayLoseData reports false while a corrupt log still needs the other replicas for its repair.
func (s *sim) mayLoseData() bool {
	m := s.corruptOn
	if m != nil && m.process != nil && m.process.joined && !slices.ContainsFunc(m.process.logManager.Logs(), isCorrupt) {
		s.corruptOn = nil
	}
	return s.corruptOn == nil
}

func isCorrupt(log *storage.Log) bool {
	_, readable := readRecords(log, 0, log.LogEndOffset())
	_, corrupt := log.FirstCorruptOffset()
	return corrupt || !readable
}

// sever cuts routes until the function that it returns is called.
func (s *sim) sever(routes ...route) (heal func()) {
	s.note("the routes %v are cut", routes)
	for _, r := range routes {
		s.cut[r]++
	}
	return sync.OnceFunc(func() {
		s.note("the routes %v are back", routes)
		for _, r := range routes {
			s.cut[r]--
		}
		s.release()
	})
}

// around lists the routes between some hosts and all the others.
func (s *sim) around(hosts ...int32) (routes []route) {
	for other := range int32(len(s.machines) + 1) {
		for _, host := range hosts {
			if !slices.Contains(hosts, other) {
				routes = append(routes, route{host, other}, route{other, host})
			}
		}
	}
	return routes
}

func (s *sim) pause(id int32) (resume func()) {
	s.note("broker %d pauses", id)
	s.paused[id] = true
	return func() {
		s.note("broker %d resumes", id)
		s.paused[id] = false
		s.release()
	}
}

func (s *sim) loseQuorum() (regain func()) {
	s.note("the controller is gone")
	s.quorum.outages++
	return func() {
		s.note("there is a new controller")
		s.quorum.outages--
		s.quorum.activate()
		s.quorum.completeReassignments()
	}
}

func (s *sim) createTopic(name string, configs map[string]string, assignment ...[]int32) []*partitionModel {
	s.topicIDs++
	id := metadata.TopicID{s.topicIDs}
	topic := decide.NewTopic{Name: name, Partitions: -1, ReplicationFactor: -1, Assignment: assignment, Configs: configs}
	var created []*partitionModel
	for index := range int32(len(assignment)) {
		created = append(created, &partitionModel{
			sim: s, key: metadata.TopicIDPartition{Topic: id, Partition: index}, topic: name, dir: dirName(name, index),
			compacted: configs["cleanup.policy"] == "compact", expiring: configs["retention.bytes"] != "", flushing: cmp.Or(configs["flush.messages"], "1") == "1",
			offsets: map[string]int64{}, leaderships: map[int32]*leadership{}, compared: map[*storage.Log]int64{},
		})
	}
	s.note("topic %s is created with %v", name, configs)
	s.models = append(s.models, created...)
	_ = s.quorum.submit(decisionOf(decide.CreateTopics, decide.CreateTopicsRequest{Topics: []decide.TopicCreation{{ID: id, Topic: topic}}}))
	for _, l := range created {
		l.deleted = s.quorum.image().Topic(id) == nil
	}
	return created
}

func (l *partitionModel) deleteTopic() {
	if l.quorum.submit(decisionOf(decide.DeleteTopics, []metadata.TopicID{l.key.Topic})) == nil {
		l.note("topic %s is deleted", l.topic)
		for _, sibling := range l.models {
			sibling.deleted = sibling.deleted || sibling.key.Topic == l.key.Topic
		}
	}
}

func (l *partitionModel) ref() decide.TopicPartition {
	return decide.TopicPartition{Topic: l.topic, Partition: l.key.Partition}
}

// reassign starts a reassignment or, with no target, cancels the one in progress.
func (l *partitionModel) reassign(target ...int32) {
	l.note("%s is reassigned to %v", l, target)
	l.quorum.decidePlanned(decisionOf(decide.Reassign, decide.ReassignRequest{Reassignments: []decide.Reassignment{{Partition: l.ref(), Target: target, Cancel: len(target) == 0}}}))
}

func (l *partitionModel) configure(key, value string) {
	l.note("topic %s gets %s=%s", l.topic, key, value)
	alteration := decide.ConfigChange{Resource: metadata.Resource{Kind: metadata.TopicResource, Name: l.topic}, Edits: []decide.ConfigEdit{{Key: key, Value: value}}}
	_ = l.quorum.submit(decisionOf(decide.AlterConfigs, decide.AlterConfigsRequest{Changes: []decide.ConfigChange{alteration}}))
	for _, sibling := range l.models {
		sibling.flushing = sibling.flushing && (sibling.key.Topic != l.key.Topic || key != "flush.messages")
	}
}

func (l *partitionModel) electPreferred() {
	l.quorum.decidePlanned(decisionOf(decide.ElectLeaders, decide.ElectionRequest{Partitions: []decide.TopicPartition{l.ref()}}))
}

// electUnclean asks for an unclean election, by which the operator accepts the loss of whatever the live
// replicas lack.
func (l *partitionModel) electUnclean() {
	partition := l.quorum.image().Partition(l.key)
	if partition.Leader != metadata.NoBroker {
		return
	}
	l.quorum.askLogEnds(partition, filter(partition.Replicas, l.quorum.isLive), func(answers decide.LogEndQuery) {
		if l.quorum.image().Partition(l.key) != partition || !l.mayLoseData() {
			return
		}
		request := decide.ElectionRequest{Partitions: []decide.TopicPartition{l.ref()}, Unclean: true, Queries: decide.LogEndQueries{l.key: answers}}
		if _ = l.quorum.submit(decisionOf(decide.ElectLeaders, request)); l.quorum.image().Partition(l.key) != partition {
			l.allowLoss(0)
			l.uncleanEpoch = l.quorum.image().Partition(l.key).LeaderEpoch
			for r := range maps.Values(l.leaderships) {
				r.void = true
			}
		}
	})
}
