package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// pendingProduce is one produce request, from its appends until its response.
type pendingProduce struct {
	session         *connection
	position        int64
	acks            replication.Acks
	began, deadline time.Time
	response        kmsg.ProduceResponse
	writes          []partitionWrite // that have not failed
	failed          error
	authorized      bool // for any partition
	hinted          []kmsg.FetchResponseBroker
}

// partitionWrite is one partition's part of the request.
type partitionWrite struct {
	topic  string
	result *kmsg.ProduceResponseTopicPartition
	leader *replication.Leader
	// batch lies in the request's buffer, and so is dropped once it is appended.
	batch batch.Batch
	id    batchID
	// verifiedAt is for AppendEnrolled.
	verifiedAt int64
	end        int64
}

// firstProduceByID is the version from which topics are named by their IDs.
const firstProduceByID = 13

func (s *connection) Produce(ctx context.Context, r *wire.Request) (wire.PendingProduce, error) {
	request, now := r.Body.(*kmsg.ProduceRequest), time.Now()
	s.clientID = r.ClientID
	if err := s.checkLogin(kmsg.Produce); err != nil {
		return nil, err
	}
	p := &pendingProduce{
		session: s, position: r.Position, acks: request.Acks == -1,
		began: now, deadline: now.Add(time.Duration(request.TimeoutMillis) * time.Millisecond),
		response: kmsg.ProduceResponse{Version: request.Version, Topics: make([]kmsg.ProduceResponseTopic, len(request.Topics))},
	}
	for i, topic := range request.Topics {
		results := make([]kmsg.ProduceResponseTopicPartition, len(topic.Partitions))
		p.response.Topics[i] = kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: results}
		for j, partition := range topic.Partitions {
			w := partitionWrite{topic: topic.Topic, result: &results[j], verifiedAt: replication.NotVerified, id: batchID{producerID: -1}}
			if header, err := batch.Header(partition.Records); err == nil {
				w.id = batchIDOf(header)
			}
			w.result.Default()
			w.result.Partition = partition.Partition
			if err := p.validate(ctx, request, topic.TopicID, &w, partition.Records, now); err != nil {
				p.refuse(&w, err)
			} else {
				p.writes = append(p.writes, w)
			}
		}
	}
	if request.TransactionID != nil {
		p.verifyTransaction(ctx, request)
	}
	p.filter(p.append)
	if p.authorized { // or anyone could use up the allowance of a client ID
		p.response.ThrottleMillis = s.throttle(quota.Produce, s.Quotas.Record(s.limit(quota.Produce), r.Size, now))
	}
	if request.Acks != 0 {
		return p, nil
	}
	s.meter.Request(kmsg.Produce, now)
	if p.failed != nil { // closing the connection is the only way to tell such a client
		return nil, fmt.Errorf("a write with acks=0 failed: %w", p.failed)
	}
	return nil, nil
}

// filter keeps the writes for which step succeeds.
func (p *pendingProduce) filter(step func(*partitionWrite) error) {
	kept := p.writes[:0]
	for i := range p.writes {
		if err := step(&p.writes[i]); err != nil {
			p.refuse(&p.writes[i], err)
		} else {
			kept = append(kept, p.writes[i])
		}
	}
	clear(p.writes[len(kept):]) // or a reply that waits would keep the request's buffer
	p.writes = kept
}

func (p *pendingProduce) validate(ctx context.Context, request *kmsg.ProduceRequest, topicID metadata.TopicID, w *partitionWrite, records []byte, now time.Time) (err error) {
	s, image := p.session, p.session.Node.Image()
	topic := image.TopicNamed(w.topic)
	if request.Version >= firstProduceByID {
		if topic = image.Topic(topicID); topic == nil {
			return kerr.UnknownTopicID
		}
		w.topic = topic.Name
	}
	denied := s.authorizeWrite(request.TransactionID, w.topic)
	p.authorized = p.authorized || denied == nil
	if err := cmp.Or(ctx.Err(), denied, s.checkProduce(request, w.topic), s.failures.inherited(p.position, w)); err != nil {
		return err
	}
	if topic == nil {
		return kerr.UnknownTopicOrPartition
	}
	if w.leader, err = s.Replicas.Leader(ctx, metadata.TopicIDPartition{Topic: topic.ID, Partition: w.result.Partition}, -1); err != nil {
		return err
	}
	w.result.LogStartOffset = w.leader.LogStartOffset()
	settings := w.leader.Settings()
	w.batch, err = batch.Validate(records, batch.Rules{
		MaxBytes: int(settings.MaxMessageBytes), RequireKeys: settings.Compact, AllowZstd: request.Version >= 7,
		Compression: settings.Compression, LogAppendTime: settings.LogAppendTime,
		Now: now, MaxBeforeMs: settings.TimestampBeforeMaxMs, MaxAfterMs: settings.TimestampAfterMaxMs, Cancel: ctx.Done(),
	})
	if err == nil && w.batch.Transactional() && request.TransactionID == nil {
		return kafkaerr.New(kerr.TransactionalIDAuthorizationFailed, "the batch is transactional, but the request has no transactional ID")
	}
	if limit := int(config.MaxProducers.Get(s.settings())); err == nil && w.id.producerID >= 0 && !w.leader.HasRoomFor(w.id.producerID, limit) {
		err = kafkaerr.New(kerr.PolicyViolation, "partition %d of %s remembers %d other producers (cluster.max.producers.per.partition)", w.result.Partition, w.topic, limit)
	}
	return s.warnIfOverLimit(err)
}

func (s *connection) authorizeWrite(transactionalID *string, topic string) error {
	if transactionalID != nil {
		if err := s.authorize(opWrite, auth.Transaction(*transactionalID)); err != nil {
			return err
		}
	}
	return s.authorize(opWrite, auth.Topic(topic))
}

func (p *pendingProduce) append(w *partitionWrite) (err error) {
	if err := p.session.expectedRetries.check(w); err != nil {
		return err
	}
	var appended storage.AppendInfo
	if w.batch.Transactional() {
		appended, err = p.session.wakeups.AppendTransactional(w.leader, w.batch, w.verifiedAt, p.acks)
	} else {
		appended, err = p.session.wakeups.Append(w.leader, w.batch, p.acks)
	}
	if err == nil {
		p.session.meter.Written(w.topic, len(w.batch), w.batch.Count())
	}
	if w.batch.LogAppendTime() {
		w.result.LogAppendTime = appended.Timestamp
	}
	w.batch, w.end, w.result.BaseOffset = nil, appended.EndOffset, appended.BaseOffset
	return err
}

func (s *connection) checkProduce(request *kmsg.ProduceRequest, topic string) error {
	switch {
	case request.Version < 3:
		// These versions have no room for a message, so the log must name the cause.
		err := kafkaerr.New(kerr.UnsupportedForMessageFormat,
			"the client uses a message format from before Kafka 0.11; upgrade it, or set its protocol version to 0.11 or later")
		if !s.warnedLegacy {
			s.warnedLegacy = true
			s.Logger.Warn("refusing a producer", zap.Stringer("client", s.client.Address), zap.String("client_id", s.clientID), zap.Error(err))
		}
		return err
	case request.Acks < -1 || request.Acks > 1:
		return kafkaerr.New(kerr.InvalidRequiredAcks, "acks is %d, and must be 0, 1 or -1 (all)", request.Acks)
	case internaltopic.Is(topic):
		return kafkaerr.New(kerr.InvalidTopicException, "only the brokers write to the internal topic %s", topic)
	}
	return nil
}

// refuse is fail for a write that has not been appended.
func (p *pendingProduce) refuse(w *partitionWrite, err error) {
	p.session.expectedRetries.failed(w, err)
	p.fail(w, err)
}

func (p *pendingProduce) fail(w *partitionWrite, err error) {
	p.failed = err
	p.session.failures.record(p.position, w, err, p.session.client.Received())
	w.result.ErrorCode, w.result.BaseOffset, w.result.LogAppendTime = kafkaerr.Code(err), -1, -1
	if explained, ok := errors.AsType[*kafkaerr.Error](err); ok {
		w.result.ErrorMessage = kafkaerr.Message(explained)
	}
	if p.response.Version < 4 && errors.Is(err, kerr.KafkaStorageError) {
		w.result.ErrorCode = kerr.NotLeaderForPartition.Code // the retriable error that such clients know
	}
	p.session.meter.Error(kmsg.Produce, w.result.ErrorCode)
	hint := p.session.hintLeader(err, p.session.Node.Image().TopicNamed(w.topic), w.result.Partition)
	if hint != nil && p.response.Version >= firstProduceWithHints {
		w.result.CurrentLeader.LeaderID, w.result.CurrentLeader.LeaderEpoch = hint.broker.NodeID, hint.epoch
		p.hinted = hint.addTo(p.hinted)
	}
}

func (p *pendingProduce) Ready() bool {
	for _, w := range p.writes {
		if !w.leader.Reached(w.end, p.acks) {
			return false
		}
	}
	return true
}

func (p *pendingProduce) Response(ctx context.Context) kmsg.Response {
	for i := range p.writes {
		w := &p.writes[i]
		err := p.session.failures.inherited(p.position, w)
		if err == nil && !w.leader.Reached(w.end, p.acks) {
			err = p.session.replicaWaits.wait(ctx, p.deadline, func(ctx context.Context) error { return w.leader.Await(ctx, w.end, p.acks) })
		}
		if err != nil {
			p.fail(w, err)
		}
	}
	for _, broker := range p.hinted {
		p.response.Brokers = append(p.response.Brokers, kmsg.ProduceResponseBroker(broker))
	}
	p.session.meter.Request(kmsg.Produce, p.began)
	return &p.response
}
