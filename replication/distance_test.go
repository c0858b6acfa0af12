package replication

import (
	"bytes"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/slowlink"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

const roundTrip = 30 * time.Millisecond

func distantLink() (near, far net.Conn) { return slowlink.DistantPipe(1e9, 64<<20, roundTrip/2) }

// longestCommit appends a record every millisecond, and returns the longest that one took to be committed.
func longestCommit(t *testing.T, leader *Leader) (longest time.Duration) {
	var sent []time.Time
	first := leader.LogEndOffset()
	for committed := 0; committed < 300; time.Sleep(time.Millisecond) {
		for ; committed < len(sent) && leader.Reached(first+int64(committed)+1, AckAll); committed++ {
			longest = max(longest, time.Since(sent[committed]))
		}
		if len(sent) < 300 {
			_, err := leader.Append(record("k", "v"), AckAll)
			require.NoError(t, err)
			sent = append(sent, time.Now())
		}
	}
	return longest
}

func TestAWriteToADistantFollowerTakesOneRoundTrip(t *testing.T) {
	withLink(t, 3, distantLink, func(t *testing.T, leader, _ *Leader) {
		longestCommit(t, leader) // The follower learns that it must flush.
		require.Less(t, longestCommit(t, leader), roundTrip+5*time.Millisecond)
	})
}

func TestTheOlderStreamKeepsOneFetchOutstanding(t *testing.T) {
	withLink(t, 2, distantLink, func(t *testing.T, leader, _ *Leader) {
		require.Greater(t, longestCommit(t, leader), roundTrip*3/2)
	})
}

// damagingConn changes one byte of a record's value each time that it is told to.
type damagingConn struct {
	net.Conn
	due *atomic.Bool
}

func (c damagingConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if at := bytes.Index(buffer[:n], []byte("vvvvvvvv")); at >= 0 && c.due.Swap(false) {
		buffer[at+4] = 'w'
	}
	return n, err
}

func TestADistantFollowerCopiesEverythingOnceThroughFailedAppendsAndLargeBatches(t *testing.T) {
	for seed := range uint64(8) {
		t.Run("", func(t *testing.T) {
			var damage atomic.Bool
			link := func() (near, far net.Conn) {
				near, far = distantLink()
				return damagingConn{near, &damage}, far
			}
			withLink(t, 3, link, func(t *testing.T, one, other *Leader) {
				random, leaders := rand.New(rand.NewPCG(seed, 0)), []*Leader{one, other}
				for range 150 {
					size := []int{10, 10, 10, 5000, 5000, 200_000, 200_000, 3 << 20}[random.IntN(7+random.IntN(2))]
					_, err := leaders[random.IntN(2)].Append(record("k", strings.Repeat("v", size)), AckAll)
					require.NoError(t, err)
					if random.IntN(30) == 0 {
						damage.Store(true)
					}
					time.Sleep(time.Duration(random.Int64N(int64(roundTrip))))
				}
				time.Sleep(4 * time.Second)
				require.False(t, slices.ContainsFunc(leaders, func(l *Leader) bool { return !l.Reached(l.LogEndOffset(), AckAll) }))
			})
		})
	}
}

func TestAFollowerDropsRecordsThatDoNotContinueItsLog(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 2, 1)[0]
		leader := b.acceptFollower(1)
		next := leader.respond(stream.PartitionResponse{Key: key}, 0, 1)[0]
		require.Equal(t, stream.Continues, next.Flags&stream.Continues)
		next = leader.respond(stream.PartitionResponse{Key: key, HighWatermark: 5}, 4)[0]
		require.Zero(t, next.Flags&stream.Continues)
		require.EqualValues(t, 2, next.FetchOffset)
		require.Zero(t, b.manager.Partition(key).log.HighWatermark())
	})
}
