package coordinator

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication"
)

// MaxBatchBytes is the most that a coordinator writes in one batch, such as a large group's
// assignment.
const MaxBatchBytes = 16 << 20

// Appender is the part of a Log that may be used under a shard's lock. None of its methods waits
// for a follower or for a sync.
type Appender interface {
	// Append appends a batch and returns the offset after it. If it fails, the log is unchanged. A
	// transaction marker that the log already has is not written again, and end is then that of the
	// first copy.
	Append(b batch.Batch) (end int64, err error)
	// AppendTransactional is Append for a batch of a producer's transaction. verifiedAt comes from
	// the transaction coordinator, which confirmed that the transaction includes this partition
	// (KIP-890). The append fails if the transaction has ended since.
	AppendTransactional(b batch.Batch, verifiedAt int64) (end int64, err error)
	// Bounds returns the log start offset and the log end offset.
	Bounds() (start, end int64)
}

// Log is one partition of an internal topic for one leader epoch. Once that epoch is over, every
// method that can fail returns NOT_LEADER_OR_FOLLOWER. Tests replace it with a log in memory.
type Log interface {
	Appender
	LeaderEpoch() int32
	// AwaitHighWatermark waits until the high watermark reaches end.
	AwaitHighWatermark(ctx context.Context, end int64) error
	// Read returns whole batches from offset towards the log end offset. It returns the first batch
	// even if that is larger than maxBytes.
	Read(offset int64, maxBytes int) ([]byte, error)
}

// leaderLog is the Log of a partition that this broker leads. It writes with acks=all.
type leaderLog struct{ leader *replication.Leader }

func (l leaderLog) LeaderEpoch() int32 { return l.leader.Epoch() }

func (l leaderLog) Append(b batch.Batch) (int64, error) {
	if len(b) > MaxBatchBytes {
		return 0, kafkaerr.New(kerr.MessageTooLarge, "the change takes %d bytes, and the limit is %d", len(b), MaxBatchBytes)
	}
	appended, err := l.leader.Append(b, replication.AckAll)
	return appended.EndOffset, err
}

func (l leaderLog) AppendTransactional(b batch.Batch, verifiedAt int64) (int64, error) {
	appended, err := l.leader.AppendTransactional(b, verifiedAt, replication.AckAll)
	return appended.EndOffset, err
}

func (l leaderLog) AwaitHighWatermark(ctx context.Context, end int64) error {
	defer notify.BeginWait(ctx).EndWait()
	if !l.leader.IsCurrent() {
		return kerr.NotLeaderForPartition
	}
	return l.leader.Await(ctx, end, replication.AckAll)
}

func (l leaderLog) Bounds() (start, end int64) {
	return l.leader.LogStartOffset(), l.leader.LogEndOffset()
}

func (l leaderLog) Read(offset int64, maxBytes int) ([]byte, error) {
	records, err := l.leader.Read(offset, l.leader.LogEndOffset(), maxBytes, true)
	if err != nil || records.Len() == 0 {
		return nil, err
	}
	defer records.Release()
	data := make([]byte, records.Len())
	return data, records.ReadInto(data)
}
