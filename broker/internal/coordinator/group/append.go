package group

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// offsetBatchBytes is where a run of offset records is cut.
const offsetBatchBytes = 4 << 20

// appendAll appends a step's records, and stops at the first batch that fails.
func (s *shard) appendAll(step *machine.Step) error {
	for len(step.Records()) > 0 {
		b := nextBatch(step.Records(), step.Now)
		if len(b) > coordinator.MaxBatchBytes {
			err := kafkaerr.New(kerr.UnknownServerError,
				"the group's members and assignments take %d bytes, and the limit is %d", len(b), coordinator.MaxBatchBytes)
			s.logger.Warn("a group is too large to store", zap.String("group", step.Records()[0].Group), zap.Error(err))
			return err
		}
		end, err := s.append(b, step.Transaction())
		if err != nil {
			return err
		}
		step.Appended(int(b.Count()), end)
	}
	return nil
}

func (s *shard) append(b batch.Batch, in *machine.Transaction) (end int64, err error) {
	if in == nil {
		end, err = s.log.Append(b)
	} else {
		b.SetTransaction(in.ProducerID, in.ProducerEpoch, -1)
		end, err = s.log.AppendTransactional(b, in.VerifiedAt)
	}
	if errors.Is(err, kerr.InvalidTxnState) || errors.Is(err, kerr.InvalidProducerEpoch) {
		return 0, err // the producer's fault, and not the log's
	}
	s.noteRefusal(err)
	return end, coordinator.ClientError(err)
}

// nextBatch encodes the first records. Offsets stand alone, so it may stop after any of them.
func nextBatch(records []record.Record, now time.Time) batch.Batch {
	var encoded []batch.Record
	size := 0
	for _, r := range records {
		key, value := r.Encode()
		encoded = append(encoded, batch.Record{Timestamp: now.UnixMilli(), Key: key, Value: value})
		if size += len(key) + len(value); size >= offsetBatchBytes && r.Kind == record.KindOffsetCommit {
			break
		}
	}
	return batch.Build(encoded)
}

// noteRefusal logs when the log starts and stops refusing, not each refusal.
func (s *shard) noteRefusal(err error) {
	if errors.Is(err, kerr.NotLeaderForPartition) || s.refusing == (err != nil) {
		return
	}
	if s.refusing = err != nil; s.refusing {
		s.logger.Warn("groups cannot commit offsets or rebalance until their partition takes writes", zap.Error(err))
	} else {
		s.logger.Info("groups can commit offsets and rebalance again")
	}
}
