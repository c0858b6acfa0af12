// Package state is the life of a transactional ID as pure transitions. Each takes the present
// Transaction, which is nil for an unknown ID, and returns the next one to store: the same
// pointer if nothing changes. A Transaction is never modified.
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

// ErrNeedsProducerID asks for the same transition again, with Env.SpareID set.
var ErrNeedsProducerID = errors.New("a new producer ID is needed")

// Inputs is what a transition needs from outside.
type Inputs struct {
	// Now is in milliseconds.
	Now int64
	// NewProducerID is an unused producer ID, or -1.
	NewProducerID int64
}

// Producer is who may write under a transactional ID.
type Producer struct {
	ID    int64 `cbor:"1,keyasint"`
	Epoch int16 `cbor:"2,keyasint"`
}

// NoProducer is the Producer of a client that has none yet.
var NoProducer = Producer{-1, -1}

// TopicPartition is named as in Kafka's record.
type TopicPartition struct {
	Topic     string `cbor:"1,keyasint"`
	Partition int32  `cbor:"2,keyasint"`
}

func (p TopicPartition) compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Partition, other.Partition))
}

// Transaction is the state of one transactional ID.
type Transaction struct {
	Producer Producer
	// Previous is what the same client was called before its epoch last rose. It is Nobody if the
	// epoch rose to fence that client. A request from Previous is a repeat whose reply was lost.
	Previous Producer
	// NextProducerID takes over when the markers have used up the last epoch, and is otherwise -1.
	NextProducerID int64
	TimeoutMs      int32
	State          kmsg.TransactionState
	// Partitions is sorted.
	Partitions []TopicPartition
	// Updated never falls, and rises with each decision to commit or abort.
	Started, Updated int64
}

// ClientProducer is the identity that the producer goes on with.
func (t *Transaction) ClientProducer() Producer {
	if t.NextProducerID >= 0 {
		return Producer{t.NextProducerID, 0}
	}
	return t.Producer
}

// IsPrepared reports whether the outcome is decided, and its markers are still to be written.
func (t *Transaction) IsPrepared() bool { return t.State == PrepareCommit || t.State == PrepareAbort }

// Marker is what each partition of an Ending transaction gets.
func (t *Transaction) Marker(coordinatorEpoch int32) batch.Marker {
	return batch.Marker{
		ProducerID: t.Producer.ID, ProducerEpoch: t.Producer.Epoch, Commit: t.State == PrepareCommit,
		CoordinatorEpoch: coordinatorEpoch, Timestamp: t.Updated,
	}
}

// InitProducerID starts a producer. A client that claims an identity recovers from an error; one that
// claims Nobody fences whoever was there. An open transaction is aborted first, which gives a
// next state together with CONCURRENT_TRANSACTIONS.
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

// AddPartitions enrols partitions, and begins a transaction if none is open.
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

// Verify refuses a write to a partition that the producer has not added to its open transaction.
// Nothing would ever end such a write.
func (t *Transaction) Verify(from Producer, partition TopicPartition) error {
	if err := t.checkWritable(from); err != nil {
		return err
	}
	if t.State != Ongoing || !t.includes([]TopicPartition{partition}) {
		return kafkaerr.New(kerr.TransactionAbortable, "partition %d of %s is not in an open transaction", partition.Partition, partition.Topic)
	}
	return nil
}

// EndV1 decides a transaction of the original protocol, in which the epoch stays.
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

// EndV2 decides a transaction of protocol version 2. The epoch rises with the decision,
// so a late request of this transaction cannot touch the next.
func (t *Transaction) EndV2(in Inputs, from Producer, commit bool) (*Transaction, error) {
	if t != nil && from == t.Previous && from != NoProducer && t.State != Ongoing && t.State != Empty {
		if commit && (t.State == PrepareAbort || t.State == CompleteAbort) {
			// It has timed out. Kafka Streams recovers from this error, and dies of INVALID_TXN_STATE.
			return t, fenced(from, t)
		}
		return t, t.checkRetriedEnd(commit)
	}
	if err := t.checkWritable(from); err != nil {
		return t, err
	}
	// A client cannot know whether its first write arrived, so it may abort what never began.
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

// AbortIfTimedOut aborts a transaction that has been open too long. The epoch rises, so that the producer
// cannot go on as if nothing had happened; it may Init again, as nobody has taken its place.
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

// TimedOut reports whether the transaction is open beyond its timeout.
func (t *Transaction) TimedOut(now int64) bool {
	return t.State == Ongoing && now-t.Started > int64(t.TimeoutMs)
}

// Expired reports whether the ID has been unused for so long that it may be forgotten.
func (t *Transaction) Expired(now, afterMs int64) bool {
	return t.State != Ongoing && !t.IsPrepared() && now-t.Updated >= afterMs
}

// Complete follows the last marker of an Ending transaction.
func (t *Transaction) Complete(in Inputs) *Transaction {
	next := t.clone(in)
	next.Producer, next.NextProducerID, next.Partitions, next.State = t.ClientProducer(), -1, nil, CompleteAbort
	if t.State == PrepareCommit {
		next.State = CompleteCommit
	}
	return next
}

func (t *Transaction) checkProducer(from Producer) error {
	switch {
	case t == nil || from.ID != t.ClientProducer().ID && from.ID != t.Producer.ID:
		return kafkaerr.New(kerr.InvalidProducerIDMapping, "producer %d does not hold this transactional ID", from.ID)
	case from != t.ClientProducer():
		return fenced(from, t)
	}
	return nil
}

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

// checkRetriedEnd answers a repeated request to end the transaction.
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

func (t *Transaction) clone(in Inputs) *Transaction {
	next := *t
	next.Updated = max(t.Updated, in.Now)
	return &next
}

// bumpEpoch never hands a client the last epoch, which is kept for the markers that fence it.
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

// prepare completes next, a revision of t.
func (t *Transaction) prepare(next *Transaction, commit bool) *Transaction {
	next.State, next.Updated = PrepareAbort, max(t.Updated+1, next.Updated)
	if commit {
		next.State = PrepareCommit
	}
	return next
}
