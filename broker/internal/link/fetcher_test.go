package link

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
)

func batchAt(offset int64) batch.Batch {
	b := batch.Build([]batch.Record{{Value: []byte("a")}, {Value: []byte("b")}})
	b.AssignOffsets(offset, 0)
	return b
}

func TestOnlyWholeBatchesOfTheCurrentFormatAreCopied(t *testing.T) {
	first := batchAt(0)
	data := slices.Concat(first, batchAt(2))
	for length := range len(data) + 1 {
		whole, err := wholeBatches(data[:length])
		require.NoError(t, err)
		require.Len(t, whole, length/len(first)*len(first))
	}
	const magicAt = 16
	old, future := batchAt(7), batchAt(7)
	old[magicAt], future[magicAt] = 1, 3
	for _, bad := range []batch.Batch{old, old[:30], future} {
		whole, err := wholeBatches(slices.Concat(first, bad))
		require.NoError(t, err)
		require.EqualValues(t, first, whole, "what comes before it is copied")
	}
	for _, bad := range []batch.Batch{old, old[:30]} {
		_, err := wholeBatches(bad)
		require.ErrorAs(t, err, new(divergence))
		require.ErrorContains(t, err, "format 1, from before Kafka 0.11, at offset 7")
	}
	_, err := wholeBatches(future)
	require.ErrorContains(t, err, "damaged")
}

func TestGapsAreFoundBeforeBetweenAndWithinBatches(t *testing.T) {
	thinned, err := (*batch.MemoryLimit)(nil).Filter(batchAt(2), 0, func(r batch.Record) bool { return r.Offset == 3 })
	require.NoError(t, err)
	require.False(t, lacksRecords(slices.Concat(batchAt(0), batchAt(2)), 0))
	for _, data := range [][]byte{batchAt(1), slices.Concat(batchAt(0), batchAt(3)), slices.Concat(batchAt(0), thinned)} {
		require.True(t, lacksRecords(data, 0))
	}
}

// describeRequest takes a session's next request, and shows its epoch, its partitions and, after "-", those that it forgets.
func describeRequest(s *fetchSession) string {
	request := s.request(1)
	var asked, forgotten []string
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			asked = append(asked, fmt.Sprintf("%s%d@%d", topic.Topic, p.Partition, p.FetchOffset))
		}
	}
	for _, topic := range request.ForgottenTopics {
		forgotten = append(forgotten, fmt.Sprint(topic.Topic, topic.Partitions))
	}
	slices.Sort(asked)
	return fmt.Sprint(request.SessionID, "/", request.SessionEpoch, " ", asked, " -", forgotten)
}

func TestASessionNamesOnlyWhatHasChanged(t *testing.T) {
	s, granted := newFetchSession(), &kmsg.FetchResponse{SessionID: 7}
	a := &partition{topicPartition: topicPartition{"a", 0}, sourceID: metadata.TopicID{1}}
	b := &partition{topicPartition: topicPartition{"b", 0}, sourceID: metadata.TopicID{2}}
	withoutID := &partition{topicPartition: topicPartition{"c", 0}}
	expect := func(want string, response *kmsg.FetchResponse) {
		t.Helper()
		require.Equal(t, want, describeRequest(&s))
		s.answered(response)
	}
	s.add(a)
	s.add(b)
	expect("0/0 [a0@0 b0@0] -[]", &kmsg.FetchResponse{})
	expect("0/0 [a0@0 b0@0] -[]", granted)
	expect("7/1 [] -[]", granted)
	require.Same(t, b, s.member(&kmsg.FetchResponseTopic{TopicID: b.sourceID}, 0))
	require.Same(t, b, s.member(&kmsg.FetchResponseTopic{Topic: "b"}, 0))
	require.Nil(t, s.member(&kmsg.FetchResponseTopic{TopicID: metadata.TopicID{3}}, 0))

	a.next, s.moved[a], s.moved[b] = 5, struct{}{}, struct{}{}
	s.remove(b)
	expect("7/2 [a0@5] -[b[0]]", granted)
	s.add(withoutID)
	expect("7/0 [a0@5 c0@0] -[]", granted)
	require.NotContains(t, s.names, b.sourceID)
	s.remove(withoutID)
	require.Zero(t, s.withoutID)
	expect("7/0 [a0@5] -[]", granted)
	s.epoch = math.MaxInt32
	expect("7/2147483647 [] -[]", granted)
	expect("7/0 [a0@5] -[]", granted)
}

func TestAPartitionIsReleasedOnce(t *testing.T) {
	f, p := &fetcher{runner: &runner{}, session: newFetchSession()}, &partition{}
	f.session.add(p)
	f.releaseOn(p, errors.New("first"))
	f.releaseOn(p, errors.New("second"))
	require.EqualError(t, p.problem, "first")
	require.Zero(t, f.session.withoutID)
}

func TestWhichResponsesShowThatQuietPartitionsAreComplete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fetcher{runner: &runner{}, session: newFetchSession()}
		quiet := &partition{fetcher: f, confirmed: true, caughtUp: true}
		ageAfter := func(response *kmsg.FetchResponse, delay time.Duration) time.Duration {
			askedAt := time.Now()
			time.Sleep(delay)
			f.apply(response, askedAt)
			_, completeAt := quiet.times()
			return time.Since(completeAt)
		}
		require.Zero(t, ageAfter(&kmsg.FetchResponse{}, fetchWait))
		require.Equal(t, time.Second, ageAfter(&kmsg.FetchResponse{ThrottleMillis: 1}, time.Second), "a quota has emptied it")
		require.Equal(t, time.Hour, ageAfter(&kmsg.FetchResponse{}, time.Hour), "the broker has stood still")
	})
}

func TestAThrottlePaysForEveryByte(t *testing.T) {
	const perSecond = 1 << 20
	for _, size := range []int{1000, perSecond / 4, 7 * perSecond} {
		synctest.Test(t, func(t *testing.T) {
			r := &runner{ctx: t.Context(), link: &metadata.Link{Throttle: perSecond}}
			r.throttle = rate.NewLimiter(perSecond, int(r.fetchBytes(1)))
			f, began, bytes := &fetcher{runner: r}, time.Now(), 0
			for ; bytes < 20*perSecond; bytes += size {
				f.pace(size)
			}
			require.InDelta(t, bytes-perSecond/4, time.Since(began).Seconds()*perSecond, 1000)
		})
	}
}
