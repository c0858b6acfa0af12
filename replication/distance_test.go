package replication

import (
	"bytes"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/internal/testutil/slowlink"
	"github.com/ikada-io/ikada/metadata"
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

func connectDistantFollower(t *testing.T, b *loneBroker, near, far net.Conn, keys ...metadata.TopicIDPartition) scriptedPeer {
	go b.manager.ServeFollower(far, b.stream)
	p := scriptedPeer{t, near, stream.V2}
	p.write(stream.Hello{Follower: metadata.ISRMember{Broker: 2, BrokerEpoch: 1}, PartitionMaxBytes: 1 << 20, ResponseMaxBytes: 10 << 20}.Append(nil))
	p.fetch(0, keys...)
	p.write(kbin.AppendInt32(nil, stream.Interrupt))
	p.readResponse()
	time.Sleep(30 * time.Millisecond)
	p.fetch(0, keys...)
	time.Sleep(30 * time.Millisecond)
	return p
}

func continuingAt(key metadata.TopicIDPartition, offset int64) stream.FetchPartition {
	return stream.FetchPartition{Key: key, Flags: stream.EpochRecorded | stream.Continues, FetchOffset: offset, DurableOffset: offset, CleanedOffset: -1}
}

func appendSized(t *testing.T, b *loneBroker, key metadata.TopicIDPartition, size int) int {
	r := record("k", strings.Repeat("v", size))
	_, err := b.leader(key).Append(r, AckAll)
	require.NoError(t, err)
	synctest.Wait()
	return len(r)
}

// Like the real follower, the script reads one response and then writes one whole fetch.
func TestALeaderReadsALargeFetchWhileItsResponseCannotLeave(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		keys := b.createTopic("t", 2, nil, 1, 2)
		near, far := slowlink.DistantPipe(1e9, 128<<10, 15*time.Millisecond)
		defer func() { _, _ = near.Close(), far.Close(); time.Sleep(2 * time.Second) }()
		p := connectDistantFollower(t, b, near, far, keys[0])
		appendSized(t, b, keys[1], 240_000)
		appendSized(t, b, keys[0], 10)
		appendSized(t, b, keys[0], 10)
		p.readResponse()
		p.write(encodeFetch(stream.V2, continuingAt(keys[0], 1), continuingAt(keys[1], 0)))
		p.readResponse()
		many := []stream.FetchPartition{continuingAt(keys[0], 2)}
		for i := range int32(5000) {
			many = append(many, continuingAt(metadata.TopicIDPartition{Topic: metadata.TopicID{99}, Partition: i}, 0))
		}
		began := time.Now()
		require.NoError(t, near.SetDeadline(began.Add(time.Second)))
		_, err := near.Write(encodeFetch(stream.V2, many...))
		require.NoError(t, err, "blocked for %v", time.Since(began))
	})
}

func TestNoPieceIsSentWhileAFetchIsHalfRead(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		keys := b.createTopic("t", 2, nil, 1, 2)
		near, far := slowlink.DistantPipe(1e9, 64<<20, 15*time.Millisecond)
		defer func() { _, _ = near.Close(), far.Close(); time.Sleep(2 * time.Second) }()
		p := connectDistantFollower(t, b, near, far, keys...)
		appendSized(t, b, keys[0], 10)
		size := appendSized(t, b, keys[0], 3<<20)
		p.readResponse()
		fetch := encodeFetch(stream.V2, continuingAt(keys[0], 1))
		p.write(fetch[:4])
		time.Sleep(20 * time.Millisecond)
		appendSized(t, b, keys[1], 10)
		p.write(fetch[4:])
		got := 0
		for done := false; !done; p.write(encodeFetch(stream.V2)) {
			for _, r := range p.readResponse() {
				if r.Key == keys[0] {
					got, done = got+int(r.PayloadSize), r.Kind == stream.Records
				}
			}
		}
		require.Equal(t, size, got, "bytes that the follower would concatenate")
	})
}
