package machine

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// Of two commits of a partition the later in the log wins, whenever their transactions end, since
// that is the one that compaction keeps.

// Transaction is the one that a step's records belong to.
type Transaction struct {
	ProducerID    int64
	ProducerEpoch int16
	// VerifiedAt is the transaction coordinator's word that it includes this partition.
	VerifiedAt int64
}

type pendingOffset struct {
	producerID int64
	offset     record.Offset
}

// NewTransactionalCommit is NewCommit for a TxnOffsetCommit request.
func NewTransactionalCommit(req *kmsg.TxnOffsetCommitRequest, image *metadata.Image) *Commit {
	// Version 9 has the same fields, and suits members of both protocols.
	plain := &kmsg.OffsetCommitRequest{Version: 9, Group: req.Group, Generation: req.Generation, MemberID: req.MemberID, InstanceID: req.InstanceID}
	for _, asked := range req.Topics {
		topic := kmsg.OffsetCommitRequestTopic{Topic: asked.Topic}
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

// TxnOffsetCommit stores offsets that count once the transaction commits.
func (s *Step) TxnOffsetCommit(c *Commit, in Transaction) error {
	s.transaction = &in
	err := s.OffsetCommit(c)
	if errors.Is(err, kerr.StaleMemberEpoch) {
		return kerr.IllegalGeneration // the error that producers know
	}
	return err
}

// Transaction is nil unless the step's records must be appended as part of one.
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

// ApplyTxnMarker takes in a marker that ends before end. A group that is left with nothing goes at
// its next sweep.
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
