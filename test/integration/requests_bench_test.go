package integration_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// repeat sends one request again and again without allocating, so that the counts are the
// brokers'. It returns the last reply.
func repeat[Response kmsg.Response](b *testing.B, c *rawConn, request kmsg.Request) Response {
	frame, reply := c.frame(request), make([]byte, 4)
	b.ReportAllocs()
	for b.Loop() {
		_, err := c.Write(frame)
		if err == nil {
			_, err = io.ReadFull(c, reply[:4])
		}
		if err == nil {
			size := int(binary.BigEndian.Uint32(reply))
			reply = slices.Grow(reply[:0], size)[:size]
			_, err = io.ReadFull(c, reply)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	c.write(frame)
	return receive[Response](c, request)
}

// leaderOfNewTopic connects to the leader of the one partition of the topic "t".
func leaderOfNewTopic(b *testing.B, brokers int32) *rawConn {
	c := newCluster(b, brokers)
	c.createTopic("t", 1)
	return c.dial(c.dial(1).topic("t").Partitions[0].Leader)
}

// BenchmarkProduce waits for all replicas, and counts the followers' allocations too.
func BenchmarkProduce(b *testing.B) {
	for _, brokers := range []int32{1, 3} {
		for _, size := range []int{1 << 10, 16 << 10, 512 << 10} {
			b.Run(fmt.Sprintf("replicas=%d/%dKiB", brokers, size>>10), func(b *testing.B) {
				conn := leaderOfNewTopic(b, brokers)
				b.SetBytes(int64(size))
				response := repeat[*kmsg.ProduceResponse](b, conn, produceRequest("t", 0, batchOf(strings.Repeat("v", size))))
				if result := response.Topics[0].Partitions[0]; result.ErrorCode != 0 || result.BaseOffset != int64(b.N) {
					b.Fatalf("after %d writes the next one got %+v", b.N, result)
				}
			})
		}
	}
}

// BenchmarkFetch makes full fetches, as a client without sessions does.
func BenchmarkFetch(b *testing.B) {
	for _, size := range []int{1 << 10, 16 << 10, 512 << 10} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			conn := leaderOfNewTopic(b, 1)
			conn.mustProduce("t", 0, batchOf(strings.Repeat("v", size)))
			b.SetBytes(int64(size))
			response := repeat[*kmsg.FetchResponse](b, conn, fetchRequest("t", 0))
			if got := len(fetchedPartitions(response)[0].RecordBatches); got < size {
				b.Fatalf("fetched only %d bytes", got)
			}
		})
	}
}
