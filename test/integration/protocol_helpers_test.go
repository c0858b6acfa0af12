package integration_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
)

// rawConn sends requests exactly as they are given, without a client's negotiation or retries.
type rawConn struct {
	net.Conn
	t              testing.TB
	sent, received int32
}

func (c *cluster) dial(id int32) *rawConn {
	conn, err := net.Dial("tcp", c.addr(id))
	require.NoError(c.t, err)
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	c.t.Cleanup(func() { _ = conn.Close() })
	return &rawConn{Conn: conn, t: c.t}
}

func (c *rawConn) frame(request kmsg.Request) []byte {
	c.sent++
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("raw")).AppendRequest(nil, request, c.sent)
}

func (c *rawConn) write(bytes []byte) {
	c.t.Helper()
	_, err := c.Write(bytes)
	require.NoError(c.t, err)
}

// send writes the requests in one piece.
func (c *rawConn) send(requests ...kmsg.Request) {
	c.t.Helper()
	var frames []byte
	for _, request := range requests {
		frames = append(frames, c.frame(request)...)
	}
	c.write(frames)
}

// receiveBody reads the next reply, checks its correlation ID, and returns what follows that.
func (c *rawConn) receiveBody() []byte {
	c.t.Helper()
	var size int32
	require.NoError(c.t, binary.Read(c, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	require.NoError(c.t, err)
	c.received++
	require.EqualValues(c.t, c.received, binary.BigEndian.Uint32(frame), "correlation ID")
	return frame[4:]
}

// receive reads the next reply. It also checks that the reply is, byte for byte, what kmsg would have encoded.
func receive[Response kmsg.Response](c *rawConn, request kmsg.Request) Response {
	c.t.Helper()
	r, response := kbin.Reader{Src: c.receiveBody()}, request.ResponseKind()
	if response.IsFlexible() && request.Key() != int16(kmsg.ApiVersions) {
		kmsg.SkipTags(&r)
	}
	require.NoError(c.t, response.ReadFrom(r.Src))
	require.Equal(c.t, r.Src, response.AppendTo(nil))
	return response.(Response)
}

func call[Response kmsg.Response](c *rawConn, request kmsg.Request) Response {
	c.t.Helper()
	c.send(request)
	return receive[Response](c, request)
}

// answers sends a request and reports whether a reply comes, as opposed to the connection closing.
func (c *rawConn) answers(request kmsg.Request) bool {
	var size int32
	if _, err := c.Write(c.frame(request)); err != nil || binary.Read(c, binary.BigEndian, &size) != nil {
		return false
	}
	c.received++
	_, err := io.CopyN(io.Discard, c, int64(size))
	return err == nil
}

func (c *rawConn) requireClosed() {
	c.t.Helper()
	n, err := c.Read(make([]byte, 1))
	require.Zero(c.t, n)
	require.Error(c.t, err)
	timeout, _ := err.(net.Error) //nolint:errorlint // a socket's error is not wrapped
	require.False(c.t, timeout != nil && timeout.Timeout(), "the connection stayed open")
}

func requireCode(t testing.TB, want *kerr.Error, code int16, context ...any) {
	t.Helper()
	require.Equal(t, want, kerr.TypedErrorForCode(code), context...)
}

func batchOf(values ...string) batch.Batch {
	records := make([]batch.Record, len(values))
	for i, value := range values {
		records[i] = batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)}
	}
	return batch.Build(records)
}

// editBatch changes a batch's header and gives it a valid checksum again.
func editBatch(t testing.TB, b batch.Batch, change func(*kmsg.RecordBatch)) batch.Batch {
	var header kmsg.RecordBatch
	require.NoError(t, header.ReadFrom(b))
	change(&header)
	amended := header.AppendTo(nil)
	binary.BigEndian.PutUint32(amended[8:], uint32(len(amended)-12))
	binary.BigEndian.PutUint32(amended[17:], crc32.Checksum(amended[21:], crc32.MakeTable(crc32.Castagnoli)))
	return amended
}

func produceRequest(topic string, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 11, Acks: -1, TimeoutMillis: int32(testTimeout.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}}},
	}}
}

// produced reads the reply to a Produce request that has already been sent, and returns its first partition.
func (c *rawConn) produced(request *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	return receive[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0]
}

func (c *rawConn) produce(request *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	c.send(request)
	return c.produced(request)
}

// mustProduce returns the batch's offset.
func (c *rawConn) mustProduce(topic string, partition int32, records []byte) int64 {
	c.t.Helper()
	result := c.produce(produceRequest(topic, partition, records))
	if result.ErrorCode != 0 {
		requireCode(c.t, nil, result.ErrorCode, fmt.Sprintf("the broker says %q, and now knows the topic as %+v", *cmp.Or(result.ErrorMessage, new("")), c.topic(topic)))
	}
	return result.BaseOffset
}

// fetchRequest reads partition i from offsets[i], without waiting.
func fetchRequest(topic string, offsets ...int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxBytes = 12, 1, 50<<20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic}}
	for i, offset := range offsets {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(i), offset, 1<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	}
	return request
}

func (c *rawConn) fetch(request *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return fetchedPartitions(call[*kmsg.FetchResponse](c, request))
}

func fetchedPartitions(response *kmsg.FetchResponse) (partitions []kmsg.FetchResponseTopicPartition) {
	for _, topic := range response.Topics {
		partitions = append(partitions, topic.Partitions...)
	}
	return partitions
}

func valuesIn(t testing.TB, data []byte) (values []string) {
	t.Helper()
	for len(data) > 0 {
		b, rest, err := batch.Next(data)
		require.NoError(t, err)
		require.True(t, b.ChecksumValid())
		require.NoError(t, b.Walk(func(r batch.Record) bool {
			values = append(values, string(r.Value))
			return true
		}))
		data = rest
	}
	return values
}

func (c *rawConn) listOffset(version int16, topic string, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	request := &kmsg.ListOffsetsRequest{Version: version, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}}},
	}}
	return call[*kmsg.ListOffsetsResponse](c, request).Topics[0].Partitions[0]
}

func metadataRequest(version int16, topics ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Version: version}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}

func (c *rawConn) topic(name string) kmsg.MetadataResponseTopic {
	c.t.Helper()
	return call[*kmsg.MetadataResponse](c, metadataRequest(12, name)).Topics[0]
}
