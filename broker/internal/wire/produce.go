package wire

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

// A connection may have maxInFlight Produce requests waiting for their replicas, with maxEntriesInFlight
// topics and partitions among them. Beyond that it is not read, which slows the producer down.
const maxInFlight, maxEntriesInFlight = 64, 10_000

// produceResponse is the response that is due for an appended request.
type produceResponse struct {
	header  responseHeader
	pending PendingProduce // nil for acks=0, which gets no response
	entries int32          // the number of topics and partitions in the request
}

// produce runs the decoded Produce request, and those behind it that need no wait.
func (c *connection) produce(accepting, answering context.Context, header responseHeader) error {
	last, err := c.appendBurst(accepting, answering, header)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errMalformed, err)
	case last.pending == nil:
		return nil
	case c.inFlight.Load() == 0 && last.pending.Ready() && !c.frameBuffered():
		// Nothing is ahead of this response or behind it, so it needs no hand-off to the writer.
		return c.send(last.header, last.pending.Response(answering))
	}
	tooManyEntries := c.entries.Load()+last.entries > maxEntriesInFlight
	if c.enqueue(answering, last); tooManyEntries {
		c.drain()
	}
	return nil
}

// appendBurst appends the decoded request and each Produce request behind it that is already in the
// read buffer, and then wakes the followers once. That saves about a fifth of the CPU time of a
// pipelining producer. It queues every response but the last, which it returns.
//
// The records cannot be acknowledged until the followers have been woken, so nothing after the first
// append may wait. Whatever could wait ends the burst instead, and is left to the caller.
func (c *connection) appendBurst(accepting, answering context.Context, header responseHeader) (produceResponse, error) {
	defer c.handler.WakeFollowers()
	pending, err := c.handler.Produce(answering, &c.request)
	last := c.finishAppend(header, pending)
	for err == nil && c.hasRoomFor(last) && !c.throttled() && accepting.Err() == nil {
		var buffered bool
		if header, buffered = c.peekProduce(); !buffered {
			break
		}
		if pending, err = c.handler.TryProduce(&c.request); errors.Is(err, ErrWouldWait) {
			return last, nil // The request is still in the buffer, and is decoded again.
		}
		_, _ = c.reader.Next(lengthSize + c.request.Size) // It is buffered, so this cannot fail.
		c.enqueue(answering, last)
		last = c.finishAppend(header, pending)
	}
	return last, err
}

// finishAppend frees the request's memory, since its records are in their logs.
func (c *connection) finishAppend(header responseHeader, pending PendingProduce) produceResponse {
	response := produceResponse{header: header, pending: pending}
	for _, topic := range c.request.Body.(*kmsg.ProduceRequest).Topics {
		response.entries += 1 + int32(len(topic.Partitions))
	}
	c.dropBody()
	c.reader.Trim()
	c.lastHadNoAcks = pending == nil
	return response
}

// hasRoomFor reports whether the response fits in the queue. Only the reading goroutine adds to the
// queue, so the room is still there when it calls enqueue.
func (c *connection) hasRoomFor(response produceResponse) bool {
	return c.inFlight.Load() < maxInFlight && c.entries.Load()+response.entries <= maxEntriesInFlight
}

// enqueue hands a response to the writer, and waits if the queue is full.
func (c *connection) enqueue(ctx context.Context, response produceResponse) {
	if response.pending == nil {
		return
	}
	if c.queue == nil {
		c.queue, c.drained = make(chan produceResponse, maxInFlight), make(chan struct{}, 1)
		c.writer.Go(func() { c.writeResponses(ctx) })
	}
	c.inFlight.Add(1)
	c.entries.Add(response.entries)
	c.queue <- response
}

// drain returns once every queued response has been written.
func (c *connection) drain() {
	for c.inFlight.Load() > 0 {
		<-c.drained
	}
}

// writeResponses is the writer's goroutine. It sends the queued responses in order, and those that
// become ready together in one write.
func (c *connection) writeResponses(ctx context.Context) {
	var message *zerocopy.Message
	var count, entries int32 // of the responses in message
	flush := func() {
		if c.transmit(message) != nil {
			_ = c.socket.Close()
		}
		message.Release()
		c.entries.Add(-entries)
		if c.inFlight.Add(-count) == 0 {
			notify.Poke(c.drained)
		}
		message, count, entries = nil, 0, 0
	}
	for next := range c.queue {
		if count > 0 && !next.pending.Ready() {
			flush()
		}
		c.writing.begin(c.server)
		response := next.pending.Response(ctx)
		c.writing.end()
		if message == nil {
			message = zerocopy.New()
		}
		next.header.appendFrame(message, response)
		entries += next.entries
		if count++; len(c.queue) == 0 || count == maxInFlight {
			flush()
		}
	}
}
