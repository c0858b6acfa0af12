package workload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/history"
)

const (
	produceInterval = 40 * time.Millisecond
	keys            = 200
)

// payload computes a record's content from its name, so that a reader can detect any change.
func payload(value string) []byte { return fmt.Appendf(nil, "%x", sha256.Sum256([]byte(value))) }

// label is the key of the header that has a record's name. It repeats what the name does not determine, which is the
// record's key and whether it is a tombstone.
func label(key []byte, tombstone bool) string {
	kind := "name"
	if tombstone {
		kind = "tombstone"
	}
	if key == nil {
		return kind
	}
	return kind + " " + string(key)
}

// ValueOf returns a record's unique name, or a text that names no write if the record has changed. The name is in a
// header, since a tombstone needs one too.
func ValueOf(r *kgo.Record) string {
	if len(r.Headers) != 1 {
		return fmt.Sprintf("a record with %d headers", len(r.Headers))
	}
	value := string(r.Headers[0].Value)
	if sent, got := r.Headers[0].Key, label(r.Key, r.Value == nil); got != sent {
		return fmt.Sprintf("%s as <%s> instead of <%s>", value, got, sent)
	}
	if r.Value != nil && !bytes.Equal(r.Value, payload(value)) {
		return value + " with another payload"
	}
	return value
}

// draft returns a Send event for a random partition of the topic, without a value yet.
func (a *actor) draft(t topic) history.Event {
	send := history.Event{Partition: t.partition(rand.Int32N(a.load.Partitions))}
	if t.cleanup == history.Compact {
		send.Key = fmt.Sprint(a.name, rand.IntN(keys))
	}
	return send
}

// recordOf returns the record for a Send event.
func recordOf(send history.Event) *kgo.Record {
	r := &kgo.Record{Topic: send.Partition.Topic, Partition: send.Partition.Index}
	if send.Key != "" {
		r.Key = []byte(send.Key)
	}
	if !send.Tombstone {
		r.Value = payload(send.Value)
	}
	r.Headers = []kgo.RecordHeader{{Key: label(r.Key, send.Tombstone), Value: []byte(send.Value)}}
	return r
}

// send gives the write its value, and calls done with its outcome.
func (a *actor) send(ctx context.Context, client *kgo.Client, send history.Event, done func(error)) {
	send.Kind, send.Value = history.Send, a.next()
	a.record(send)
	client.Produce(ctx, recordOf(send), func(r *kgo.Record, err error) {
		if err == nil {
			a.record(history.Event{Kind: history.Ack, Partition: send.Partition, Value: send.Value, Offset: r.Offset})
		}
		done(err)
	})
}

// producer returns the role of an idempotent acks=all producer, which has several requests in flight and
// retries for ever.
func producer(t topic) func(context.Context, *actor) error {
	return func(ctx context.Context, a *actor) error {
		client, err := kgo.NewClient(a.options(kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(4096))...)
		if err != nil {
			return err
		}
		defer client.Close()
		for a.pace(ctx, produceInterval) {
			for range 1 + rand.IntN(4) {
				if client.BufferedProduceRecords() > 2000 {
					break
				}
				send := a.draft(t)
				send.Tombstone = send.Key != "" && rand.IntN(4) == 0
				a.send(context.Background(), client, send, func(err error) {
					if err != nil {
						a.fail(err)
						return
					}
					a.successes.Add(1)
				})
			}
		}
		flush, cancel := operation()
		defer cancel()
		return client.Flush(flush)
	}
}
