package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/replication"
)

// coordinatorLog is a partition of an internal topic as its coordinator sees it.
type coordinatorLog struct{ leader *replication.Leader }

func (l coordinatorLog) LeaderEpoch() int32 { return l.leader.Epoch() }

func (l coordinatorLog) Append(b batch.Batch) (int64, error) {
	if len(b) > coordinator.MaxBatchBytes {
		return 0, kafkaerr.New(kerr.MessageTooLarge, "the change takes %d bytes, and the limit is %d", len(b), coordinator.MaxBatchBytes)
	}
	appended, err := l.leader.Append(b, replication.AckAll)
	return appended.EndOffset, err
}

func (l coordinatorLog) AppendTransactional(b batch.Batch, enrolled int64) (int64, error) {
	appended, err := l.leader.AppendTransactional(b, enrolled, replication.AckAll)
	return appended.EndOffset, err
}

func (l coordinatorLog) AwaitHighWatermark(ctx context.Context, end int64) error {
	if !l.leader.IsCurrent() {
		return kerr.NotLeaderForPartition
	}
	return l.leader.Await(ctx, end, replication.AckAll)
}

func (l coordinatorLog) Bounds() (start, end int64) {
	return l.leader.LogStartOffset(), l.leader.LogEndOffset()
}

func (l coordinatorLog) Read(offset int64, maxBytes int) ([]byte, error) {
	records, err := l.leader.Read(offset, l.leader.LogEndOffset(), maxBytes, true)
	if err != nil || records.Len() == 0 {
		return nil, err
	}
	defer records.Release()
	data := make([]byte, records.Len())
	return data, records.ReadInto(data)
}
