package drivers

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Franz drives franz-go.
type Franz struct{}

// FranzCodecs maps each value of compression.type to franz-go's codec.
var FranzCodecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

// Produce implements Driver.
func (Franz) Produce(job Job, records <-chan Record) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(job.Brokers...), kgo.ProducerBatchCompression(FranzCodecs[job.Codec]))
	if err != nil {
		return err
	}
	defer client.Close()
	outcome := kgo.AbortingFirstErrPromise(client)
	for record := range records {
		message := &kgo.Record{Topic: job.Topic, Key: bytesOf(record.Key), Value: bytesOf(record.Value)}
		for _, header := range record.Headers {
			message.Headers = append(message.Headers, kgo.RecordHeader{Key: header.Key, Value: []byte(header.Value)})
		}
		client.Produce(context.Background(), message, outcome.Promise())
	}
	return outcome.Err()
}

// Consume implements Driver.
func (Franz) Consume(ctx context.Context, job Job, report func(Event)) error {
	client, err := kgo.NewClient(append(franzSource(job, report), kgo.SeedBrokers(job.Brokers...),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.Rack(job.Rack))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		for record := range fetches.RecordsAll() {
			report(Event{Record: new(FromFranz(record))})
		}
		if ctx.Err() != nil {
			break
		}
		if err := fetches.Err(); err != nil {
			return err
		}
	}
	if job.Group == "" {
		return nil
	}
	return client.CommitUncommittedOffsets(context.WithoutCancel(ctx))
}

func franzSource(job Job, report func(Event)) []kgo.Opt {
	if job.Group == "" {
		start := kgo.NewOffset().AtStart()
		if job.FromTime != 0 {
			start = kgo.NewOffset().AfterMilli(job.FromTime)
		}
		return []kgo.Opt{kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{job.Topic: {0: start}})}
	}
	var mu sync.Mutex
	owned := kadm.TopicsSet{}
	track := func(change func(*kadm.TopicsSet, string, ...int32)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			mu.Lock()
			defer mu.Unlock()
			for _, partition := range partitions[job.Topic] {
				change(&owned, job.Topic, partition)
			}
			report(Event{Owned: slices.Collect(maps.Keys(owned[job.Topic]))})
		}
	}
	opts := []kgo.Opt{
		kgo.ConsumerGroup(job.Group), kgo.ConsumeTopics(job.Topic),
		kgo.HeartbeatInterval(300 * time.Millisecond), kgo.AutoCommitInterval(200 * time.Millisecond),
		kgo.OnPartitionsAssigned(track((*kadm.TopicsSet).Add)), kgo.OnPartitionsRevoked(track((*kadm.TopicsSet).Delete)),
	}
	if job.Protocol == ConsumerProtocol {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	return opts
}

// FromFranz converts a record that franz-go has read.
func FromFranz(r *kgo.Record) Record {
	record := Record{
		Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(),
		Key: textOf(r.Key), Value: textOf(r.Value),
	}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, Header{header.Key, string(header.Value)})
	}
	return record
}
