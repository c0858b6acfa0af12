//go:build compat

package differential_test

import (
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	transactionKey    = 1 // the type of coordinator
	transactionalFlag = 0x10
	commit, abort     = true, false
)

// lastOriginalVersions are the last in which a client itself adds partitions to a transaction,
// and keeps its epoch from one transaction to the next.
var lastOriginalVersions = map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.EndTxn: 4, kmsg.TxnOffsetCommit: 4}

// lastAddPartitionsOfClients is the last version of AddPartitionsToTxn that is not meant for brokers.
const lastAddPartitionsOfClients = 3

// inEachTxnVersion runs a case in each transaction protocol to which the version under test belongs.
func (s *caseRun) inEachTxnVersion(run func(*caseRun)) {
	original, second := *s, *s
	original.txnV1, original.prefix = true, s.prefix+"original-"
	last, decides := lastOriginalVersions[s.api]
	if !decides || s.version <= last {
		run(&original)
	}
	if adds := s.api == kmsg.AddPartitionsToTxn || s.api == kmsg.AddOffsetsToTxn; !adds && (!decides || s.version > last) {
		run(&second)
	}
}

func (s *caseRun) onTransactions() *caseRun  { return s.on(s.system.transactionCoordinator) }
func (s *caseRun) offTransactions() *caseRun { return s.on(3 - s.system.transactionCoordinator) }

// transactor is a transactional producer, as the coordinator's last answer left it.
type transactor struct {
	id       string
	producer int64
	epoch    int16
}

func (p transactor) named(id string) transactor {
	p.id = id
	return p
}

func (p transactor) after(epochs int16) transactor {
	p.epoch += epochs
	return p
}

func (p transactor) impostor() transactor {
	p.producer += 1 << 40
	return p
}

func initRequest(id string, timeoutMillis int32) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: timeoutMillis, ProducerID: -1, ProducerEpoch: -1}
}

const longTimeout = 600_000

func (p transactor) reinit() *kmsg.InitProducerIDRequest {
	return with(initRequest(p.id, longTimeout), func(r *kmsg.InitProducerIDRequest) { r.ProducerID, r.ProducerEpoch = p.producer, p.epoch })
}

func (p transactor) add(topic string, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: topic, Partitions: partitions}},
		}},
	}
}

func (p transactor) addOffsets(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Group: group}
}

func (p transactor) end(outcome bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Commit: outcome}
}

func (p transactor) describe() *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.id}}
}

// transactor starts a producer at epoch 1, so that cases can also send an older epoch.
func (s *caseRun) transactor(name string) transactor {
	s.start(name, longTimeout)
	return s.start(name, longTimeout)
}

func (s *caseRun) start(name string, timeoutMillis int32) transactor {
	started := s.onTransactions().untilAccepted(initRequest(s.named(name), timeoutMillis)).(*kmsg.InitProducerIDResponse)
	return transactor{s.named(name), started.ProducerID, started.ProducerEpoch}
}

// transactionalWrite is three records for partition 0.
func (s *caseRun) transactionalWrite(p transactor, topic string, sequence int32) *kmsg.ProduceRequest {
	request := s.produceRequest(topic, 0, edited(func(b *kmsg.RecordBatch) {
		b.Attributes, b.ProducerID, b.ProducerEpoch, b.FirstSequence = transactionalFlag, p.producer, p.epoch, sequence
	}))
	request.TransactionID = &p.id
	return request
}

// addPartition sends AddPartitionsToTxn for partition 0 if the case uses transaction protocol version 1. In
// version 2 the write does that itself.
func (s *caseRun) addPartition(p transactor, topic string) {
	if s.txnV1 {
		s.onTransactions().must(p.add(topic, 0))
	}
}

// open writes to a topic that broker 1 leads, and returns the producer, whose transaction stays open.
func (s *caseRun) open(name, topic string) transactor {
	p := s.transactor(name)
	s.addPartition(p, topic)
	s.on(1).must(s.transactionalWrite(p, topic, 0))
	return p
}

// finish ends a transaction, waits for its markers and returns the producer of the next one.
func (s *caseRun) finish(p transactor, outcome bool) transactor {
	s.onTransactions().must(p.end(outcome))
	return s.settled(p)
}

// settled waits until no transaction of the ID is open or ending, and returns its producer.
func (s *caseRun) settled(p transactor) transactor {
	state := func(r kmsg.Response) kmsg.DescribeTransactionsResponseTransactionState {
		return r.(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
	}
	last := state(s.onTransactions().until(p.describe(), func(r kmsg.Response) bool {
		return state(r).State != "Ongoing" && !strings.HasPrefix(state(r).State, "Prepare")
	}))
	require.Zero(s.t, last.ErrorCode)
	return transactor{p.id, last.ProducerID, last.ProducerEpoch}
}

// checkOtherProducers sends, as other producers, a request that only the transactional ID's current producer
// may send.
func (s *caseRun) checkOtherProducers(p transactor, request func(transactor) kmsg.Request) {
	s.check("old producer epoch", request(p.after(-1)))
	s.check("future producer epoch", request(p.after(5)))
	s.check("another producer", request(p.impostor()))
	s.check("unknown transactional ID", request(p.named(s.named("absent"))))
	s.check("empty transactional ID", request(p.named("")))
}

func (s *caseRun) awaitTransactionCoordinator() int32 {
	find := findCoordinatorRequest(transactionKey, "any")
	found := s.untilAccepted(find).(*kmsg.FindCoordinatorResponse).Coordinators[0].NodeID
	s.on(3 - found).untilAccepted(find)
	s.on(found).untilAccepted(initRequest("any", longTimeout))
	return found
}

func findTransactionCoordinator(s *caseRun) {
	if s.version < 1 {
		return
	}
	// This is the broker that the answers are to call the coordinator.
	s.system = with(new(*s.system), func(y *system) { y.coordinator = y.transactionCoordinator })
	s.check("transaction", findCoordinatorRequest(transactionKey, "one"))
	s.on(2).check("several transactions", findCoordinatorRequest(transactionKey, "one", "two"))
	s.check("empty transactional ID", findCoordinatorRequest(transactionKey, ""))
}
