package wire

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyRequestsThatAreNotParkedCountAsStuck(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, s *testServer) {
		send := func(parks, blocks bool) testClient {
			c := s.connect("10.0.0.1", Authenticated)
			c.locked(func() { c.parks, c.longPoll = parks, blocks })
			c.send(metadataFrame(1))
			return c
		}
		stuck, parked, stuckLater := send(false, true), send(true, false), send(true, true)
		time.Sleep(time.Minute)
		require.Equal(t, 1, s.CloseStuck(time.Second))
		synctest.Wait()
		require.False(t, stuck.isOpen())
		parked.expectResponses(1)
		require.True(t, stuckLater.isOpen())

		time.Sleep(time.Second)
		require.Equal(t, 1, s.CloseStuck(time.Second))
		synctest.Wait()
		require.False(t, stuckLater.isOpen())
		require.True(t, parked.isOpen())
	})
}
