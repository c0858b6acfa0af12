package wire

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

// These many produce requests of one connection, and topics and partitions in them, may await
// their replicas. Beyond that the connection is not read, which slows the producer down.
const maxInFlight, maxEntriesInFlight = 64, 10_000

type queuedResponse struct {
	responseHeader
	PendingProduce
	entries int32
}

func (c *connection) produce(ctx context.Context, e responseHeader) error {
	pending, err := c.handler.Produce(ctx, &c.request)
	entries := countEntries(c.request.Body.(*kmsg.ProduceRequest))
	c.dropBody()
	c.reader.Trim() // the records are in their logs, so no wait below holds them
	c.lastHadNoAcks = pending == nil
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errMalformed, err)
	case pending == nil:
		return nil
	case c.inFlight.Load() == 0 && pending.Ready() && !c.frameBuffered():
		c.handler.WakeFollowers()
		return c.send(e, pending.Response(ctx))
	}
	if c.waiting == nil {
		c.waiting, c.drained = make(chan queuedResponse, maxInFlight), make(chan struct{}, 1)
		c.writer.Go(func() { c.writeReplies(ctx) })
	}
	if c.inFlight.Add(1) > maxInFlight {
		c.handler.WakeFollowers()
	}
	crowded := c.entries.Add(entries) > maxEntriesInFlight
	c.waiting <- queuedResponse{e, pending, entries}
	if crowded {
		c.drain()
	}
	return nil
}

func countEntries(request *kmsg.ProduceRequest) (entries int32) {
	for _, topic := range request.Topics {
		entries += 1 + int32(len(topic.Partitions))
	}
	return entries
}

// drain returns once every produce request has been answered.
func (c *connection) drain() {
	c.handler.WakeFollowers()
	for c.inFlight.Load() > 0 {
		<-c.drained
	}
}

// writeReplies sends replies that become ready together in one write.
func (c *connection) writeReplies(ctx context.Context) {
	var message *zerocopy.Message
	var held, entries int32
	flush := func() {
		if c.transmit(message) != nil {
			_ = c.socket.Close()
		}
		message.Release()
		c.entries.Add(-entries)
		if c.inFlight.Add(-held) == 0 {
			notify.Poke(c.drained)
		}
		message, held, entries = nil, 0, 0
	}
	for reply := range c.waiting {
		if held > 0 && !reply.Ready() {
			flush()
		}
		response := reply.Response(ctx)
		if message == nil {
			message = zerocopy.New()
		}
		reply.appendFrame(message, response)
		entries += reply.entries
		if held++; len(c.waiting) == 0 || held == maxInFlight {
			flush()
		}
	}
}
