package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// produceHandler answers Produce requests. A request goes through four steps: each partition's batch is
// validated, the transaction is verified with its coordinator if need be, the batches are appended, and
// the response waits for the replicas. Only the first two can wait before anything is appended.
type produceHandler struct {
	self          int32
	image         func() *metadata.Image
	settings      func() *config.Settings
	replicas      *replication.ReplicaManager
	transactions  *txn.Coordinator
	quotas        *quota.Manager
	decompression *batch.MemoryLimit
	logger        *zap.Logger
}

// producerState is what a connection keeps from one Produce request to the next.
type producerState struct {
	// burst collects the followers to wake, until package wire calls WakeFollowers.
	burst           replication.AppendBurst
	expectedRetries expectedRetries
	// warnedLegacy is set once the log has said that the client's message format is too old.
	warnedLegacy bool

	// The goroutine that waits for replicas uses these too. Only it uses replicaWaits.
	failures     pipelineFailures
	received     func() int64 // the number of bytes read from the connection
	replicaWaits sharedDeadline
}

// pendingProduce is one Produce request, from its validation until its response.
type pendingProduce struct {
	handler         *produceHandler
	conn            *connection
	position        int64 // of the request in the connection's bytes
	acks            replication.Acks
	began, deadline time.Time
	// noWait is set while the request is being tried in the middle of a burst.
	noWait    bool
	expansion expansion

	response kmsg.ProduceResponse
	writes   []partitionWrite // those that have not failed
	// refusedByDisk holds the writes whose leader is expected to be replaced, because of its disk.
	refusedByDisk []partitionWrite
	lastError     error
	authorized    bool                       // for at least one partition
	hinted        []kmsg.FetchResponseBroker // the leaders that the response names
}

// partitionWrite is one partition's part of a Produce request.
type partitionWrite struct {
	// topicID is zero unless the request gave it. topic is then empty until the ID has been looked up.
	topic   string
	topicID metadata.TopicID

	result *kmsg.ProduceResponseTopicPartition
	leader *replication.Leader
	// batch points into the connection's read buffer, and so is dropped once it has been appended.
	batch batch.Batch
	id    batchID
	// verifiedAt is when the transaction coordinator confirmed the write, or replication.NotVerified.
	verifiedAt int64
	// end is the log end offset after the append, which the replicas must reach.
	end int64
}

// firstProduceByID is the first version of Produce that names topics by their IDs (KIP-516).
const firstProduceByID = 13

// produce implements wire.Handler's Produce.
func (h *produceHandler) produce(ctx context.Context, c *connection, r *wire.Request) (wire.PendingProduce, error) {
	request, p := r.Body.(*kmsg.ProduceRequest), h.newPending(c, r)
	p.validateAll(ctx, request)
	if unverified := p.unverified(request); unverified != nil {
		p.verifyTransaction(ctx, request, unverified)
	}
	return p.appendAll(request, r.Size)
}

// tryProduce implements wire.Handler's TryProduce. It validates with a context that has already ended,
// so that whatever would wait fails instead, and it leaves every failure for produce to report.
func (h *produceHandler) tryProduce(c *connection, r *wire.Request) (wire.PendingProduce, error) {
	request, p := r.Body.(*kmsg.ProduceRequest), h.newPending(c, r)
	p.noWait = true
	if p.validateAll(wire.Expired, request); p.lastError != nil || p.unverified(request) != nil {
		return nil, wire.ErrWouldWait
	}
	return p.appendAll(request, r.Size)
}

func (h *produceHandler) newPending(c *connection, r *wire.Request) *pendingProduce {
	request, now := r.Body.(*kmsg.ProduceRequest), time.Now()
	return &pendingProduce{
		handler: h, conn: c, position: r.Position, acks: request.Acks == -1,
		began: now, deadline: now.Add(time.Duration(request.TimeoutMillis) * time.Millisecond),
		expansion: expansion{free: freeExpansion + usualRatio*r.Size},
		response:  kmsg.ProduceResponse{Version: request.Version, Topics: make([]kmsg.ProduceResponseTopic, len(request.Topics))},
	}
}

// appendAll appends the writes that are left, and charges the request's size to the client's quota.
func (p *pendingProduce) appendAll(request *kmsg.ProduceRequest, size int) (wire.PendingProduce, error) {
	h, c := p.handler, p.conn
	p.filter(p.append)
	if p.authorized { // Otherwise anyone could use up the quota of a client ID.
		c.throttle(quota.Produce, h.quotas.Record(c.quotaLimit(h.image(), quota.Produce), size, p.began))
	}
	p.response.ThrottleMillis = c.chargeTime()
	if request.Acks != 0 {
		return p, nil
	}
	c.metrics.Request(kmsg.Produce, p.began)
	if p.lastError != nil { // Closing the connection is the only way to tell a client that gets no response.
		return nil, fmt.Errorf("a write with acks=0 failed: %w", p.lastError)
	}
	return nil, nil
}

// filter runs a step for each write, and refuses those for which it fails.
func (p *pendingProduce) filter(step func(*partitionWrite) error) {
	kept := p.writes[:0]
	for i := range p.writes {
		if err := step(&p.writes[i]); err != nil {
			p.refuse(&p.writes[i], err)
		} else {
			kept = append(kept, p.writes[i])
		}
	}
	clear(p.writes[len(kept):]) // Otherwise a waiting response would keep the read buffer alive.
	p.writes = kept
}

// append writes one batch to its log, as a part of the connection's burst.
func (p *pendingProduce) append(w *partitionWrite) (err error) {
	if err := p.conn.producer.expectedRetries.check(w); err != nil {
		return err
	}
	var appended storage.AppendInfo
	if w.batch.Transactional() {
		appended, err = p.conn.producer.burst.AppendTransactional(w.leader, w.batch, w.verifiedAt, p.acks)
	} else {
		appended, err = p.conn.producer.burst.Append(w.leader, w.batch, p.acks)
	}
	if err == nil {
		p.conn.metrics.Written(w.topic, len(w.batch), w.batch.Count())
	}
	if w.batch.LogAppendTime() {
		w.result.LogAppendTime = appended.Timestamp
	}
	w.batch, w.end, w.result.BaseOffset = nil, appended.EndOffset, appended.BaseOffset
	return err
}

// refuse is fail for a write that has not been appended.
func (p *pendingProduce) refuse(w *partitionWrite, err error) {
	p.conn.producer.expectedRetries.failed(w, err)
	if w.leader != nil && errors.Is(err, kerr.KafkaStorageError) && w.leader.ExpectsSuccessor() {
		p.refusedByDisk = append(p.refusedByDisk, partitionWrite{topic: w.topic, result: w.result, leader: w.leader})
	}
	p.fail(w, err)
}

// fail puts an error in a write's result, and makes the requests behind it inherit the error if need be.
func (p *pendingProduce) fail(w *partitionWrite, err error) {
	p.lastError = err
	p.conn.producer.failures.record(p.position, w, err, p.conn.producer.received())
	w.result.ErrorCode, w.result.BaseOffset, w.result.LogAppendTime = kafkaerr.Code(err), -1, -1
	if explained, ok := errors.AsType[*kafkaerr.Error](err); ok {
		w.result.ErrorMessage = kafkaerr.Message(explained)
	}
	if p.response.Version < 4 && errors.Is(err, kerr.KafkaStorageError) {
		w.result.ErrorCode = kerr.NotLeaderForPartition.Code // This is the retriable error that such clients know.
	}
	p.conn.metrics.Error(kmsg.Produce, w.result.ErrorCode)
	p.hintLeader(w, err)
}

// hintLeader names the partition's leader in a write's result, if err says that the client is wrong about it.
func (p *pendingProduce) hintLeader(w *partitionWrite, err error) {
	image := p.handler.image()
	hint := hintLeader(&p.conn.caller, image, p.handler.self, err, image.TopicNamed(w.topic), w.result.Partition)
	if hint != nil && p.response.Version >= firstProduceWithHints {
		w.result.CurrentLeader.LeaderID, w.result.CurrentLeader.LeaderEpoch = hint.broker.NodeID, hint.epoch
		p.hinted = hint.addTo(p.hinted)
	}
}
