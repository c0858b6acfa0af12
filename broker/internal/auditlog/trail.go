package auditlog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/replication"
)

// storeTimeout limits one attempt to move events into the topic.
const storeTimeout = 30 * time.Second

// Trail is a broker's view of the events that have been committed. Every field is required.
type Trail struct {
	Self         int32
	Image        func() *metadata.Image
	ControllerID func() int32
	Controller   *client.Client
	Replicas     *replication.ReplicaManager
	Recorder     *Recorder
}

// Run follows the metadata until ctx ends, and then closes the subscription.
//
// A change's line is logged by the broker that took the request and by the controller, so that it is in some log even
// if one of the two crashes.
func (t *Trail) Run(ctx context.Context, changes *raftfsm.Subscription) {
	defer changes.Close()
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	var wanted [audit.Kinds]chan struct{}
	for kind := range audit.Kinds {
		wanted[kind] = make(chan struct{}, 1)
		tasks.Go(func() { onEachPoke(ctx, wanted[kind], func() { t.storeBacklog(ctx, kind) }) })
	}
	for {
		image, delta, err := changes.Next(ctx)
		if err != nil {
			return
		}
		for _, entry := range delta.Audit {
			if !entry.Logged && (entry.Event.Broker == t.Self || t.ControllerID() == t.Self) {
				logEvent(t.Recorder.logger, &entry.Event)
			}
		}
		for kind := range audit.Kinds {
			if t.mustStore(image, kind) {
				notify.Poke(wanted[kind])
			}
		}
	}
}

// partitionOf returns the partition of the audit topic that holds a kind, or nil if there is none yet.
func partitionOf(image *metadata.Image, kind audit.Kind) *metadata.Partition {
	topic := image.TopicNamed(internaltopic.Audit)
	if topic == nil || !internaltopic.IsAuditAt(topic.Name, image.Cluster().Level) {
		return nil
	}
	return image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: int32(kind)})
}

func (t *Trail) mustStore(image *metadata.Image, kind audit.Kind) bool {
	partition := partitionOf(image, kind)
	return partition != nil && partition.Leader == t.Self && image.AuditBacklog(kind).Bytes > 0
}

// storeBacklog moves a kind's events into the topic, for as long as there are any and this broker leads their partition.
func (t *Trail) storeBacklog(ctx context.Context, kind audit.Kind) {
	backoff, warned := notify.Backoff{Limit: 2 * time.Second}, false
	for image := t.Image(); t.mustStore(image, kind) && ctx.Err() == nil; image = t.Image() {
		err := t.storeBatch(ctx, image, kind)
		if err == nil {
			backoff.Reset()
			continue
		}
		if !warned && ctx.Err() == nil && !errors.Is(err, kerr.NotLeaderForPartition) {
			warned = true
			t.Recorder.logger.Warn("audit events wait in the metadata, because they cannot be moved to the audit topic", zap.Stringer("kind", kind), zap.Error(err))
		}
		backoff.Wait(ctx, nil)
	}
}

// storeBatch appends the oldest events that the log lacks, waits until they are committed, and then has the controller
// remove them. An earlier attempt, or an earlier leader, may have stopped after any of those steps, so it first looks at
// where the log ends.
func (t *Trail) storeBatch(ctx context.Context, image *metadata.Image, kind audit.Kind) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	partition, backlog := partitionOf(image, kind), image.AuditBacklog(kind)
	leader, err := t.Replicas.Leader(ctx, partition.Key, partition.LeaderEpoch)
	if err != nil {
		return err
	}
	through := lastStored(leader, backlog)
	var records []batch.Record
	for size := 0; through < backlog.Last && size < batchBytes; through++ {
		event := &backlog.Entry(through + 1).Event
		records, size = append(records, recordOf(event, through+1)), size+event.Size()
	}
	if len(records) > 0 {
		if _, err := leader.Append(batch.Build(records), replication.AckAll); err != nil {
			return err
		}
	}
	if err := leader.Await(ctx, leader.LogEndOffset(), replication.AckAll); err != nil {
		return err
	}
	if !leader.IsCurrent() { // The log end offset may have been that of a truncated log.
		return kerr.NotLeaderForPartition
	}
	return t.Controller.ConfirmAudit(ctx, kind, through)
}

// lastStored returns the sequence number up to which the log has the backlog's events. The number alone proves nothing,
// because metadata that is restored from a backup uses it again.
func lastStored(leader *replication.Leader, backlog metadata.AuditBacklog) int64 {
	end, through := leader.LogEndOffset(), backlog.Removed
	// If the record cannot be read, its batch may be stored twice, which readers allow for.
	_, _ = readRecords(leader, max(end-1, leader.LogStartOffset()), end, func(record batch.Record) {
		sequence, _ := strconv.ParseInt(string(record.Key), 10, 64)
		if entry := backlog.Entry(sequence); entry != nil && bytes.Equal(recordOf(&entry.Event, sequence).Value, record.Value) {
			through = sequence
		}
	})
	return through
}

// recordOf returns an event's record. Its key is the sequence number in decimal, and its value is JSON.
func recordOf(event *audit.Event, sequence int64) batch.Record {
	var value bytes.Buffer
	encoder := json.NewEncoder(&value)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(event) // Nothing in an event can fail to be encoded.
	return batch.Record{Timestamp: int64(event.Time), Key: strconv.AppendInt(nil, sequence, 10), Value: bytes.TrimSpace(value.Bytes())}
}
