package fetcher

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// Flushed says that a flush of the partition's log has finished, so that its Replica is asked for
// an acknowledgement. It only marks the partition, so all that one sync has covered share a message.
// It may be called under any lock.
func (p *Partition) Flushed() {
	if f := p.fetcher; f.flushed.Add(p) && !f.fetchFollows.Load() {
		notify.Poke(f.acknowledge)
	}
}

// sendBetweenFetches sends the messages that cannot wait for the next fetch. One is the
// acknowledgement of a flush. The other ends the waiting fetch: on request, and also every
// replica.fetch.wait.max.ms, which shows the leader that this broker is alive.
func (c *conn) sendBetweenFetches(ctx context.Context) error {
	f, settings := c.fetcher, c.fetcher.manager.options.Settings
	ticker := time.NewTicker(min(max(config.ReplicaFetchWaitMax.Get(settings), time.Millisecond), config.BrokerSessionTimeout.Get(settings)/3))
	defer ticker.Stop()
	for done := ctx.Done(); ; {
		var err error
		select {
		case <-done:
			return ctx.Err()
		case <-f.acknowledge:
			err = c.sendAcknowledgements()
		case <-f.interrupt:
			err = c.sendInterrupt()
		case <-ticker.C:
			err = c.sendInterrupt()
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) sendInterrupt() error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.message = kbin.AppendInt32(c.message[:0], stream.Interrupt)
	_, err := c.socket.Write(c.message)
	return err
}

func (c *conn) sendAcknowledgements() (err error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.fetcher.fetchFollows.Load() {
		return nil
	}
	c.message = kbin.AppendInt32(c.message[:0], stream.Acknowledge)
	if c.appendAcknowledgements() > 0 {
		_, err = c.socket.Write(c.message)
	}
	return err
}

// appendAcknowledgements adds a count and that many Acknowledgements to c.message. With stream.V1 it
// adds nothing, but still lets the Replicas know of their flushes. The caller holds writeMu.
func (c *conn) appendAcknowledgements() (count uint32) {
	flushed := c.fetcher.flushed.Take()
	if c.version == stream.V1 {
		for _, p := range flushed {
			p.replica.NextAcknowledgement()
		}
		return 0
	}
	countAt := len(c.message)
	c.message = kbin.AppendInt32(c.message, 0)
	for _, p := range flushed {
		if acknowledgement, ok := p.replica.NextAcknowledgement(); ok {
			c.message = acknowledgement.Append(c.message)
			count++
		}
	}
	binary.BigEndian.PutUint32(c.message[countAt:], count)
	return count
}

// read returns the next bytes of a response. Acknowledgements are held for the next fetch only
// while the fetching goroutine has no need to wait for the network.
func (c *conn) read(size int) ([]byte, error) {
	f := c.fetcher
	if c.reader.Buffered() < size && f.fetchFollows.Swap(false) && !f.flushed.IsEmpty() {
		notify.Poke(f.acknowledge)
	}
	data, err := c.reader.Next(size)
	f.fetchFollows.Store(err == nil)
	return data, err
}
