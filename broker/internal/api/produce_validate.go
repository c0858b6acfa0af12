package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// validateAll lays out the response, and fills p.writes with the partitions whose data can be appended.
// With p.noWait it stops at the first error, and has no effect outside p.
func (p *pendingProduce) validateAll(ctx context.Context, request *kmsg.ProduceRequest) {
	p.expansion.ctx = ctx
	for i, topic := range request.Topics {
		results := make([]kmsg.ProduceResponseTopicPartition, len(topic.Partitions))
		p.response.Topics[i] = kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: results}
		for j, partition := range topic.Partitions {
			w := partitionWrite{topic: topic.Topic, topicID: topic.TopicID, result: &results[j], verifiedAt: replication.NotVerified, id: batchID{producerID: -1}}
			if header, err := batch.Header(partition.Records); err == nil {
				w.id = batchIDOf(header)
			}
			w.result.Default()
			w.result.Partition = partition.Partition
			switch err := p.validate(ctx, request, &w, partition.Records); {
			case err == nil:
				p.writes = append(p.writes, w)
			case p.noWait:
				p.lastError = err
				return
			default:
				p.refuse(&w, p.conn.warnIfOverLimit(err))
			}
		}
	}
}

// validate checks one partition's part of the request, and sets w's leader and batch. It may wait for
// this broker to take up a leadership that it has just been given, or for memory to decompress in.
func (p *pendingProduce) validate(ctx context.Context, request *kmsg.ProduceRequest, w *partitionWrite, records []byte) (err error) {
	h, image := p.handler, p.handler.image()
	topic := image.TopicNamed(w.topic)
	if request.Version >= firstProduceByID {
		if topic = image.Topic(w.topicID); topic == nil {
			return kerr.UnknownTopicID
		}
		w.topic = topic.Name
	}
	denied := p.authorizeWrite(request.TransactionID, w.topic)
	p.authorized = p.authorized || denied == nil
	if err := ctx.Err(); err != nil && !p.noWait {
		return err
	}
	if err := cmp.Or(denied, p.checkRequest(request, image, w.topic), p.conn.producer.failures.inherited(p.position, w)); err != nil {
		return err
	}
	if topic == nil {
		return kerr.UnknownTopicOrPartition
	}
	if w.leader, err = h.replicas.Leader(ctx, metadata.TopicIDPartition{Topic: topic.ID, Partition: w.result.Partition}, -1); err != nil {
		return err
	}
	if err := w.leader.CheckWritable(); err != nil {
		return err
	}
	w.result.LogStartOffset = w.leader.LogStartOffset()
	settings := w.leader.Settings()
	w.batch, err = batch.Validate(records, batch.Rules{
		MaxBytes: int(settings.MaxMessageBytes), RequireKeys: settings.Compact, AllowZstd: request.Version >= 7,
		Compression: settings.Compression, LogAppendTime: settings.LogAppendTime,
		CompressionLevel: settings.CompressionLevel(), MaxDecompressedRecord: int(settings.MaxDecompressedMessageBytes),
		Now: p.began, MaxBeforeMs: settings.TimestampBeforeMaxMs, MaxAfterMs: settings.TimestampAfterMaxMs,
		EarlierReleases: image.Cluster().Level < version.LevelZstdStreams,
		Memory:          h.decompression, Cancel: ctx.Done(), Meter: p,
	})
	if err != nil {
		return err
	}
	if w.batch.Transactional() && request.TransactionID == nil {
		return kafkaerr.New(kerr.TransactionalIDAuthorizationFailed, "the batch is transactional, but the request has no transactional ID")
	}
	if w.id.producerID >= 0 {
		return w.leader.CheckRoomFor(w.id.producerID, int(config.MaxProducers.Get(h.settings())))
	}
	return nil
}

// authorizeWrite checks the right to write to the topic, and to use the transactional ID if there is one.
func (p *pendingProduce) authorizeWrite(transactionalID *string, topic string) error {
	check := func(resource auth.Resource) error {
		if p.conn.may(opWrite, resource) {
			return nil
		} else if p.noWait {
			return wire.ErrWouldWait // The denial is logged when the request runs again.
		}
		return p.conn.authorize(opWrite, resource)
	}
	if transactionalID != nil {
		if err := check(auth.Transaction(*transactionalID)); err != nil {
			return err
		}
	}
	return check(auth.Topic(topic))
}

// checkRequest refuses a write for reasons that lie outside its batch.
func (p *pendingProduce) checkRequest(request *kmsg.ProduceRequest, image *metadata.Image, topic string) error {
	switch c := p.conn; {
	case request.Version < 3:
		// These versions have no room for an error message, so the log must name the cause.
		err := kafkaerr.New(kerr.UnsupportedForMessageFormat,
			"the client uses a message format from before Kafka 0.11; upgrade it, or set its protocol version to 0.11 or later")
		if !c.producer.warnedLegacy && !p.noWait {
			c.producer.warnedLegacy = true
			p.handler.logger.Warn("refusing a producer", zap.Stringer("client", c.address), zap.String("client_id", c.clientID), zap.Error(err))
		}
		return err
	case request.Acks < -1 || request.Acks > 1:
		return kafkaerr.New(kerr.InvalidRequiredAcks, "acks is %d, and must be 0, 1 or -1 (all)", request.Acks)
	case internaltopic.IsAt(topic, image.Cluster().Level):
		return kafkaerr.New(kerr.InvalidTopicException, "only the brokers write to the internal topic %s", topic)
	}
	return nil
}
