package link

import (
	"bytes"
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/testbatch"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/replicatest"
)

// noNetwork fails every dial.
type noNetwork struct{ env.Network }

func (noNetwork) Dial(context.Context, string) (net.Conn, error) {
	return nil, errors.New("there is no network")
}

var mirroredID = metadata.TopicID{2}

func encodeFetched(version int16, errorCode int16, highWatermark int64, batches []byte) []byte {
	answer := kmsg.NewFetchResponseTopicPartition()
	answer.ErrorCode, answer.HighWatermark, answer.RecordBatches = errorCode, highWatermark, batches
	topic := kmsg.FetchResponseTopic{Topic: "t", TopicID: mirroredID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}
	return (&kmsg.FetchResponse{Version: version, SessionID: 1, Topics: []kmsg.FetchResponseTopic{topic}}).AppendTo(nil)
}

// mirrorFrom gives a mirror partition the responses, and returns its batches. After a failure the partition begins
// again, and is told that the source's log is from start to end.
func mirrorFrom(t *testing.T, version int16, start, end int64, responses ...[]byte) (batches []batch.Batch) {
	synctest.Test(t, func(t *testing.T) {
		state := &metadata.Partition{
			Key: metadata.TopicIDPartition{Topic: metadata.TopicID{1}}, Replicas: []int32{1}, Leader: 1, ISR: []int32{1}, MinISR: 1,
			Mirror: &metadata.PartitionMirror{State: metadata.MirrorCopying},
		}
		replica := replicatest.Start(t, state, 1, nil)
		leader, err := replica.Leader(t.Context(), state.Key, -1)
		require.NoError(t, err)
		r := &runner{service: &Service{}, ctx: t.Context(), log: zap.NewNop()}
		r.fetching, err = newSource(noNetwork{}, &metadata.Link{Source: []string{"127.0.0.1:1"}}, clientauth.Credentials{})
		require.NoError(t, err)
		defer r.fetching.Close()
		f := &fetcher{runner: r, session: newFetchSession()}
		p := newPartition(topicPartition{"t", 0}, &metadata.Topic{Mirror: &metadata.TopicMirror{SourceID: mirroredID}}, leader)
		for i, data := range responses {
			response := &kmsg.FetchResponse{Version: version}
			if response.ReadFrom(testbatch.Reseal(data)) != nil || !p.wantsFetching() {
				continue
			}
			if p.fetcher == nil {
				p.fetcher = f
				f.session.add(p)
				require.NoError(t, p.begin())
				if i > 0 {
					_ = p.moveWithin(listedOffset{offset: start}, listedOffset{offset: end})
				}
			}
			r.fetching.quota.note(f.session.request(1).MaxBytes, response)
			f.session.answered(response)
			f.apply(response, time.Now())
		}
		batches = replica.StopAndCheck()
	})
	return batches
}

// FuzzFetchResponses speaks for a link's source, with valid checksums. Whatever it says, the mirror keeps what it has
// copied, its directory does not fail, and its log stays sound through a restart.
func FuzzFetchResponses(f *testing.F) {
	first := testbatch.Sample(0, 0)
	for _, version := range []int16{4, 11, 12, 13, 17} {
		failed, size := encodeFetched(version, kerr.NotLeaderForPartition.Code, -1, nil), batch.Batch(first).Size()
		f.Add(version, int64(0), int64(12), encodeFetched(version, 0, 12, testbatch.Sample(4, 1)), encodeFetched(version, 0, 12, testbatch.Sample(8, 1)[:100]))
		f.Add(version, int64(0), int64(8), failed, encodeFetched(version, 0, 8, append(first[len(first)-size:], testbatch.Sample(4, 1)...)))
		f.Add(version, int64(9), int64(13), failed, encodeFetched(version, 0, 13, testbatch.Sample(9, 1)))
		f.Add(version, int64(9), int64(9), encodeFetched(version, kerr.OffsetOutOfRange.Code, -1, nil), encodeFetched(version, 0, 9, nil))
	}
	f.Fuzz(func(t *testing.T, version int16, start, end int64, second, third []byte) {
		version = min(max(version, 4), new(kmsg.FetchResponse).MaxVersion())
		var copied []byte
		for _, b := range mirrorFrom(t, version, start, end, encodeFetched(version, 0, 4, first), second, third) {
			copied = append(copied, b...)
		}
		require.True(t, bytes.HasPrefix(copied, first))
	})
}
