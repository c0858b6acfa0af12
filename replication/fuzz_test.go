package replication

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// script is a connection that has said all that it will.
type script struct {
	net.Conn
	said io.Reader
}

func (s script) Read(into []byte) (int, error) { return s.said.Read(into) }
func (script) Write(data []byte) (int, error)  { return len(data), nil }
func (script) Close() error                    { return nil }
func (script) SetDeadline(time.Time) error     { return nil }

// FuzzFetches speaks for broker 2. Whatever it says, the leader keeps its log, and commits nothing that broker 3 lacks.
func FuzzFetches(f *testing.F) {
	c := newTestCluster(f, nil, map[string]string{"replica.lag.time.max.ms": "86400000"}) // broker 3 stays in the ISR however long this runs
	leader := c.nodes[1]
	require.NoError(f, leader.await(leader.write("a", "b")))
	c.disconnect(2, 3)
	leader.write("c")
	epoch := c.partition().LeaderEpoch
	for flags := range 2 * stream.NeedsRepair {
		request := stream.FetchPartition{Key: key, LeaderEpoch: epoch, Flags: flags, FetchOffset: int64(flags % 5), LastFetchedEpoch: epoch, CleanedOffset: -1}
		f.Add(true, int32(1<<flags), kbin.AppendInt32(encodeFetch(stream.V1, request), stream.Interrupt))
		f.Add(false, int32(1<<flags), append(encodeFetch(stream.V2, request), encodeAcknowledgement(key, epoch, 9)...))
	}
	serial := int64(1 << 32) // above those of broker 2's real connections
	f.Fuzz(func(t *testing.T, older bool, limit int32, fetches []byte) {
		name := peer.ReplicationV2
		if older {
			name = peer.ReplicationV1
		}
		serial++
		hello := stream.Hello{Follower: c.nodes[2].manager.self, Serial: serial, PartitionMaxBytes: limit, ResponseMaxBytes: limit}
		leader.manager.ServeFollower(script{said: bytes.NewReader(append(hello.Append(nil), fetches...))}, name)
		require.Equal(t, []string{"a@0", "b@1", "c@2"}, leader.keys())
		require.EqualValues(t, 2, leader.log().HighWatermark())
		require.Empty(t, c.reports())
	})
}
