package wire

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/wire/layout"
	"github.com/ikada-io/ikada/internal/admin"
)

const (
	// maxDecodedBytes bounds the memory that one request decodes to, and that of all large ones together.
	maxDecodedBytes = 32 << 20
	// maxProduceEntries bounds the topics and partitions of a Produce request. It is stricter than
	// maxDecodedBytes, because each entry is kept until the replicas have the records.
	maxProduceEntries = 100_000
	// maxStringBytes is the protocol's limit. A flexible version has room for a longer string, and the codec decodes
	// one, but it could not encode a response that repeats it.
	maxStringBytes = math.MaxInt16
	// freeDecodedBytes is how much a request may decode to without a reservation.
	freeDecodedBytes = 64 << 10
	// maxUnmeasuredBody is the longest body that cannot possibly decode to more than freeDecodedBytes.
	maxUnmeasuredBody = freeDecodedBytes / layout.MaxExpansion
	// maxReservationTime ends a reservation early, so that a long poll does not hold up other requests.
	maxReservationTime = time.Second
)

// reserveDecoded refuses a body that would decode to too much memory or has too long a string, and otherwise
// waits until that memory is available. dropBody returns it.
func (c *connection) reserveDecoded(ctx context.Context, request kmsg.Request, body []byte) error {
	key := kmsg.Key(request.Key())
	if len(body) <= maxUnmeasuredBody || key == admin.Key { // An admin request has no arrays.
		return nil
	}
	measured := layout.Of(key, request.GetVersion()).Measure(body, maxDecodedBytes)
	size := measured.Size
	switch {
	case size > maxDecodedBytes:
		return malformed("%s has so many parts that it would decode to more than %d bytes", key.Name(), maxDecodedBytes)
	case key == kmsg.Produce && measured.Elements > maxProduceEntries:
		return malformed("Produce names more than %d topics and partitions", maxProduceEntries)
	case measured.LongestString > maxStringBytes:
		return malformed("%s has a string of %d bytes, and the limit is %d", key.Name(), measured.LongestString, maxStringBytes)
	case !measured.Whole:
		return malformed("version %d of %s is cut short or garbled", request.GetVersion(), key.Name())
	case size <= freeDecodedBytes:
		return nil
	}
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

// dropBody forgets the decoded request, and ends its reservation.
func (c *connection) dropBody() {
	if c.request.Body = nil; c.releaseDecoded != nil {
		c.releaseDecoded()
		c.releaseDecoded = nil
	}
}
