package wire

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRequestsThatArriveTogetherWakeTheFollowersOnce(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, s *testServer) {
		c, size := s.connect("", Authenticated), len(produceFrame(1, 1, plain, 1))
		c.send(produceFrame(1, 1, plain, 1), produceFrame(2, 0, plain, 1), produceFrame(3, 1, plain, 1))
		require.Equal(t, []string{"append 1 at 0", fmt.Sprint("append 2 at ", size), fmt.Sprint("append 3 at ", 2*size), "wake"}, c.takeEvents())
		c.expectResponses(1, 3)
	})
}

func TestOnlyProduceOverlapsWithAWaitForReplicasAndResponsesKeepTheirOrder(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, s *testServer) {
		c := s.connect("", Authenticated)
		c.send(produceFrame(1, -1, plain, 1))
		c.send(produceFrame(2, 1, plain, 1), metadataFrame(3), produceFrame(4, 1, plain, 1))
		require.Len(t, c.takeEvents(), 4, "both are appended and their followers woken, and the third has not run")
		require.True(t, c.isOpen(), "the second response is ready, but must not pass the first")

		c.replicated <- struct{}{}
		c.expectResponses(1, 2, 3, 4)
		require.Equal(t, "handle", c.takeEvents()[0])
	})
}

func TestADeclinedRequestRunsOnceAfterTheFollowersAreWoken(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, s *testServer) {
		c, first := s.connect("", Authenticated), produceFrame(1, 1, plain, 1)
		c.send(first, produceFrame(2, 1, slow, 1))
		require.Equal(t, []string{"append 1 at 0", "wake"}, c.takeEvents())
		c.expectResponses(1, 2)
		require.Equal(t, []string{fmt.Sprint("append 2 at ", len(first)), "wake"}, c.takeEvents())
	})
}

func TestAConnectionNeverWaitsWhileItOwesAWakeUp(t *testing.T) {
	one := produceFrame(1, -1, plain, 1)
	for wait, scenario := range map[string]struct {
		frames  [][]byte
		appends int
	}{
		"for the next request":           {[][]byte{one}, 1},
		"for a request after acks=0":     {[][]byte{produceFrame(1, 0, plain, 1)}, 1},
		"for the rest of a length":       {[][]byte{one, one[:2]}, 1},
		"for the rest of a request":      {[][]byte{one, one[:20]}, 1},
		"for the client to read":         {[][]byte{produceFrame(1, 1, plain, 1)}, 1},
		"before another kind of request": {[][]byte{one, metadataFrame(2)}, 1},
		"in the handler":                 {[][]byte{one, produceFrame(2, -1, slow, 1)}, 1},
		"for a throttle time":            {[][]byte{one, produceFrame(2, -1, overQuota, 1), one}, 2},
		"for memory to decode in":        {[][]byte{one, produceFrame(2, -1, plain, 2000)}, 1},
		// The writer has taken one response, the queue is full, and one more waits to be queued.
		"for room in the queue":        {slices.Repeat([][]byte{one}, 2*maxInFlight), maxInFlight + 2},
		"for fewer partitions":         {slices.Repeat([][]byte{produceFrame(1, -1, plain, 999)}, 12), 11},
		"to close after a failure":     {[][]byte{one, produceFrame(2, 0, failing, 1), one}, 2},
		"to close after a short frame": {[][]byte{one, {0, 0, 0, 1, 0}}, 1},
		"to close after a bad version": {[][]byte{one, slices.Concat(one[:6], []byte{0, 99}, one[8:])}, 1},
	} {
		t.Run(wait, func(t *testing.T) {
			inBubble(t, nil, func(t *testing.T, s *testServer) {
				c := s.connect("", Authenticated)
				// A large request makes the reader take in all of what follows at once.
				c.send(produceFrame(0, 0, plain, 8000))
				c.takeEvents()
				require.NoError(t, s.decoded.Acquire(t.Context(), maxDecodedBytes))
				c.send(scenario.frames...)
				require.False(t, c.owesWakeUp())
				require.Len(t, slices.DeleteFunc(c.takeEvents(), func(event string) bool { return event == "wake" }), scenario.appends)
			})
		})
	}
}

func TestAThrottledConnectionIsAnsweredAtOnceAndReadLater(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, s *testServer) {
		c, start := s.connect("", Authenticated), time.Now()
		c.send(produceFrame(1, 1, overQuota, 1), produceFrame(2, 1, plain, 1))
		c.expectResponses(1)
		require.Zero(t, time.Since(start))
		c.expectResponses(2)
		require.Equal(t, time.Minute, time.Since(start))
	})
}

func TestShutdownAnswersWhatIsInFlightAndReadsNoMore(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, s *testServer) {
		c := s.connect("", Authenticated)
		c.send(produceFrame(1, -1, plain, 1))
		c.takeEvents()
		go s.Shutdown(context.Background())
		time.Sleep(minConnectionAge)
		synctest.Wait()
		c.send(produceFrame(2, 1, plain, 1))

		c.replicated <- struct{}{}
		c.expectResponses(1)
		require.False(t, c.isOpen())
		require.Equal(t, []string{"close"}, c.takeEvents())
	})
}
