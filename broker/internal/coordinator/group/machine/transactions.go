package machine

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// This file handles offsets that are committed inside a producer's transaction. They are pending
// until the transaction's marker arrives. Of two commits for one partition, the one later in the log
// wins, whichever transaction ends first, because that is the record that compaction keeps.

// Transaction identifies the producer's transaction that a step's records belong to.
type Transaction struct {
	ProducerID    int64
	ProducerEpoch int16
	// VerifiedAt is the time at which the transaction coordinator confirmed that the transaction
	// includes this partition of __consumer_offsets (KIP-890).
	VerifiedAt int64
}

// pendingOffset is an offset whose transaction is still open.
type pendingOffset struct {
	producerID int64
	offset     record.Offset
}

// NewTransactionalCommit is NewCommit for a TxnOffsetCommit request.
func NewTransactionalCommit(req *kmsg.TxnOffsetCommitRequest, image *metadata.Image) *Commit {
	// Version 9 has the same fields, and suits members of both protocols.
	plain := &kmsg.OffsetCommitRequest{Version: 9, Group: req.Group, Generation: req.Generation, MemberID: req.MemberID, InstanceID: req.InstanceID}
	if req.Version >= 6 { // KIP-1319
		plain.Version = firstVersionByTopicID
	}
	for _, asked := range req.Topics {
		topic := kmsg.OffsetCommitRequestTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		for _, p := range asked.Partitions {
			topic.Partitions = append(topic.Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata})
		}
		plain.Topics = append(plain.Topics, topic)
	}
	c := NewCommit(plain, image)
	c.noMember = req.MemberID == "" && req.InstanceID == nil
	return c
}

// TxnOffsetCommit stores offsets that take effect when the transaction commits.
func (s *Step) TxnOffsetCommit(c *Commit, in Transaction) error {
	s.transaction = &in
	err := s.OffsetCommit(c)
	// Producers know these two errors only from the version that has topic IDs.
	if c.req.Version < firstVersionByTopicID && (errors.Is(err, kerr.StaleMemberEpoch) || errors.Is(err, kerr.GroupIDNotFound)) {
		return kerr.IllegalGeneration
	}
	return err
}

// Transaction returns the transaction in which the step's records must be appended, or nil.
func (s *Step) Transaction() *Transaction { return s.transaction }

// ApplyTxnOffset is Apply for an offset that was written in a producer's transaction.
func (m *Machine) ApplyTxnOffset(producerID int64, r record.Record, end int64) {
	offset, _ := r.Value.(record.Offset)
	g, at := m.groupOrNew(r.Group), topicPartition{r.Name, r.Partition}
	m.end, g.end = end, end
	if g.pendingOffsets == nil {
		g.pendingOffsets = map[topicPartition][]pendingOffset{}
	}
	others := slices.DeleteFunc(g.pendingOffsets[at], func(p pendingOffset) bool { return p.producerID == producerID })
	if len(others) == len(g.pendingOffsets[at]) {
		m.txnOffsetKeys[producerID] = append(m.txnOffsetKeys[producerID], r.Key)
	}
	g.pendingOffsets[at] = append(others, pendingOffset{producerID, offset})
}

// ApplyTxnMarker commits or discards a producer's pending offsets. end is the log offset after the
// marker. A group that is left with nothing is deleted by its next cleanup.
func (m *Machine) ApplyTxnMarker(producerID int64, commit bool, end int64) {
	m.end = end
	for _, key := range m.txnOffsetKeys[producerID] {
		if g := m.groups[key.Group]; g != nil {
			g.end = end
			g.completePendingOffset(topicPartition{key.Name, key.Partition}, producerID, commit)
		}
	}
	delete(m.txnOffsetKeys, producerID)
}

// completePendingOffset ends one pending offset. A commit also discards the pending offsets that
// precede it in the log.
func (g *group) completePendingOffset(at topicPartition, producerID int64, commit bool) {
	pending := g.pendingOffsets[at]
	i := slices.IndexFunc(pending, func(p pendingOffset) bool { return p.producerID == producerID })
	switch {
	case i < 0:
		return
	case commit:
		g.offsets[at], g.pendingOffsets[at] = pending[i].offset, pending[i+1:]
	default:
		g.pendingOffsets[at] = slices.Delete(pending, i, i+1)
	}
	if len(g.pendingOffsets[at]) == 0 {
		delete(g.pendingOffsets, at)
	}
}
