package drivers

import (
	"context"
	"time"

	"github.com/segmentio/kafka-go"
)

// ConsumeWithKafkaGo reads partition 0 with kafka-go's Reader from an offset on, until ctx ends. kafka-go is no
// Driver, because it has no idempotent producer.
func ConsumeWithKafkaGo(ctx context.Context, job Job, offset int64, report func(Event)) error {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: job.Brokers, Topic: job.Topic, MaxWait: 2 * time.Second})
	defer reader.Close()
	if err := reader.SetOffset(offset); err != nil {
		return err
	}
	for {
		m, err := reader.ReadMessage(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // that is how a consumer is stopped
		} else if err != nil {
			return err
		}
		report(Event{Record: &Record{Offset: m.Offset, Timestamp: m.Time.UnixMilli(), Key: textOf(m.Key), Value: textOf(m.Value)}})
	}
}
