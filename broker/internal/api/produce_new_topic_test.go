package api

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
)

// newTopicWriter writes to ordersPartition through a broker whose metadata may not have that topic yet.
type newTopicWriter struct {
	t       *testing.T
	handler *produceHandler
	conn    *connection
	version int16
	// known says whether the broker has the topic, and received how many bytes it has read from the connection.
	known    bool
	received int64
}

func startNewTopicWriter(t *testing.T, version int16) *newTopicWriter {
	b := startSoleBroker(t)
	w := &newTopicWriter{t: t, conn: b.connect(), version: version}
	w.conn.producer.received = func() int64 { return w.received }
	w.handler = &produceHandler{self: 1, settings: b.settings, replicas: b.replicas, image: func() *metadata.Image {
		if !w.known {
			return metadata.NewImage()
		}
		return b.Image()
	}}
	return w
}

// write sends one record in a request at a position. It returns the record's offset, or the error's name.
func (w *newTopicWriter) write(position, producerID int64, sequence int32) any {
	records := batch.Build([]batch.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte("order")}})
	if producerID >= 0 {
		records.SetProducer(producerID, 0, sequence)
	}
	topic := kmsg.ProduceRequestTopic{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}
	if w.version >= firstProduceByID {
		topic.Topic, topic.TopicID = "", ordersPartition.Topic
	}
	w.received = max(w.received, position+1)
	pending, err := w.handler.produce(w.t.Context(), w.conn, &wire.Request{Position: position, Body: &kmsg.ProduceRequest{
		Version: w.version, Acks: 1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{topic},
	}})
	require.NoError(w.t, err)
	w.conn.producer.burst.Flush()
	result := pending.Response(w.t.Context()).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	if result.ErrorCode != 0 {
		return kerr.TypedErrorForCode(result.ErrorCode).Message
	}
	return int(result.BaseOffset)
}

func TestNoWriteOvertakesOneThatCameBeforeTheBrokerKnewItsTopic(t *testing.T) {
	for version, unknown := range map[int16]string{12: "UNKNOWN_TOPIC_OR_PARTITION", 13: "UNKNOWN_TOPIC_ID"} {
		t.Run(fmt.Sprint("already read, version ", version), func(t *testing.T) {
			w := startNewTopicWriter(t, version)
			w.received = 2
			require.Equal(t, unknown, w.write(0, -1, -1))
			w.known, w.received = true, 3
			require.Equal(t, unknown, w.write(1, -1, -1))
			require.Equal(t, 0, w.write(2, -1, -1), "an inherited failure is not passed on")
		})
		t.Run(fmt.Sprint("idempotent, version ", version), func(t *testing.T) {
			w := startNewTopicWriter(t, version)
			require.Equal(t, unknown, w.write(0, 7, 0))
			w.known = true
			require.Equal(t, "OUT_OF_ORDER_SEQUENCE_NUMBER", w.write(1, 7, 1))
			require.Equal(t, 0, w.write(2, 7, 0))
			require.Equal(t, 1, w.write(3, 7, 1))
			require.Empty(t, w.conn.producer.expectedRetries)
		})
	}
}
