package wire

import (
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// fakePacer delays the connections of one address and refuses those of another.
type fakePacer struct{ ended chan time.Duration }

const delayedAddress, refusedAddress = "192.0.2.1", "192.0.2.2"

func (fakePacer) Admit(address netip.Addr) (time.Duration, error) {
	switch address.String() {
	case delayedAddress:
		return time.Second, nil
	case refusedAddress:
		return time.Second, errors.New("too many")
	}
	return 0, nil
}

func (p fakePacer) Ended(_ netip.Addr, served time.Duration) {
	if p.ended != nil {
		p.ended <- served
	}
}

func TestAFloodThatNeverLogsInIsCappedAndEvictsOnlyItself(t *testing.T) {
	inBubble(t, func(o *Options) { o.MaxLoggingIn = func() int { return 3 } }, func(t *testing.T, s *testServer) {
		established, plaintext := s.connect("10.0.0.9", Authenticating), s.connect("10.0.0.9", Authenticated)
		established.toggleAuth()
		established.toggleAuth()
		slow := s.connect("10.0.0.1", Authenticating)
		var flood []testClient
		for range 20 {
			flood = append(flood, s.connect("10.0.0.9", Authenticating))
		}
		for i, c := range flood {
			require.Equal(t, i >= 18, c.isOpen(), "connection %d", i)
		}
		neighbour := s.connect("10.0.0.9", Authenticating)
		neighbour.toggleAuth()
		slow.toggleAuth()
		require.Equal(t, []bool{true, true, true, true}, []bool{established.isOpen(), plaintext.isOpen(), slow.isOpen(), neighbour.isOpen()})
		require.Equal(t, 1, s.loggingIn.Len())
		require.NoError(t, flood[19].Conn.Close())
		synctest.Wait()
		require.Zero(t, s.loggingIn.Len())
	})
}

func TestAPacedConnectionIsLeftUnreadAndThenServedOrClosed(t *testing.T) {
	var pacer fakePacer
	inBubble(t, func(o *Options) { pacer.ended = make(chan time.Duration, 10); o.Pacer = pacer }, func(t *testing.T, s *testServer) {
		refused := s.connect(refusedAddress, Authenticated)
		require.True(t, refused.isOpen())
		time.Sleep(time.Second)
		require.False(t, refused.isOpen())

		began, delayed := time.Now(), s.connect(delayedAddress, Authenticated)
		s.handlers <- delayed.fakeHandler
		delayed.send(metadataFrame(1))
		delayed.expectResponses(1)
		require.Equal(t, time.Second, time.Since(began))
		time.Sleep(time.Millisecond)
		require.NoError(t, delayed.Conn.Close())
		require.Equal(t, time.Millisecond, <-pacer.ended, "the wait is no part of its age")
	})
}
