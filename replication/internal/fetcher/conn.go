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
	"github.com/ikada-io/ikada/storage"
)

// retryDelay is how long a partition is left out of fetches after a failure.
const retryDelay = time.Second

// conn is one connection of a fetcher, and so one fetch session at the leader. Apart from the socket
// and writeMu, only the fetching goroutine uses it.
type conn struct {
	fetcher *fetcher
	socket  net.Conn
	reader  *inbuf.Reader

	// writeMu is held from choosing a fetch's partitions until the fetch is sent, so that the
	// interrupt for a change which the fetch has missed arrives after it.
	writeMu sync.Mutex

	// These are kept from one round to the next only so that a round allocates nothing.
	request  []byte
	chosen   []chosenPartition
	toFlush  []*storage.Log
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
	socket, err := options.Dial(ctx, f.id.leader)
	if err != nil {
		return err
	}
	c := &conn{fetcher: f, socket: socket, reader: inbuf.NewReader(socket), isThrottled: map[*Partition]bool{}}
	defer c.reader.Release()
	defer c.throttleTimer.Stop()
	// The hello leaves together with the first fetch, which names every partition.
	c.request = stream.Hello{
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
		for first := true; ; first = false {
			if err := c.sendFetch(); err != nil {
				return err
			}
			if first {
				group.Go(func() error { return c.sendInterrupts(ctx) })
			}
			if err := c.receiveResponse(); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

// sendInterrupts ends the waiting fetch on request, and also every replica.fetch.wait.max.ms, which
// shows the leader that this broker is alive.
func (c *conn) sendInterrupts(ctx context.Context) error {
	settings := c.fetcher.manager.options.Settings
	ticker := time.NewTicker(min(max(config.ReplicaFetchWaitMax.Get(settings), time.Millisecond), config.BrokerSessionTimeout.Get(settings)/3))
	defer ticker.Stop()
	message := kbin.AppendInt32(nil, stream.Interrupt)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.fetcher.interrupt:
		case <-ticker.C:
		}
		c.writeMu.Lock()
		_, err := c.socket.Write(message)
		c.writeMu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (c *conn) sendFetch() error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.choosePartitions()
	countAt, count := len(c.request), uint32(0)
	c.request, c.toFlush = append(c.request, make([]byte, stream.CountSize)...), c.toFlush[:0]
	for _, chosen := range c.chosen {
		request, action := stream.FetchPartition{Key: chosen.key, Flags: stream.Forget}, Send
		if chosen.partition != nil {
			if request, action = chosen.partition.replica.NextFetch(); request.Flags&stream.Forget != 0 {
				c.retryLater(chosen.key)
			}
		}
		if action == FlushAndSend {
			c.toFlush = append(c.toFlush, chosen.partition.replica.Log())
		}
		if action != Skip {
			c.request = request.Append(c.request)
			count++
		}
	}
	binary.BigEndian.PutUint32(c.request[countAt:], count)
	if len(c.toFlush) > 0 {
		if err := storage.FlushAll(c.toFlush); err != nil {
			return err
		}
	}
	_ = c.socket.SetDeadline(time.Now().Add(stream.IdleTimeout))
	_, err := c.socket.Write(c.request)
	c.request = c.request[:0]
	return err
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
	// A map's order is random, and a simulation must repeat.
	slices.SortFunc(c.chosen, func(a, b chosenPartition) int { return a.key.Compare(b.key) })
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
	head, err := c.reader.Next(stream.CountSize)
	if err != nil {
		return err
	}
	for range binary.BigEndian.Uint32(head) {
		if head, err = c.reader.Next(stream.PartitionResponseSize); err != nil {
			return err
		}
		c.response = stream.ReadPartitionResponse(head)
		if c.response.PayloadSize < 0 {
			return fmt.Errorf("the leader sent a partition of %d bytes", c.response.PayloadSize)
		}
		payload, err := c.reader.Next(int(c.response.PayloadSize))
		if err != nil {
			return err
		}
		c.deliver(&c.response, payload)
	}
	return nil
}

// deliver gives one partition's response to its Replica, unless that has been removed meanwhile.
func (c *conn) deliver(response *stream.PartitionResponse, payload []byte) {
	c.fetcher.mu.Lock()
	p := c.fetcher.partitions[response.Key]
	c.fetcher.mu.Unlock()
	if p == nil {
		return
	}
	outcome := p.replica.HandleResponse(response, payload)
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
