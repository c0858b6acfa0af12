package drivers

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

// Sarama drives IBM's sarama.
type Sarama struct{}

// Produce implements Driver.
func (Sarama) Produce(job Job, records <-chan Record) error {
	config := sarama.NewConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	// The default of three quick retries does not outlast an election.
	config.Producer.Retry.Max = 1000
	if err := config.Producer.Compression.UnmarshalText([]byte(job.Codec)); err != nil {
		return err
	}
	producer, err := sarama.NewSyncProducer(job.Brokers, config)
	if err != nil {
		return err
	}
	defer producer.Close()
	for record := range records {
		message := &sarama.ProducerMessage{Topic: job.Topic, Key: saramaText(record.Key), Value: saramaText(record.Value)}
		for _, header := range record.Headers {
			message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(header.Key), Value: []byte(header.Value)})
		}
		if _, _, err := producer.SendMessage(message); err != nil {
			return err
		}
	}
	return nil
}

func saramaText(text *string) sarama.Encoder {
	if text == nil {
		return nil
	}
	return sarama.StringEncoder(*text)
}

// Consume implements Driver.
func (Sarama) Consume(ctx context.Context, job Job, report func(Event)) error {
	config := sarama.NewConfig()
	if config.RackID = job.Rack; job.Rack != "" {
		config.Net.ReadTimeout = 5 * time.Second // It may ask a follower that hangs several times in a row, for 30 s each by default.
	}
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = 200 * time.Millisecond
	config.Consumer.Group.Heartbeat.Interval = 300 * time.Millisecond
	client, err := sarama.NewClient(job.Brokers, config)
	if err != nil {
		return err
	}
	defer client.Close()
	reader := saramaReader{job, report}
	if job.Group == "" {
		return reader.readAlone(ctx, client)
	}
	group, err := sarama.NewConsumerGroupFromClient(job.Group, client)
	if err != nil {
		return err
	}
	// Consume returns at each rebalance, and when a broker goes away; applications call it again.
	for ctx.Err() == nil {
		err = group.Consume(ctx, []string{job.Topic}, reader)
	}
	if err != nil {
		return err
	}
	return group.Close()
}

type saramaReader struct {
	job    Job
	report func(Event)
}

func (r saramaReader) readAlone(ctx context.Context, client sarama.Client) error {
	start := sarama.OffsetOldest
	if r.job.FromTime != 0 {
		start = r.job.FromTime
	}
	offset, err := client.GetOffset(r.job.Topic, 0, start)
	if err != nil {
		return err
	}
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return err
	}
	partition, err := consumer.ConsumePartition(r.job.Topic, 0, offset)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, partition.AsyncClose)()
	for message := range partition.Messages() {
		r.reportMessage(message)
	}
	return consumer.Close()
}

func (r saramaReader) Setup(session sarama.ConsumerGroupSession) error {
	r.report(Event{Owned: session.Claims()[r.job.Topic]})
	return nil
}

func (r saramaReader) Cleanup(sarama.ConsumerGroupSession) error {
	r.report(Event{})
	return nil
}

func (r saramaReader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		r.reportMessage(message)
	}
	return nil
}

func (r saramaReader) reportMessage(m *sarama.ConsumerMessage) {
	record := Record{
		Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp.UnixMilli(),
		Key: textOf(m.Key), Value: textOf(m.Value),
	}
	for _, header := range m.Headers {
		record.Headers = append(record.Headers, Header{string(header.Key), string(header.Value)})
	}
	r.report(Event{Record: &record})
}
