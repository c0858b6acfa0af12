//go:build compat

package differential_test

import "github.com/twmb/franz-go/pkg/kmsg"

func (s *caseRun) readCommitted(topic string, offset int64) *kmsg.FetchRequest {
	return with(s.fetchRequest(topic, 0, offset), func(r *fetchRequest) { r.IsolationLevel = 1 })
}

func produceInTransaction(s *caseRun) {
	if s.version < batchVersion {
		return
	}
	s.inEachTxnVersion(func(s *caseRun) {
		topic, p := s.ownTopic("topic"), s.transactor("id")
		s.checkOtherProducers(p, func(p transactor) kmsg.Request { return s.transactionalWrite(p, topic, 0) })
		s.check("no transactional ID", with(s.transactionalWrite(p, topic, 0), func(r *kmsg.ProduceRequest) { r.TransactionID = nil }))
		if s.txnV1 {
			s.check("write without adding", s.transactionalWrite(p, topic, 0))
		}
		s.addPartition(p, topic)
		s.check("first write", s.transactionalWrite(p, topic, 0))
		s.check("second write", s.transactionalWrite(p, topic, 3))
		s.check("repeated write", s.transactionalWrite(p, topic, 3))
		s.check("gap in a transaction", s.transactionalWrite(p, topic, 9))
		s.check("plain write during a transaction", s.produceRequest(topic, 0, edited(func(b *kmsg.RecordBatch) {
			b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.producer, p.epoch, 6
		})))
		s.onTransactions().check("what was enrolled", p.describe())

		next := s.finish(p, commit)
		s.check("write after the end", s.transactionalWrite(p, topic, 6))
		s.addPartition(next, topic)
		s.check("next transaction continues the sequence", s.transactionalWrite(next, topic, 6))
		s.check("repeat of sequence 0 in the next transaction", s.transactionalWrite(next, topic, 0))
		s.check("what was stored", s.fetchRequest(topic, 0, 0))

		late := s.transactor("late")
		s.addPartition(late, topic)
		s.check("first write in mid-sequence", s.transactionalWrite(late, topic, 3))
	})
}

// interleave fills a topic with two aborted transactions around a committed one (offsets 0 to 11), plain
// records (12 to 14), an open transaction (15 to 17), whose producer it returns, and later plain records.
func (s *caseRun) interleave(topic string) transactor {
	first, second := s.open("first", topic), s.open("second", topic)
	s.finish(s.open("third", topic), abort)
	s.finish(second, commit)
	s.finish(first, abort)
	s.must(s.produceRequest(topic, 0, threeRecords.encode()))
	open := s.open("open", topic)
	s.must(s.produceRequest(topic, 0, batch{times: []int64{500}}.encode()))
	return open
}

func fetchInIsolation(s *caseRun) {
	topic := s.ownTopic("topic")
	open := s.interleave(topic)
	s.check("uncommitted", s.fetchRequest(topic, 0, 0))
	s.check("committed", s.readCommitted(topic, 0))
	s.check("committed, between two aborts", s.readCommitted(topic, 10))
	s.check("committed, after the aborts", s.readCommitted(topic, 12))
	s.check("committed, at the stable offset", s.readCommitted(topic, 15))
	s.check("committed, past the stable offset", s.readCommitted(topic, 18))
	waiting := s.begin(with(s.readCommitted(topic, 15), func(r *fetchRequest) { r.MinBytes, r.MaxWaitMillis = 1, 600_000 }))
	s.finish(open, commit)
	s.note("woken by a commit", waiting())
}

func listOffsetsInIsolation(s *caseRun) {
	topic := s.ownTopic("topic")
	open := s.interleave(topic)
	check := func(label string, timestamp int64) {
		s.check("uncommitted "+label, listOffsetsRequest(topic, 0, timestamp))
		s.check("committed "+label, with(listOffsetsRequest(topic, 0, timestamp), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 }))
	}
	check("latest", latest)
	check("time of an aborted record", epoch+2)
	check("time of a marker", epoch+400)
	s.finish(open, abort)
	check("latest after the abort", latest)
}

func (s *caseRun) commitInTxn(p transactor, m classicMember, topic string, partition int32, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch,
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, TopicID: s.topicIDs[topic], Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: partition, Offset: offset, Metadata: new("note")},
		}}},
	}
}

// addOffsets sends AddOffsetsToTxn if the case uses transaction protocol version 1. In version 2 the commit
// does that itself.
func (s *caseRun) addOffsets(p transactor) {
	if s.txnV1 {
		s.onTransactions().must(p.addOffsets("any"))
	}
}

func txnOffsetCommit(s *caseRun) {
	s.onCoordinator().inEachTxnVersion(func(s *caseRun) {
		p, m := s.transactor("id"), classicMember{group: s.named("group"), generation: -1}
		checkOffsets := func(label string) {
			s.check(label, s.offsetFetchRequest(m.group, sharedTopic, 0, 1))
			s.check(label+", stable", with(s.offsetFetchRequest(m.group, sharedTopic, 0, 1), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true }))
		}
		s.checkOtherProducers(p, func(p transactor) kmsg.Request { return s.commitInTxn(p, m, sharedTopic, 0, 1) })
		s.check("without adding", s.commitInTxn(p, m, sharedTopic, 0, 2))
		s.addOffsets(p)
		s.check("in a transaction", s.commitInTxn(p, m, sharedTopic, 0, 3))
		s.check("unknown topic", s.commitInTxn(p, m, absentTopic, 0, 3))
		s.check("unknown partition", s.commitInTxn(p, m, sharedTopic, 3, 3))
		s.offCoordinator().check("wrong broker", s.commitInTxn(p, m, sharedTopic, 0, 3))
		checkOffsets("pending")
		next := s.finish(p, commit)
		checkOffsets("committed")
		s.check("after the end", s.commitInTxn(p, m, sharedTopic, 0, 4))
		s.addOffsets(next)
		s.check("next transaction", s.commitInTxn(next, m, sharedTopic, 0, 5))
		s.finish(next, abort)
		checkOffsets("aborted")
	})
}

func txnOffsetCommitAsMember(s *caseRun) {
	s.onCoordinator().inEachTxnVersion(func(s *caseRun) {
		p := s.transactor("id")
		s.addOffsets(p)
		check := func(label string, m classicMember) { s.check(label, s.commitInTxn(p, m, sharedTopic, 0, 1)) }
		classic, member := s.stable("classic", nil), s.consuming("consumer")
		for _, m := range []classicMember{classic, {group: member.group, id: member.id, generation: member.epoch}} {
			kind := m.group[len(s.prefix):]
			check(kind+" member", m)
			check(kind+" member at a future generation", m.at(m.generation+1))
			check("unknown "+kind+" member", m.as(stranger))
			check("outsider of a "+kind+" group", m.as("").at(-1))
		}
		check("static member under another ID", s.stable("static", new("instance")).as(stranger))
		check("member of an unknown group", classic.in(s.named("absent")))
		check("before the assignment", s.joined("joining", nil))
	})
}

func describeProducersRequest(topic string, partitions ...int32) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: partitions}}}
}

func describeProducers(s *caseRun) {
	s.inEachTxnVersion(func(s *caseRun) {
		topic := s.ownTopic("topic")
		s.fill(topic)
		s.check("no producers", describeProducersRequest(topic, 0))
		p := s.open("id", topic)
		s.check("open transaction", describeProducersRequest(topic, 0))
		s.finish(p, commit)
		s.check("ended transaction", describeProducersRequest(topic, 0))
	})
	s.check("unknown topic", describeProducersRequest(absentTopic, 0))
	s.check("illegal topic name", describeProducersRequest("not legal!", 0))
	s.check("unknown partition", describeProducersRequest(sharedTopic, 3))
	s.check("from a follower", describeProducersRequest(sharedTopic, 2))
	s.check("from a broker without a replica", describeProducersRequest(remoteTopic, 0))
	s.check("no topics", &kmsg.DescribeProducersRequest{})
}

func (p transactor) mark(outcome bool, topic string, partition int32) *kmsg.WriteTxnMarkersRequest {
	return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.producer, ProducerEpoch: p.epoch, Committed: outcome,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: []int32{partition}}},
	}}}
}

func writeTxnMarkers(s *caseRun) {
	s.inEachTxnVersion(func(s *caseRun) {
		topic := s.ownTopic("topic")
		p := s.open("id", topic)
		s.check("old producer epoch", p.after(-1).mark(abort, topic, 0))
		s.check("unknown topic", p.mark(abort, absentTopic, 0))
		s.check("unknown partition", p.mark(abort, topic, 1))
		s.check("on a follower", p.mark(abort, sharedTopic, 2))
		s.check("on a broker without a replica", p.mark(abort, remoteTopic, 0))
		s.check("abort", p.mark(abort, topic, 0))
		s.check("what was aborted", s.readCommitted(topic, 0))
		s.check("old coordinator epoch", with(p.mark(abort, topic, 0), func(r *kmsg.WriteTxnMarkersRequest) { r.Markers[0].CoordinatorEpoch = -1 }))
		s.check("repeated abort", p.mark(abort, topic, 0))
		s.check("after a repeated marker", listOffsetsRequest(topic, 0, latest))
		s.check("unknown producer", p.impostor().mark(abort, topic, 0))
		s.check("commit", s.open("other", topic).mark(commit, topic, 0))
	})
	s.check("no markers", &kmsg.WriteTxnMarkersRequest{})
}
