//go:build sim

package scenario

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

const (
	clientName = "script"
	// lastKey is that of the record which ends a read.
	lastKey = "last"
)

// waitsLong are the options of a client whose requests do not time out within a script.
var waitsLong = []kgo.Opt{kgo.ProduceRequestTimeout(patience), kgo.RequestTimeoutOverhead(patience)}

// clients write and read a script's partition, and tell the checker. They implement world.Load.
type clients struct {
	w *world.World
	// producer is idempotent, and leaderAck uses acks=1.
	producer, leaderAck *kgo.Client
	// values counts the records, and attempts the batches that producer has sent, repeats included.
	values, attempts int
}

func newClients(w *world.World) *clients {
	c := &clients{w: w, leaderAck: w.NewClient("acks=1", kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())}
	c.newProducer()
	w.Add(history.Event{Kind: history.Workload, Client: clientName})
	w.Add(history.Event{Kind: history.Topic, Topic: "__transaction_state", Cleanup: history.Compact})
	w.UseLoad(c)
	return c
}

func (c *clients) newProducer() {
	c.producer = c.w.NewClient(clientName, kgo.WithHooks(c), kgo.ProducerLinger(0))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, _, err := c.producer.ProducerID(ctx) // It may need the controller, which a script may take away.
	c.succeed("get a producer ID", err)
}

// OnBrokerWrite implements kgo.HookBrokerWrite.
func (c *clients) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.Produce.Int16() && err == nil {
		c.attempts++
	}
}

func (c *clients) succeed(what string, err error) {
	c.w.Require(err == nil, "a request of the script fails", "cannot %s: %v", what, err)
}

// A write is a record that has been handed to a producer.
type write struct {
	history.Event
	// doomed keeps its acknowledgement from the checker, because the script takes it from every replica.
	doomed       bool
	acknowledged bool
}

// declare names a write, and returns its record. A header has the name, since a tombstone has no value.
func (c *clients) declare(e *history.Event) *kgo.Record {
	c.values++
	e.Kind, e.Client, e.Partition, e.Value = history.Send, clientName, partitionName, fmt.Sprintf("%s/%d", e.Key, c.values)
	c.w.Add(*e)
	record := &kgo.Record{Topic: topicName, Key: []byte(e.Key), Value: []byte(e.Value)}
	if e.Tombstone {
		record.Value, record.Headers = nil, []kgo.RecordHeader{{Key: e.Value}}
	}
	return record
}

func (c *clients) produce(producer *kgo.Client, w *write) *write {
	producer.Produce(context.Background(), c.declare(&w.Event), func(r *kgo.Record, err error) {
		c.succeed("write "+w.Value, err)
		if w.acknowledged = true; !w.doomed {
			c.w.Add(history.Event{Kind: history.Ack, Client: clientName, Partition: partitionName, Value: w.Value, Offset: r.Offset})
		}
	})
	return w
}

// send starts a write with acks=all.
func (c *clients) send(key string) *write {
	return c.produce(c.producer, &write{Event: history.Event{Key: key}})
}

func (c *clients) await(w *write) {
	c.w.Await("a write is not acknowledged", patience, func() string {
		if w.acknowledged {
			return ""
		}
		return "the script still waits for " + w.Value
	})
}

// write writes a batch for each key, and waits for each acknowledgement.
func (c *clients) write(keys ...string) {
	for _, key := range keys {
		c.await(c.send(key))
	}
}

func (c *clients) writeDoomed(keys ...string) {
	for _, key := range keys {
		c.await(c.produce(c.producer, &write{Event: history.Event{Key: key}, doomed: true}))
	}
}

func (c *clients) writeTombstone(key string) {
	c.await(c.produce(c.producer, &write{Event: history.Event{Key: key, Tombstone: true}}))
}

// beginTransaction writes a record in a new transaction, whose name is the key.
func (c *clients) beginTransaction(producer *kgo.Client, key string) (end func(commit bool)) {
	c.succeed("begin a transaction", producer.BeginTransaction())
	c.await(c.produce(producer, &write{Event: history.Event{Key: key, Txn: key}}))
	return func(commit bool) {
		outcome := history.Aborted
		if commit {
			outcome = history.Committed
			c.w.Add(history.Event{Kind: history.Committing, Client: clientName, Txn: key})
		}
		c.succeed("end a transaction", producer.EndTransaction(context.Background(), kgo.TransactionEndTry(commit)))
		c.w.Add(history.Event{Kind: outcome, Client: clientName, Txn: key})
	}
}

// writeOnce sends one record to one broker, whoever leads, with the client's acks.
func (c *clients) writeOnce(client *kgo.Client, id int32, key string) error {
	record := c.declare(&history.Event{Key: key, LeaderAck: client == c.leaderAck})
	request := kmsg.NewPtrProduceRequest()
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topicName, TopicID: c.w.Image().TopicNamed(topicName).ID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{
			Records: batch.Build([]batch.Record{{Timestamp: time.Now().UnixMilli(), Key: record.Key, Value: record.Value}}),
		}},
	}}
	response, err := request.RequestWith(context.Background(), client.Broker(int(id)))
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// writeTail appends records to a leader's log with acks=1.
func (c *clients) writeTail(id int32, count int) {
	for range count {
		c.succeed("write with acks=1", c.writeOnce(c.leaderAck, id, "tail"))
	}
}

// read writes a last record, and reads all that is committed up to it.
func (c *clients) read(ctx context.Context) (records []history.Record, err error) {
	last := c.send(lastKey)
	c.await(last)
	consumer := c.w.NewClient("reader", kgo.ConsumeTopics(topicName), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer consumer.Close()
	for {
		fetches := consumer.PollFetches(ctx)
		if err := cmp.Or(ctx.Err(), fetches.Err()); err != nil {
			return nil, err
		}
		for _, r := range fetches.Records() {
			value := string(r.Value)
			if r.Value == nil {
				value = r.Headers[0].Key
			}
			if records = append(records, history.Record{Offset: r.Offset, Value: value}); value == last.Value {
				return records, nil
			}
		}
	}
}

// requireKeys requires that a consumer gets records with just these keys. It leaves one more record behind them.
func (s *stage) requireKeys(wanted ...string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	records, err := s.read(ctx)
	s.succeed("read the partition", err)
	var keys []string
	for _, r := range records[:len(records)-1] {
		key, _, _ := strings.Cut(r.Value, "/")
		keys = append(keys, key)
	}
	s.require(slices.Equal(keys, wanted), "a consumer gets %v instead of %v", keys, wanted)
}

// AwaitProgress implements world.Load.
func (c *clients) AwaitProgress(context.Context) error {
	c.write("healed")
	return nil
}

// Stop implements world.Load. The clients do nothing of their own accord.
func (*clients) Stop() {}

// ReadFinalState implements world.Load.
func (c *clients) ReadFinalState(ctx context.Context) error {
	records, err := c.read(ctx)
	c.w.Add(history.Event{Kind: history.FinalLog, Client: "reader", Partition: partitionName, Records: records})
	return err
}
