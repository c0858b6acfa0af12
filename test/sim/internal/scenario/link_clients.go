//go:build sim

package scenario

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

const linkedGroup = "readers"

// A linkedWrite is a record that has been handed to a producer of either cluster.
type linkedWrite struct {
	name, key string
	partition history.Partition
	tombstone bool
	// aborted is shared by the records of a transaction, and nil for others.
	aborted *bool
	// offset is -1 until an acknowledgement or a consumer has shown it.
	offset int64
}

func (w *linkedWrite) String() string {
	return fmt.Sprintf("%s (key %s, tombstone %t) at offset %d of %s", w.name, w.key, w.tombstone, w.offset, w.partition)
}

// record has the write's name in a header, since a tombstone has no value.
func (w *linkedWrite) record() *kgo.Record {
	r := &kgo.Record{Topic: w.partition.Topic, Partition: w.partition.Index, Key: []byte(w.key), Headers: []kgo.RecordHeader{{Key: w.name}}}
	if !w.tombstone {
		r.Value = []byte(w.name)
	}
	return r
}

// declare draws a record. The keys change over time, so that a missed tombstone is not hidden by a later value.
func (s *site) declare(name history.Partition, aborted *bool) *linkedWrite {
	count := len(s.link.writes)
	w := &linkedWrite{
		name: fmt.Sprint("w", count), key: fmt.Sprint("k", count/25+s.Random.IntN(world.OneOf(s.World, 3, 15))), partition: name,
		tombstone: name.Topic == compactedTopic && s.Chance(0.3), aborted: aborted, offset: -1,
	}
	s.link.writes[w.name] = w
	return w
}

// place requires a record to have one offset, in both clusters.
func (s *site) place(w *linkedWrite, offset int64) {
	s.Require(w.offset < 0 || w.offset == offset, "a record has two offsets", "%v is also at %d", w, offset)
	w.offset = offset
}

// linkedLoad is the clients of the cluster that takes writes.
type linkedLoad struct {
	*site
	// writing ends with abandon. After ending, each writer stops once it has nothing under way.
	writing          context.Context
	cancel           context.CancelFunc
	ending           bool
	writers, readers sync.WaitGroup
	endReading       context.CancelFunc
	// positions has the offset after the last record that the group's reader has got.
	positions map[history.Partition]int64
}

// serve starts producers, and a group that reads what they write.
func (s *site) serve() *linkedLoad {
	d := &linkedLoad{site: s, positions: map[history.Partition]int64{}}
	d.writing, d.cancel = context.WithCancel(context.Background())
	for i := range 2 {
		d.writers.Go(func() { d.repeat("producer", d.produce) })
		d.writers.Go(func() {
			id := fmt.Sprint("transactor-", i)
			d.repeat(id, d.transact, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Second))
		})
	}
	if !s.link.expires {
		d.writers.Go(func() { d.repeat("trimmer", d.trim) })
	}
	var reading context.Context
	reading, d.endReading = context.WithCancel(context.Background())
	d.readers.Go(func() { s.read(reading, d.positions, func() bool { return true }) })
	d.readers.Go(func() { d.commit(reading) })
	return d
}

// serveAwhile requires that the cluster takes new writes, and that they reach a read_committed consumer.
func (s *site) serveAwhile() {
	load := s.serve()
	time.Sleep(2 * time.Second)
	load.finish()
}

// repeat calls round until the load ends. After an error it takes a new client, as a restarted application does.
func (d *linkedLoad) repeat(name string, round func(*kgo.Client) error, options ...kgo.Opt) {
	for done := false; !done && d.writing.Err() == nil; {
		client := d.NewClient(name, options...)
		closeEarly := context.AfterFunc(d.writing, client.Close)
		var err error
		for err == nil && !done {
			time.Sleep(d.UpTo(500 * time.Millisecond))
			done = d.ending
			err = round(client)
		}
		if closeEarly() {
			client.Close()
		}
		if err != nil {
			d.Note("%s starts again: %v", name, err)
			done = false
		}
	}
}

// send writes a few records, and returns those that were acknowledged.
func (d *linkedLoad) send(client *kgo.Client, aborted *bool) (acknowledged []*linkedWrite, err error) {
	var records []*kgo.Record
	for range 1 + d.Random.IntN(6) {
		records = append(records, d.declare(world.OneOf(d.World, linkedPartitions...), aborted).record())
	}
	results := client.ProduceSync(d.writing, records...)
	for _, result := range results {
		if w := d.link.writes[result.Record.Headers[0].Key]; result.Err == nil {
			d.place(w, result.Record.Offset)
			acknowledged = append(acknowledged, w)
		}
	}
	return acknowledged, results.FirstErr()
}

func (s *site) owe(writes ...*linkedWrite) {
	for _, w := range writes {
		s.owed[w.name] = w
	}
}

func (d *linkedLoad) produce(client *kgo.Client) error {
	acknowledged, err := d.send(client, nil)
	d.owe(acknowledged...)
	return err
}

func (d *linkedLoad) transact(client *kgo.Client) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	isLast, aborted := d.ending, new(true)
	acknowledged, err := d.send(client, aborted)
	if err != nil || isLast && d.Chance(0.15) { // The transaction is left to time out.
		return err
	}
	time.Sleep(d.UpTo(time.Second))
	*aborted = d.Chance(0.3)
	if err = client.EndTransaction(d.writing, kgo.TransactionEndTry(!*aborted)); err == nil && !*aborted {
		d.owe(acknowledged...)
	}
	return err
}

// trim now and then deletes some or all of the records that the group has read.
func (d *linkedLoad) trim(client *kgo.Client) error {
	offset := d.positions[history.Partition{Topic: trimmedTopic}] - world.OneOf[int64](d.World, 0, 5, 30)
	if offset <= 0 || d.Chance(0.9) {
		return nil
	}
	d.trimmedTo = max(d.trimmedTo, offset)
	var offsets kadm.Offsets
	offsets.AddOffset(trimmedTopic, 0, offset, -1)
	deleted, err := kadm.NewClient(client).DeleteRecords(d.writing, offsets)
	if err != nil {
		return err
	}
	return deleted.Error()
}

// commit stores the reader's positions until ctx ends, and then once more.
func (d *linkedLoad) commit(ctx context.Context) {
	client := d.NewClient("committer")
	defer client.Close()
	for done := false; !done; {
		done = !notify.Sleep(ctx, d.UpTo(time.Second), nil)
		var offsets kadm.Offsets
		for name, offset := range d.positions {
			offsets.AddOffset(name.Topic, name.Index, offset, -1)
		}
		if len(offsets) > 0 && kadm.NewClient(client).CommitAllOffsets(context.Background(), linkedGroup, offsets) != nil {
			done = false
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// watch has a consumer read a mirror for as long as it is one.
func (s *site) watch() {
	go s.read(context.Background(), map[history.Partition]int64{}, func() bool { return s.stateOf(linkedPartitions[0]).State == metadata.MirrorCopying })
}

// read checks what a read_committed consumer gets, until ctx ends or goesOn no longer holds.
func (s *site) read(ctx context.Context, positions map[history.Partition]int64, goesOn func() bool) {
	client := s.NewClient("reader", kgo.ConsumeTopics(keptTopic, trimmedTopic, compactedTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil || !goesOn() {
			return
		}
		fetches.EachError(func(topic string, _ int32, err error) { s.Note("the reader of %s: %v", topic, err) })
		for _, r := range fetches.Records() {
			w, name := s.link.writes[r.Headers[0].Key], history.Partition{Topic: r.Topic, Index: r.Partition}
			s.Require(w.partition == name && w.key == string(r.Key) && string(w.record().Value) == string(r.Value), "a record has changed", "%v is %+v", w, *r)
			s.place(w, r.Offset)
			s.Require(w.aborted == nil || !*w.aborted, "a consumer gets an aborted record", "%v", w)
			s.owe(w)
			positions[name] = r.Offset + 1
		}
	}
}

func (d *linkedLoad) await(what string, group *sync.WaitGroup) {
	ended := false
	go func() {
		group.Wait()
		ended = true
	}()
	d.Await("clients are stuck", 2*world.HealWithin, func() string {
		if ended {
			return ""
		}
		return what + " have not ended"
	})
}

// finish stops the clients once all their requests have been answered, and the reader has got the last records.
func (d *linkedLoad) finish() {
	d.ending = true
	d.await("the producers", &d.writers)
	d.cancel()
	if d.Chance(0.5) { // Otherwise the group stops with a lag.
		owed := maps.Clone(d.owed)
		d.Await("a read_committed consumer hangs", 2*world.HealWithin, func() string {
			for _, w := range owed {
				if w.partition.Topic == keptTopic && w.offset >= d.positions[w.partition] {
					return fmt.Sprint("it has not got ", w)
				}
			}
			return ""
		})
	}
	d.stopReading()
}

func (d *linkedLoad) stopReading() {
	d.endReading()
	d.await("the group's clients", &d.readers)
}

// abandon stops the producers at once.
func (d *linkedLoad) abandon() {
	d.cancel()
	d.await("the producers", &d.writers)
}
