package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/notify"
)

// The reasons why a leader does not give records that have left its disk.
var (
	ErrNotDownloaded = errors.New("the records there are only in the object store, and their download has not finished; " +
		"the store may be slow or down, which 'ikada cluster health' shows")
	ErrDownloadFailed = errors.New("the records there are only in the object store, and their download fails (KAFKA_STORAGE_ERROR); " +
		"the store may be down, or an object damaged or missing, which 'ikada cluster health' and 'ikada backup verify' show")
)

// FetchPosition is where a fetch reads, and from whom.
type FetchPosition struct {
	Leader    kmsg.Requestor
	Topic     string
	Partition int32
	Offset    int64
}

// ExplainEmpty says why a fetch below the high watermark got no records. fetchErr is that fetch's error, if it had one.
// The result is nil only if no records are left, as after compaction. The fetch alone cannot show that, because a
// leader gives the same answer while it downloads from an object store.
func (at FetchPosition) ExplainEmpty(ctx context.Context, fetchErr error) error {
	if fetchErr != nil && !errors.Is(fetchErr, kerr.KafkaStorageError) {
		return fetchErr
	}
	switch inStore, err := at.isOnlyInStore(ctx); {
	case inStore && fetchErr != nil:
		return ErrDownloadFailed
	case inStore:
		return ErrNotDownloaded
	case fetchErr == nil && err != nil:
		return fmt.Errorf("the leader gives no records, and does not say where its local log starts: %w", err)
	}
	return fetchErr
}

func (at FetchPosition) isOnlyInStore(ctx context.Context) (bool, error) {
	const earliestLocal, firstVersion = -4, 8 // KIP-405. A broker without that version has no tiered storage.
	request, asked := kmsg.NewPtrListOffsetsRequest(), kmsg.NewListOffsetsRequestTopicPartition()
	asked.Partition, asked.Timestamp = at.Partition, earliestLocal
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: at.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}}
	response, err := request.RequestWith(ctx, at.Leader)
	if err != nil || response.Version < firstVersion {
		return false, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return false, errors.New("its answer lacks the partition")
	}
	found := response.Topics[0].Partitions[0]
	return found.ErrorCode == 0 && at.Offset < found.Offset, kerr.ErrorForCode(found.ErrorCode)
}

// Await repeats a fetch for as long as the leader is downloading its records, but not past giveUp. A result without
// batches and without an error means that no records are left.
func (at FetchPosition) Await(
	ctx context.Context, giveUp time.Time, fetch func() (kmsg.FetchResponseTopicPartition, error),
) (kmsg.FetchResponseTopicPartition, error) {
	for pause := (notify.Backoff{Limit: 100 * time.Millisecond}); ; {
		fetched, err := fetch()
		if err == nil && (len(fetched.RecordBatches) > 0 || fetched.HighWatermark <= at.Offset) {
			return fetched, nil
		}
		if err = at.ExplainEmpty(ctx, err); !errors.Is(err, ErrNotDownloaded) || time.Now().After(giveUp) || !pause.Wait(ctx, nil) {
			return fetched, err
		}
	}
}
