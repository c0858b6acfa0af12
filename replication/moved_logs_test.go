package replication

import (
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

func TestAReplicaThatChangesItsConnectionIsNeverLeftWithoutOne(t *testing.T) {
	for name, olderArrivesLast := range map[string]bool{"in order": false, "out of order": true} {
		t.Run(name, func(t *testing.T) {
			withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
				key := b.createTopic("t", 1, nil, 1, 2)[0]
				older := b.connectFollower(nil)
				near, far := net.Pipe()
				go b.manager.ServeFollower(far, b.stream)
				newer := scriptedPeer{t, near, older.format}
				newer.write(stream.Hello{
					Follower: metadata.ISRMember{Broker: 2, BrokerEpoch: 1}, FetcherIndex: 1, PartitionMaxBytes: 1 << 20, ResponseMaxBytes: 1 << 20,
				}.Append(nil))
				first, second := older, newer
				if olderArrivesLast {
					first, second = newer, older
				}
				first.fetch(0, key)
				second.fetch(0, key)
				require.NoError(t, older.conn.Close())
				synctest.Wait()

				appendAndFlush(t, b.leader(key), "v")
				if olderArrivesLast {
					_, err := newer.conn.Read(make([]byte, 1))
					require.ErrorIs(t, err, io.EOF)
				} else {
					require.NotZero(t, newer.readResponse()[0].PayloadSize)
				}
			})
		})
	}
}
