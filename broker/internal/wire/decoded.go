package wire

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/wire/layout"
	"github.com/ikada-io/ikada/internal/admin"
)

const (
	// maxDecodedBytes bounds what one request decodes to, and what all large ones do together.
	maxDecodedBytes = 32 << 20
	// maxProduceEntries is lower than that allows, because each entry is kept until the replicas have it.
	maxProduceEntries = 100_000
	// A request that decodes to less than uncharged touches nothing that is shared.
	freeDecodedBytes = 64 << 10
	// maxUnmeasuredBody is a body too short to reach that, at a whole structure for each byte.
	maxUnmeasuredBody = freeDecodedBytes / layout.MaxExpansion
	// maxReservationTime keeps a request that waits for something else, as a long poll does, from holding up others.
	maxReservationTime = time.Second
)

// reserveDecoded refuses a body that would decode to too much, and otherwise waits until there is room for it.
func (c *connection) reserveDecoded(ctx context.Context, request kmsg.Request, body []byte) error {
	key := kmsg.Key(request.Key())
	if len(body) <= maxUnmeasuredBody || key == admin.Key { // which has no arrays
		return nil
	}
	size, elements, whole := layout.Of(key, request.GetVersion()).Measure(body, maxDecodedBytes)
	switch {
	case size > maxDecodedBytes:
		return malformed("%s has so many parts that it would decode to more than %d bytes", key.Name(), maxDecodedBytes)
	case key == kmsg.Produce && elements > maxProduceEntries:
		return malformed("Produce names more than %d topics and partitions", maxProduceEntries)
	case !whole:
		return malformed("version %d of %s is cut short or garbled", request.GetVersion(), key.Name())
	case size <= freeDecodedBytes:
		return nil
	}
	c.handler.WakeFollowers()
	if err := c.server.decoded.Acquire(ctx, size); err != nil {
		return err
	}
	release := sync.OnceFunc(func() { c.server.decoded.Release(size) })
	timer := time.AfterFunc(maxReservationTime, release)
	c.releaseDecoded = func() {
		timer.Stop()
		release()
	}
	return nil
}

func (c *connection) dropBody() {
	if c.request.Body = nil; c.releaseDecoded != nil {
		c.releaseDecoded()
		c.releaseDecoded = nil
	}
}
