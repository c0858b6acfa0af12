package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// MarkerWriter appends transaction markers to the partitions that this broker leads. All of its
// fields are required.
type MarkerWriter struct {
	Image    func() *metadata.Image
	Replicas *replication.ReplicaManager
	// Groups is the group coordinator. It appends the markers for __consumer_offsets itself,
	// because each one also commits or discards offsets that it holds in memory.
	Groups interface {
		AppendTxnMarker(ctx context.Context, partition int32, marker batch.Marker) (end int64, err error)
	}
}

// Append appends a marker, and returns a function that waits until the marker is below the high
// watermark. The two steps are separate so that a caller can wait for many partitions at once.
func (w MarkerWriter) Append(ctx context.Context, p TopicPartition, marker batch.Marker) (awaitCommitted func(context.Context) error, err error) {
	image := w.Image()
	topic := image.TopicNamed(p.Topic)
	// A transaction that names the audit topic wrote to a user's topic of that name, which has been deleted since.
	if topic == nil || internaltopic.IsAuditAt(p.Topic, image.Cluster().Level) {
		return nil, kerr.UnknownTopicOrPartition
	}
	leader, err := w.Replicas.Leader(ctx, metadata.TopicIDPartition{Topic: topic.ID, Partition: p.Partition}, -1)
	if err != nil {
		return nil, err
	}
	if !leader.TakesMarkers() { // The transaction wrote nothing here, or only what a reversal has removed.
		return func(context.Context) error { return nil }, nil
	}
	var end int64
	if p.Topic == internaltopic.Offsets {
		end, err = w.Groups.AppendTxnMarker(ctx, p.Partition, marker)
	} else {
		appended, appendErr := leader.Append(marker.Batch(), replication.AckAll)
		end, err = appended.EndOffset, appendErr
	}
	// The group coordinator may have appended in a later leader epoch than that of leader. The wait
	// then fails, and the marker is sent again.
	return func(ctx context.Context) error { return leader.Await(ctx, end, replication.AckAll) }, err
}
