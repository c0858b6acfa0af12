// Package state is the state machine of one transactional ID, and its record in __transaction_state.
// It does no I/O and reads no clock.
//
// Each transition is a method of [Transaction], whose receiver is nil for an unknown ID. It returns
// the next state to store, or the same pointer if nothing changes. A Transaction is never modified.
// The states follow each other in this order:
//
//	Empty -> Ongoing -> PrepareCommit -> CompleteCommit -> Ongoing ...
//	                 -> PrepareAbort  -> CompleteAbort  -> Ongoing ...
package state

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// The states, numbered as Kafka stores them.
const (
	Empty          = kmsg.TransactionStateEmpty
	Ongoing        = kmsg.TransactionStateOngoing
	PrepareCommit  = kmsg.TransactionStatePrepareCommit
	PrepareAbort   = kmsg.TransactionStatePrepareAbort
	CompleteCommit = kmsg.TransactionStateCompleteCommit
	CompleteAbort  = kmsg.TransactionStateCompleteAbort
)

// ErrNeedsProducerID tells the caller to run the same transition again with Inputs.NewProducerID set.
var ErrNeedsProducerID = errors.New("a new producer ID is needed")

// Inputs is everything outside the Transaction that a transition depends on.
type Inputs struct {
	// Now is in Unix milliseconds.
	Now int64
	// NewProducerID is an unused producer ID, or -1.
	NewProducerID int64
}

// Producer is a producer ID with its epoch.
type Producer struct {
	ID    int64 `cbor:"1,keyasint"`
	Epoch int16 `cbor:"2,keyasint"`
}

// NoProducer is what a client sends before it has a producer ID.
var NoProducer = Producer{-1, -1}

// TopicPartition names a partition by topic name, as Kafka's record does.
type TopicPartition struct {
	Topic     string `cbor:"1,keyasint"`
	Partition int32  `cbor:"2,keyasint"`
}

func (p TopicPartition) compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Partition, other.Partition))
}

// Transaction is the state of one transactional ID.
type Transaction struct {
	// Producer is the ID and epoch that the transaction's markers carry.
	Producer Producer
	// Previous is the ID and epoch that the same client had before the last epoch bump. A request that
	// carries it is a retry whose response was lost. It is NoProducer if the bump fenced the client.
	Previous Producer
	// NextProducerID replaces Producer.ID once the markers have used that ID's last epoch. It is
	// otherwise -1.
	NextProducerID int64
	TimeoutMs      int32
	State          kmsg.TransactionState
	// Partitions is sorted.
	Partitions []TopicPartition
	// Started and Updated are in Unix milliseconds. Updated never decreases, and increases with each
	// decision to commit or abort, so that it can order markers and verifications.
	Started, Updated int64
}

// ClientProducer returns the ID and epoch that the client must use next.
func (t *Transaction) ClientProducer() Producer {
	if t.NextProducerID >= 0 {
		return Producer{t.NextProducerID, 0}
	}
	return t.Producer
}

// IsPrepared reports whether the transaction is in PrepareCommit or PrepareAbort: its outcome is
// decided, but its markers may not all be written.
func (t *Transaction) IsPrepared() bool { return t.State == PrepareCommit || t.State == PrepareAbort }

// Marker returns the marker for each partition of a prepared transaction.
func (t *Transaction) Marker(coordinatorEpoch int32) batch.Marker {
	return batch.Marker{
		ProducerID: t.Producer.ID, ProducerEpoch: t.Producer.Epoch, Commit: t.State == PrepareCommit,
		CoordinatorEpoch: coordinatorEpoch, Timestamp: t.Updated,
	}
}

// InitProducerID starts a producer with a new epoch. A client that claims an ID and epoch is
// recovering from an error (KIP-360). One that claims NoProducer is new, and fences the previous
// producer.
//
// An open transaction is aborted first. The result is then both a new state and
// CONCURRENT_TRANSACTIONS, and the request must be retried.
func (t *Transaction) InitProducerID(in Inputs, claimed Producer, timeoutMs int32) (*Transaction, error) {
	switch {
	case t == nil && in.NewProducerID < 0:
		return nil, ErrNeedsProducerID
	case t == nil:
		return &Transaction{Producer: Producer{in.NewProducerID, 0}, Previous: claimed, NextProducerID: -1, TimeoutMs: timeoutMs, Started: -1, Updated: in.Now}, nil
	case claimed != NoProducer && claimed != t.ClientProducer() && claimed != t.Previous:
		return t, fenced(claimed, t)
	case t.IsPrepared():
		return t, kerr.ConcurrentTransactions
	case claimed != NoProducer && claimed == t.Previous:
		return t, nil
	}
	next, err := t.bumpEpoch(in, claimed)
	if err != nil {
		return t, err
	}
	if t.State == Ongoing {
		return t.prepare(next, false), kerr.ConcurrentTransactions
	}
	next.Producer, next.NextProducerID = next.ClientProducer(), -1
	next.State, next.TimeoutMs, next.Started = Empty, timeoutMs, -1
	return next, nil
}

// AddPartitions adds partitions to the open transaction, or begins one with them.
func (t *Transaction) AddPartitions(in Inputs, from Producer, partitions []TopicPartition) (*Transaction, error) {
	if err := t.checkWritable(from); err != nil {
		return t, err
	}
	if t.State == Ongoing && t.includes(partitions) {
		return t, nil
	}
	next := t.clone(in)
	next.Partitions = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(t.Partitions, partitions)), TopicPartition.compare))
	if t.State != Ongoing {
		next.State, next.Started = Ongoing, in.Now
	}
	return next, nil
}

// Verify rejects a write to a partition that is not in the producer's open transaction (KIP-890). No
// marker would ever follow such a write, so it would hold back the last stable offset for good.
func (t *Transaction) Verify(from Producer, partition TopicPartition) error {
	if err := t.checkWritable(from); err != nil {
		return err
	}
	if t.State != Ongoing || !t.includes([]TopicPartition{partition}) {
		return kafkaerr.New(kerr.TransactionAbortable, "partition %d of %s is not in an open transaction", partition.Partition, partition.Topic)
	}
	return nil
}

// EndV1 prepares a commit or abort in the original transaction protocol, which keeps the epoch.
func (t *Transaction) EndV1(in Inputs, from Producer, commit bool) (*Transaction, error) {
	switch err := t.checkProducer(from); {
	case err != nil:
		return t, err
	case t.State == Ongoing:
		return t.prepare(t.clone(in), commit), nil
	default:
		return t, t.checkRetriedEnd(commit)
	}
}

// EndV2 prepares a commit or abort in transaction version 2 (KIP-890). It bumps the epoch, so that a
// late request from this transaction cannot affect the next one.
func (t *Transaction) EndV2(in Inputs, from Producer, commit bool) (*Transaction, error) {
	if t != nil && from == t.Previous && from != NoProducer && t.State != Ongoing && t.State != Empty {
		if commit && (t.State == PrepareAbort || t.State == CompleteAbort) {
			// The transaction has timed out. Kafka Streams recovers from PRODUCER_FENCED, but treats
			// INVALID_TXN_STATE as fatal.
			return t, fenced(from, t)
		}
		return t, t.checkRetriedEnd(commit)
	}
	if err := t.checkWritable(from); err != nil {
		return t, err
	}
	// A client cannot know whether its first write arrived, so it may abort a transaction that never
	// began. It may not commit one.
	if t.State != Ongoing && commit {
		return t, kafkaerr.New(kerr.InvalidTxnState, "no transaction is open, so none can be committed")
	}
	next, err := t.bumpEpoch(in, from)
	if err != nil {
		return t, err
	}
	if t.State != Ongoing {
		next.Started = in.Now
	}
	return t.prepare(next, commit), nil
}

// AbortIfTimedOut prepares to abort a transaction that is open past its timeout. It bumps the epoch,
// so that the producer cannot continue unaware. The producer may recover with InitProducerID, because
// no other has replaced it.
func (t *Transaction) AbortIfTimedOut(in Inputs) (*Transaction, error) {
	if t == nil || !t.TimedOut(in.Now) {
		return t, nil
	}
	next, err := t.bumpEpoch(in, t.Producer)
	if err != nil {
		return t, err
	}
	return t.prepare(next, false), nil
}

// TimedOut reports whether the transaction is open past its timeout.
func (t *Transaction) TimedOut(now int64) bool {
	return t.State == Ongoing && now-t.Started > int64(t.TimeoutMs)
}

// Expired reports whether the transactional ID has been unused for afterMs, so that it may be
// removed.
func (t *Transaction) Expired(now, afterMs int64) bool {
	return t.State != Ongoing && !t.IsPrepared() && now-t.Updated >= afterMs
}

// Complete returns the state that follows a prepared transaction once all its markers are committed.
func (t *Transaction) Complete(in Inputs) *Transaction {
	next := t.clone(in)
	next.Producer, next.NextProducerID, next.Partitions, next.State = t.ClientProducer(), -1, nil, CompleteAbort
	if t.State == PrepareCommit {
		next.State = CompleteCommit
	}
	return next
}

// checkProducer checks that a request comes from the current producer.
func (t *Transaction) checkProducer(from Producer) error {
	switch {
	case t == nil || from.ID != t.ClientProducer().ID && from.ID != t.Producer.ID:
		return kafkaerr.New(kerr.InvalidProducerIDMapping, "producer %d does not hold this transactional ID", from.ID)
	case from != t.ClientProducer():
		return fenced(from, t)
	}
	return nil
}

// checkWritable is checkProducer, and also rejects a request while the last transaction's markers are
// being written.
func (t *Transaction) checkWritable(from Producer) error {
	if err := t.checkProducer(from); err != nil {
		return err
	}
	if t.IsPrepared() {
		return kerr.ConcurrentTransactions
	}
	return nil
}

func fenced(from Producer, t *Transaction) error {
	return kafkaerr.New(kerr.ProducerFenced, "producer %d with epoch %d has been replaced by %d with epoch %d, or its transaction timed out",
		from.ID, from.Epoch, t.ClientProducer().ID, t.ClientProducer().Epoch)
}

// checkRetriedEnd accepts a retried EndTxn if it asks for the outcome that the transaction already
// has.
func (t *Transaction) checkRetriedEnd(commit bool) error {
	if committed := t.State == PrepareCommit || t.State == CompleteCommit; t.State == Empty || committed != commit {
		return kafkaerr.New(kerr.InvalidTxnState, "the transaction is in state %s", t.State)
	}
	return nil
}

func (t *Transaction) includes(partitions []TopicPartition) bool {
	return !slices.ContainsFunc(partitions, func(p TopicPartition) bool {
		_, found := slices.BinarySearchFunc(t.Partitions, p, TopicPartition.compare)
		return !found
	})
}

// clone returns a copy to make the next state from, with Updated advanced to the current time.
func (t *Transaction) clone(in Inputs) *Transaction {
	next := *t
	next.Updated = max(t.Updated, in.Now)
	return &next
}

// bumpEpoch returns a clone with the next epoch. A client is never given the highest epoch, which is
// kept for the markers that fence it. The client gets a new producer ID instead.
func (t *Transaction) bumpEpoch(in Inputs, previous Producer) (*Transaction, error) {
	next := t.clone(in)
	next.Previous = previous
	if next.Producer.Epoch++; next.Producer.Epoch == math.MaxInt16 {
		if in.NewProducerID < 0 {
			return nil, ErrNeedsProducerID
		}
		next.NextProducerID = in.NewProducerID
	}
	return next, nil
}

// prepare puts next, which is a clone of t, into PrepareCommit or PrepareAbort.
func (t *Transaction) prepare(next *Transaction, commit bool) *Transaction {
	next.State, next.Updated = PrepareAbort, max(t.Updated+1, next.Updated)
	if commit {
		next.State = PrepareCommit
	}
	return next
}
