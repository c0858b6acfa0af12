package fetcher

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/inbuf"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/replication/internal/throttle"
)

const (
	// retryDelay is how long a partition is left out of fetches after a failure.
	retryDelay = time.Second
	// maxWriteBytes is how much of a large fetch must leave for the deadline to be extended.
	maxWriteBytes = 64 << 10
)

// conn is one connection of a fetcher, and so one fetch session at the leader.
type conn struct {
	fetcher *fetcher
	socket  net.Conn
	version stream.Version

	// writeMu is held from composing a message until it is sent. So the interrupt for a change which a
	// fetch has missed arrives after it, and the leader hears of a log's states in their true order.
	writeMu sync.Mutex
	message []byte // memory that each message reuses

	// Only the fetching goroutine uses the rest.

	reader   *inbuf.Reader
	deadline stream.Deadline
	// pieces holds the beginnings of the payloads that the leader is sending in pieces.
	pieces map[metadata.TopicIDPartition][]byte

	// These are kept from one round to the next only so that a round allocates nothing.
	chosen   []chosenPartition
	response stream.PartitionResponse

	// failed lists the partitions to name again at retryAt.
	failed  []metadata.TopicIDPartition
	retryAt time.Time

	// throttled lists, oldest first, the partitions that wait for their throttle. An entry counts only
	// while isThrottled has it, which saves searching the list to remove one.
	throttled     []*Partition
	isThrottled   map[*Partition]bool
	throttleTimer throttle.Timer
}

// chosenPartition is a partition that the next fetch names.
type chosenPartition struct {
	key       metadata.TopicIDPartition
	partition *Partition // nil if it has been removed
}

// connect dials the leader, and fetches until the connection breaks or ctx ends.
func (f *fetcher) connect(ctx context.Context) error {
	options := &f.manager.options
	socket, version, err := options.Dial(ctx, f.id.leader)
	if err != nil {
		return err
	}
	c := &conn{
		fetcher: f, socket: socket, version: version, reader: inbuf.NewReader(socket), deadline: stream.Deadline{Conn: socket},
		pieces: map[metadata.TopicIDPartition][]byte{}, isThrottled: map[*Partition]bool{},
	}
	recordContact := f.manager.Leaders.Recorder(f.id.leader)
	c.reader.OnProgress(func() {
		now := time.Now()
		recordContact(now)
		c.deadline.Extend(now)
	})
	defer c.reader.Release()
	defer c.throttleTimer.Stop()
	// The hello leaves together with the first fetch, which names every partition.
	hello := stream.Hello{
		Follower: options.Self, FetcherIndex: f.id.index, Serial: f.manager.connections.Add(1),
		PartitionMaxBytes: config.ReplicaFetchMaxBytes.Get(options.Settings),
		ResponseMaxBytes:  config.ReplicaFetchResponseMaxBytes.Get(options.Settings),
	}.Append(nil)
	f.mu.Lock()
	for key := range f.partitions {
		f.changed[key] = struct{}{}
	}
	f.mu.Unlock()
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	group.Go(func() error {
		err := c.sendFetch(hello)
		if err == nil {
			group.Go(func() error { return c.sendBetweenFetches(ctx) })
		}
		for err == nil {
			if err = c.receiveResponse(); err == nil {
				err = c.sendFetch(nil)
			}
		}
		return err
	})
	return group.Wait()
}

// sendFetch sends the next fetch, after the bytes of prefix.
func (c *conn) sendFetch(prefix []byte) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.choosePartitions()
	c.message = kbin.AppendInt32(append(c.message[:0], prefix...), 0)
	count := uint32(0)
	for _, chosen := range c.chosen {
		request, send := stream.FetchPartition{Key: chosen.key, Flags: stream.Forget}, true
		if chosen.partition != nil {
			if request, send = chosen.partition.replica.NextFetch(c.version); request.Flags&stream.Forget != 0 {
				c.retryLater(chosen.key)
			}
		}
		if send {
			c.message = request.Append(c.message, c.version)
			delete(c.pieces, chosen.key) // The leader starts again when a partition is named.
			count++
		}
	}
	binary.BigEndian.PutUint32(c.message[len(prefix):], count)
	c.fetcher.fetchFollows.Store(false)
	c.appendAcknowledgements()
	for rest := c.message; len(rest) > 0; {
		c.deadline.Extend(time.Now())
		written, err := c.socket.Write(rest[:min(len(rest), maxWriteBytes)])
		if err != nil {
			return err
		}
		rest = rest[written:]
	}
	return nil
}

// choosePartitions fills c.chosen with the partitions that have changed and are not throttled.
func (c *conn) choosePartitions() {
	f := c.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(c.failed) > 0 && time.Now().After(c.retryAt) {
		for _, key := range c.failed {
			f.changed[key] = struct{}{}
		}
		c.failed = nil
	}
	clear(c.chosen)
	c.chosen = c.chosen[:0]
	for key := range f.changed {
		c.chosen = append(c.chosen, chosenPartition{key, f.partitions[key]})
	}
	c.chosen = slices.DeleteFunc(c.chosen, func(chosen chosenPartition) bool {
		return chosen.partition != nil && c.holdIfThrottled(chosen.partition)
	})
	c.chooseOneThrottled()
	// Clearing a map and ranging over it cost as much as it once held, so a large one is replaced.
	if len(f.changed) > 64 {
		f.changed = map[metadata.TopicIDPartition]struct{}{}
	}
	clear(f.changed)
}

func (c *conn) receiveResponse() error {
	head, err := c.read(stream.CountSize)
	if err != nil {
		return err
	}
	for range binary.BigEndian.Uint32(head) {
		if head, err = c.read(stream.PartitionResponseSize); err != nil {
			return err
		}
		c.response = stream.ReadPartitionResponse(head)
		if c.response.PayloadSize < 0 {
			return fmt.Errorf("the leader sent a partition of %d bytes", c.response.PayloadSize)
		}
		payload, err := c.read(int(c.response.PayloadSize))
		if err != nil {
			return err
		}
		c.deliver(&c.response, payload)
	}
	return nil
}

// deliver gives one partition's response to its Replica, unless that has been removed meanwhile.
func (c *conn) deliver(response *stream.PartitionResponse, payload []byte) {
	if response.Kind == stream.Piece {
		c.pieces[response.Key] = append(c.pieces[response.Key], payload...)
		return
	}
	if beginning := c.pieces[response.Key]; beginning != nil {
		delete(c.pieces, response.Key)
		payload = slices.Concat(beginning, payload)
		response.PayloadSize = int32(len(payload))
	}
	c.fetcher.mu.Lock()
	p := c.fetcher.partitions[response.Key]
	c.fetcher.mu.Unlock()
	if p == nil {
		return
	}
	outcome := p.replica.HandleResponse(response, payload, c.version)
	p.chargeThrottle(response)
	switch outcome {
	case FetchNext:
		p.markChanged()
	case RetryLater:
		c.retryLater(p.key)
	case AwaitRefetch:
	}
}

func (c *conn) retryLater(key metadata.TopicIDPartition) {
	if len(c.failed) == 0 {
		c.retryAt = time.Now().Add(retryDelay)
	}
	c.failed = append(c.failed, key)
}
