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

// offsetBatchBytes is the size at which a long run of offsets or share states is split into another batch.
const offsetBatchBytes = 4 << 20

// appendAll appends a step's records, and stops at the first batch that fails.
func (s *shard) appendAll(log coordinator.Appender, step *machine.Step) error {
	for len(step.Records()) > 0 {
		b := nextBatch(step.Records(), step.Now)
		if len(b) > coordinator.MaxBatchBytes {
			err := kafkaerr.New(kerr.UnknownServerError,
				"the group's members and assignments take %d bytes, and the limit is %d", len(b), coordinator.MaxBatchBytes)
			s.runtime.Logger().Warn("a group is too large to store", zap.String("group", step.Records()[0].Group), zap.Error(err))
			return err
		}
		end, err := s.append(log, b, step.Transaction())
		if err != nil {
			return err
		}
		step.Appended(int(b.Count()), end)
	}
	return nil
}

// append appends one batch, as part of a transaction unless in is nil. Its error is ready for the
// client.
func (s *shard) append(log coordinator.Appender, b batch.Batch, in *machine.Transaction) (end int64, err error) {
	if in == nil {
		end, err = log.Append(b)
	} else {
		b.SetTransaction(in.ProducerID, in.ProducerEpoch, -1)
		end, err = log.AppendTransactional(b, in.VerifiedAt)
	}
	if errors.Is(err, kerr.InvalidTxnState) || errors.Is(err, kerr.InvalidProducerEpoch) {
		return 0, err // The log is healthy, and the producer must see this error.
	}
	s.logAppendState(err)
	return end, coordinator.ClientError(err)
}

// nextBatch encodes as many of the records as belong in one batch. It may end after any record
// about one partition, because those do not depend on each other.
func nextBatch(records []record.Record, now time.Time) batch.Batch {
	var encoded []batch.Record
	size := 0
	for _, r := range records {
		key, value := r.Encode()
		encoded = append(encoded, batch.Record{Timestamp: now.UnixMilli(), Key: key, Value: value})
		if size += len(key) + len(value); size >= offsetBatchBytes && r.Kind.PerPartition() {
			break
		}
	}
	return batch.Build(encoded)
}

// logAppendState logs when appends start to fail and when they succeed again, instead of each
// failure.
func (s *shard) logAppendState(err error) {
	if errors.Is(err, kerr.NotLeaderForPartition) || s.appendFailing == (err != nil) {
		return
	}
	if s.appendFailing = err != nil; s.appendFailing {
		s.runtime.Logger().Warn("groups cannot commit offsets or rebalance until their partition takes writes", zap.Error(err))
	} else {
		s.runtime.Logger().Info("groups can commit offsets and rebalance again")
	}
}
