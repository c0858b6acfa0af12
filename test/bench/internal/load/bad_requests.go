package load

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"math"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
)

// SendBadRequests keeps that many connections to the leader of a prebuilt load's first partition busy
// with requests that are refused or never end, while during runs.
func (g *Generator) SendBadRequests(ctx context.Context, connections int, during func() error) error {
	compressible, err := g.compressibleRequest()
	if err != nil {
		return err
	}
	halfFrame := func(claimed, sent int) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(claimed)), make([]byte, sent)...) // zeros begin a Produce
	}
	messages := [][]byte{halfFrame(math.MaxInt32, 1<<10), halfFrame(100<<20, 4<<20), halfFrame(1<<20, 1<<19), compressible}
	ctx, stop := context.WithCancel(ctx)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for i := range connections {
		clients.Go(func() {
			for ctx.Err() == nil {
				g.sendAndWait(ctx, messages[i%len(messages)])
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
	return during()
}

// sendAndWait returns when the broker answers or hangs up.
func (g *Generator) sendAndWait(ctx context.Context, message []byte) {
	wire, err := g.spec.dial(ctx, g.layout.leaders[0])
	if err != nil {
		return
	}
	defer wire.close()
	_ = wire.during(ctx, func() error {
		_, _ = wire.conn.Write(message)
		_, err := wire.reader.ReadByte()
		return err
	})
}

// compressibleRequest has a batch of a few kilobytes that decompresses to twice the brokers' limit.
func (g *Generator) compressibleRequest() ([]byte, error) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		return nil, err
	}
	records := encoder.EncodeAll(make([]byte, 2*batch.MaxDecompressedBytes), nil)
	header := kmsg.RecordBatch{
		Length: int32(batch.HeaderSize - 12 + len(records)), Magic: 2, Attributes: int16(batch.Zstd),
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: records,
	}
	header.CRC = int32(crc32.Checksum(header.AppendTo(nil)[21:], crc32.MakeTable(crc32.Castagnoli)))
	return formatter.AppendRequest(nil, &kmsg.ProduceRequest{Version: produceVersion, Acks: 1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: g.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: header.AppendTo(nil)}}},
	}}, 0), encoder.Close()
}
