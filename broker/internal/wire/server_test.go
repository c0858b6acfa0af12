package wire

import (
	"io"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// toggleAuth makes the fake handler finish authenticating, or start again.
func (c testClient) toggleAuth() {
	c.send(frameOf(1, &kmsg.SASLHandshakeRequest{Version: 1}))
	c.expectResponses(1)
}

func TestOnlyAConnectionThatNeverAuthenticatedOrSpokeMakesRoomForANewOne(t *testing.T) {
	inBubble(t, func(o *Options) { o.MaxConnections = func() int { return 3 } }, func(t *testing.T, s *testServer) {
		again, oldest, newer := s.connect("", Authenticating), s.connect("", Authenticating), s.connect("", Authenticating)
		again.toggleAuth()
		again.toggleAuth()
		latest := s.connect("", Authenticated)
		require.Equal(t, []bool{true, false, true, true}, []bool{again.isOpen(), oldest.isOpen(), newer.isOpen(), latest.isOpen()})

		newer.toggleAuth()
		silent := latest
		latest = s.connect("", Authenticated)
		require.Equal(t, []bool{true, true, false, true}, []bool{again.isOpen(), newer.isOpen(), silent.isOpen(), latest.isOpen()})

		latest.send(frameOf(1, &kmsg.MetadataRequest{}))
		latest.expectResponses(1)
		require.False(t, s.connect("", Authenticated).isOpen())
		require.NoError(t, latest.Conn.Close())
		synctest.Wait()
		require.True(t, s.connect("", Authenticated).isOpen())
	})
}

func TestEachAddressHasItsOwnLimit(t *testing.T) {
	inBubble(t, func(o *Options) { o.MaxConnectionsPerIP = func(netip.Addr) int { return 1 } }, func(t *testing.T, s *testServer) {
		require.True(t, s.connect("10.0.0.1", Authenticating).isOpen())
		require.False(t, s.connect("10.0.0.1", Authenticated).isOpen())
		require.True(t, s.connect("10.0.0.2", Authenticated).isOpen())
	})
}

func TestAClientMustAuthenticateFirstAndInTime(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, s *testServer) {
		early, late, prompt := s.connect("", Authenticating), s.connect("", Authenticating), s.connect("", Authenticating)
		early.send(produceFrame(1, 1, plain, 1))
		require.Equal(t, []string{"close"}, early.takeEvents())

		prompt.toggleAuth()
		time.Sleep(s.options.LoginTimeout)
		require.False(t, late.isOpen())
		require.True(t, prompt.isOpen())
		time.Sleep(2 * s.options.IdleTimeout)
		require.False(t, prompt.isOpen())
	})
}

func TestASlowRequestOrResponseIsNotTakenForIdleness(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, s *testServer) {
		const parts, partBytes = 4, 600 << 10
		c := s.connect("", Authenticated)
		c.locked(func() { c.replyBytes = parts * partBytes })
		for part := range slices.Chunk(metadataFrame(1), parts) {
			time.Sleep(s.options.IdleTimeout / 2)
			c.send(part)
		}
		for range parts {
			time.Sleep(s.options.IdleTimeout / 2)
			_, err := io.CopyN(io.Discard, c, partBytes)
			require.NoError(t, err)
		}
		time.Sleep(2 * s.options.IdleTimeout)
		require.False(t, c.isOpen())
	})
}

func TestADisconnectEndsALongPoll(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, s *testServer) {
		c := s.connect("", Authenticated)
		c.locked(func() { c.longPoll = true })
		c.send(metadataFrame(1))
		time.Sleep(2 * watchDelay)
		require.Equal(t, []string{"handle"}, c.takeEvents())
		require.NoError(t, c.Conn.Close())
		synctest.Wait()
		require.Equal(t, []string{"cancelled", "close"}, c.takeEvents())
	})
}

func TestTheDisconnectWatchLosesNoInput(t *testing.T) {
	inBubble(t, nil, func(_ *testing.T, s *testServer) {
		c := s.connect("", Authenticated)
		c.send(produceFrame(1, 1, overQuota, 1))
		c.expectResponses(1)
		c.send(metadataFrame(2)) // The watch meets its first byte during the throttle time.
		c.expectResponses(2)
	})
}
