//go:build compat

package differential_test

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// resumeVersion is the first version of InitProducerID in which a producer says who it was.
const resumeVersion = 3

func initTransactions(s *caseRun) {
	s = s.onTransactions()
	id := s.named("id")
	s.check("no timeout", initRequest(id, 0))
	s.check("timeout too long", initRequest(id, 900_001))
	s.offTransactions().check("wrong broker", initRequest(id, longTimeout))
	s.check("new transactional ID", initRequest(id, 900_000))
	s.check("known transactional ID", initRequest(id, longTimeout))
	p := s.settled(transactor{id: id})
	s.check("started again", p.describe())
	if s.version < resumeVersion {
		return
	}
	s.check("resumed", p.reinit())
	s.check("resumed twice", p.reinit())
	s.check("resumed from an old epoch", p.after(-1).reinit())
	s.check("resumed from a future epoch", p.after(5).reinit())
	s.check("resumed by another producer", p.impostor().reinit())
	s.check("resumed under an unknown ID", p.named(s.named("forgotten")).reinit())
}

func initDuringTransaction(s *caseRun) {
	s.inEachTxnVersion(func(s *caseRun) {
		topic := s.ownTopic("topic")
		p := s.open("id", topic)
		s = s.onTransactions()
		answer := s.check("during a transaction", initRequest(p.id, longTimeout))
		if !s.accepted(answer) {
			answer = s.untilAccepted(initRequest(p.id, longTimeout))
		}
		s.note("once the transaction is aborted", answer)
		s.check("fenced producer", p.end(commit))
		s.on(1).check("fenced producer", s.transactionalWrite(p, topic, 3))
		s.on(1).check("aborted by a new producer", s.readCommitted(topic, 0))
		if s.version >= resumeVersion {
			s.check("resumed by a fenced producer", p.reinit())
			s.check("stale epoch during a transaction", s.open("stale", topic).after(-1).reinit())
		}
	})
}

func initAfterTimeout(s *caseRun) {
	if s.version < resumeVersion {
		return
	}
	s = s.onTransactions()
	topic, p := s.ownTopic("topic"), s.start("id", 5000) // Kafka gives its own writes no longer
	s.must(p.add(topic, 0))
	s.settled(p)
	s.check("timed out", p.describe())
	s.check("commit after the timeout", p.end(commit))
	s.check("resumed after a timeout", p.reinit())
}

func addPartitionsToTxn(s *caseRun) {
	topic := s.createTopic(s.named("topic"), [][]int32{{1}, {2}})
	s.inEachTxnVersion(func(s *caseRun) {
		s = s.onTransactions()
		p := s.transactor("id")
		s.checkOtherProducers(p, func(p transactor) kmsg.Request { return p.add(topic, 0) })
		s.offTransactions().check("wrong broker", p.add(topic, 0))
		s.check("unknown topic", p.add(absentTopic, 0))
		s.check("one known and one unknown partition", p.add(topic, 0, 2))
		s.check("internal topic", p.add("__consumer_offsets", 0))
		s.check("nothing was added", p.describe())
		s.check("first partition", p.add(topic, 0))
		s.check("added and new partition", p.add(topic, 0, 1))
		s.check("partition named twice", p.add(topic, 1, 1))
		s.check("no partitions", p.add(topic))
		s.check("what was added", p.describe())
		s.finish(p, commit)
		s.on(2).check("marker without records", s.fetchRequest(topic, 1, 0))
		s.check("next transaction", p.add(topic, 1))
		s.check("what was added", p.describe())
	})
}

func verifyPartitions(s *caseRun) {
	if s.version <= lastAddPartitionsOfClients {
		return
	}
	topic := s.createTopic(s.named("topic"), [][]int32{{1}, {2}})
	s = s.onTransactions()
	p, other := s.transactor("id"), s.transactor("other")
	verify := func(p transactor, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
		return with(p.add(topic, partitions...), func(r *kmsg.AddPartitionsToTxnRequest) { r.Transactions[0].VerifyOnly = true })
	}
	s.check("verify before the transaction", verify(p, 0))
	s.must(p.add(topic, 0))
	s.check("verify an added and another partition", verify(p, 0, 1))
	s.check("verify an unknown partition", verify(p, 0, 2))
	s.checkOtherProducers(p, func(p transactor) kmsg.Request { return verify(p, 0) })
	s.offTransactions().check("wrong broker", verify(p, 0))
	s.check("verify one transaction and add to another", with(verify(p, 1), func(r *kmsg.AddPartitionsToTxnRequest) {
		r.Transactions = append(r.Transactions, other.add(topic, 1).Transactions...)
	}))
	s.check("verifying added nothing", p.describe())
	s.check("what was added", other.describe())
}

func addOffsetsToTxn(s *caseRun) {
	s = s.onTransactions()
	p, group := s.transactor("id"), s.named("group")
	s.checkOtherProducers(p, func(p transactor) kmsg.Request { return p.addOffsets(group) })
	s.offTransactions().check("wrong broker", p.addOffsets(group))
	s.check("nothing was added", p.describe())
	s.check("first group", p.addOffsets(group))
	s.check("same group", p.addOffsets(group))
	s.check("empty group ID", p.addOffsets(""))
	s.check("what was added", p.describe())
}

func endTxn(s *caseRun) {
	s.inEachTxnVersion(func(s *caseRun) {
		topic := s.ownTopic("topic")
		s = s.onTransactions()
		for _, label := range []string{"abort", "commit"} {
			p, outcome := s.open(label, topic), label == "commit"
			s.checkOtherProducers(p, func(p transactor) kmsg.Request { return p.end(outcome) })
			s.offTransactions().check("wrong broker", p.end(outcome))
			s.check(label, p.end(outcome))
			next := s.settled(p)
			s.check("after "+label, p.describe())
			s.check("repeated "+label, p.end(outcome))
			s.check("reversed "+label, p.end(!outcome))
			s.check("commit of nothing after "+label, next.end(commit))
			s.check("abort of nothing after "+label, next.end(abort))
		}
		s.on(1).check("what was stored", s.readCommitted(topic, 0))
		idle := s.transactor("idle")
		s.check("commit before any transaction", idle.end(commit))
		s.check("abort before any transaction", idle.end(abort))
	})
}

func describeTransactions(s *caseRun) {
	s.inEachTxnVersion(func(s *caseRun) {
		request := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.named("absent"), ""}}
		for _, p := range s.transactorsInEachState() {
			request.TransactionalIDs = append(request.TransactionalIDs, p.id)
		}
		s.onTransactions().check("each state", request)
		s.offTransactions().check("wrong broker", request)
	})
	s.check("no IDs", &kmsg.DescribeTransactionsRequest{})
}

func (s *caseRun) transactorsInEachState() []transactor {
	topic := s.ownTopic("topic")
	return []transactor{
		s.transactor("empty"), s.open("ongoing", topic),
		s.finish(s.open("committed", topic), commit), s.finish(s.open("aborted", topic), abort),
	}
}

func listTransactions(s *caseRun) {
	type request = kmsg.ListTransactionsRequest
	producers := s.transactorsInEachState()
	check := func(s *caseRun, label string, change func(*request)) {
		listed := s.do(with(kmsg.NewPtrListTransactionsRequest(), change)).(*kmsg.ListTransactionsResponse)
		listed.TransactionStates = slices.DeleteFunc(listed.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
			return !strings.HasPrefix(t.TransactionalID, s.prefix)
		})
		if len(listed.TransactionStates) == 0 {
			listed.TransactionStates = nil // whether or not other cases have transactions
		}
		s.note(label, listed)
	}
	s = s.onTransactions()
	check(s, "all", func(*request) {})
	check(s.offTransactions(), "another broker", func(*request) {})
	check(s, "by state", func(r *request) { r.StateFilters = []string{"Ongoing", "Empty", "PrepareEpochFence", "Dead"} })
	check(s, "unknown state", func(r *request) { r.StateFilters = []string{"ongoing"} })
	check(s, "by producer", func(r *request) { r.ProducerIDFilters = []int64{producers[1].producer, -7} })
	check(s, "by duration", func(r *request) { r.DurationFilterMillis = 3_600_000 })
	check(s, "by pattern", func(r *request) { r.TransactionalIDPattern = new(".*ted") })
	check(s, "pattern of a part", func(r *request) { r.TransactionalIDPattern = new("ongoing") })
	check(s, "illegal pattern", func(r *request) { r.TransactionalIDPattern = new("(") })
}
