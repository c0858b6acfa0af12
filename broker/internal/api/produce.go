package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/refusal"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// production is one produce request, from its appends until its response.
type production struct {
	session  *session
	position int64
	acks     replication.Acks
	deadline time.Time
	response kmsg.ProduceResponse
	writes   []write
}

// write is an append that has yet to be acknowledged.
type write struct {
	leader *replication.Leader
	end    int64
	topic  string
	result *kmsg.ProduceResponseTopicPartition
}

func (s *session) Produce(ctx context.Context, r *wire.Request) (wire.Pending, error) {
	request, now := r.Body.(*kmsg.ProduceRequest), time.Now()
	s.clientID = r.ClientID
	p := &production{
		session: s, position: r.Position, acks: request.Acks == -1,
		deadline: now.Add(time.Duration(request.TimeoutMillis) * time.Millisecond),
		response: kmsg.ProduceResponse{Version: request.Version, Topics: make([]kmsg.ProduceResponseTopic, len(request.Topics))},
	}
	var failed error
	for i, topic := range request.Topics {
		results := make([]kmsg.ProduceResponseTopicPartition, len(topic.Partitions))
		p.response.Topics[i] = kmsg.ProduceResponseTopic{Topic: topic.Topic, Partitions: results}
		for j, partition := range topic.Partitions {
			w := write{topic: topic.Topic, result: &results[j]}
			w.result.Default()
			w.result.Partition = partition.Partition
			if err := p.append(ctx, request, &w, partition.Records, now); err != nil {
				p.fail(&w, err)
				failed = fmt.Errorf("a write with acks=0 to partition %d of %.249q failed: %w", partition.Partition, topic.Topic, err)
			} else {
				p.writes = append(p.writes, w)
			}
		}
	}
	if request.Acks == 0 {
		return nil, failed // closing the connection is the only way to tell such a client
	}
	return p, nil
}

func (p *production) append(ctx context.Context, request *kmsg.ProduceRequest, w *write, records []byte, now time.Time) error {
	s := p.session
	if err := s.checkProduce(request, w.topic); err != nil {
		return err
	}
	if err := s.failures.before(p.position, w); err != nil {
		return err
	}
	leader, err := s.leader(ctx, w.topic, w.result.Partition, -1)
	if err != nil {
		return err
	}
	w.result.LogStartOffset = leader.Start()
	topic := leader.Settings()
	admitted, err := batch.Admit(records, batch.Rules{
		MaxBytes: int(topic.MaxMessageBytes), RequireKeys: topic.Compact, AllowZstd: request.Version >= 7,
		Compression: topic.Compression, LogAppendTime: topic.LogAppendTime,
		Now: now, MaxBeforeMs: topic.TimestampBeforeMaxMs, MaxAfterMs: topic.TimestampAfterMaxMs,
	})
	if err != nil {
		return err
	}
	if admitted.Transactional() {
		return errNoTransactions
	}
	appended, err := leader.Append(admitted, p.acks, &s.wakeups)
	if err != nil {
		return err
	}
	w.leader, w.end, w.result.BaseOffset = leader, appended.End, appended.BaseOffset
	if topic.LogAppendTime {
		w.result.LogAppendTime = appended.Timestamp
	}
	return nil
}

var errNoTransactions = refusal.New(kerr.UnsupportedVersion, "this broker does not support transactions")

func (s *session) checkProduce(request *kmsg.ProduceRequest, topic string) error {
	switch {
	case request.Version < 3:
		// These versions have no room for a message, so the log must name the cause.
		err := refusal.New(kerr.UnsupportedForMessageFormat,
			"the client uses a message format from before Kafka 0.11; upgrade it, or set its protocol version to 0.11 or later")
		if !s.warnedLegacy {
			s.warnedLegacy = true
			s.Logger.Warn("refusing a producer", zap.Stringer("client", s.client.Address), zap.String("clientID", s.clientID), zap.Error(err))
		}
		return err
	case request.Acks < -1 || request.Acks > 1:
		return refusal.New(kerr.InvalidRequiredAcks, "acks is %d, and must be 0, 1 or -1 (all)", request.Acks)
	case (&metadata.Topic{Name: topic}).Internal():
		return refusal.New(kerr.InvalidTopicException, "only the brokers write to the internal topic %s", topic)
	}
	return nil
}

func (p *production) fail(w *write, err error) {
	p.session.failures.note(p.position, w, err, p.session.client.Received())
	w.result.ErrorCode, w.result.BaseOffset, w.result.LogAppendTime = refusal.Code(err), -1, -1
	if explained, ok := errors.AsType[*refusal.Error](err); ok {
		w.result.ErrorMessage = refusal.Message(explained)
	}
	if p.response.Version < 4 && errors.Is(err, kerr.KafkaStorageError) {
		w.result.ErrorCode = kerr.NotLeaderForPartition.Code // the retriable error that such clients know
	}
}

func (p *production) Ready() bool {
	for _, w := range p.writes {
		if !w.leader.Reached(w.end, p.acks) {
			return false
		}
	}
	return true
}

func (p *production) Response(ctx context.Context) kmsg.Response {
	if !p.Ready() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, p.deadline)
		defer cancel()
	}
	for i := range p.writes {
		w := &p.writes[i]
		err := p.session.failures.before(p.position, w)
		if err == nil && !w.leader.Reached(w.end, p.acks) {
			err = w.leader.Await(ctx, w.end, p.acks)
		}
		if err != nil {
			p.fail(w, err)
		}
	}
	return &p.response
}
