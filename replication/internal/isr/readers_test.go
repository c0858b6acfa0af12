package isr

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANewEpochIsAskedForWhenAFollowerThatWasSentReadersLeavesTheISR(t *testing.T) {
	fence := func(s *scene, broker int32) {
		next := *s.Partition()
		next.ISR, next.PartitionEpoch, s.fenced = []int32{1, 5 - broker}, next.PartitionEpoch+1, []int32{broker}
		s.Update(&next, s.now)
	}
	withReadersAt2 := func() *scene {
		s := newScene(10, 2, 1, 2, 3)
		require.False(t, s.OfferReader(2, 0), "it has not fetched yet")
		s.ack(2, 10)
		s.ack(3, 10)
		require.False(t, s.OfferReader(2, 11))
		require.True(t, s.OfferReader(2, 10))
		require.Nil(t, s.propose())
		return s
	}

	s := withReadersAt2()
	fence(s, 3)
	require.False(t, s.OfferReader(3, 0))
	require.Nil(t, s.propose(), "nobody reads from that follower")

	s = withReadersAt2()
	fence(s, 2)
	require.Equal(t, []int32{1, 3}, s.propose())
	require.True(t, s.Proposal().NewLeaderEpoch)

	for lagging, wantsEpoch := range map[int32]bool{2: true, 3: false} {
		s = withReadersAt2()
		s.write(20)
		s.wait(2 * maxLag)
		s.ack(5-lagging, 20)
		require.Equal(t, []int32{1, 5 - lagging}, s.propose())
		require.Equal(t, wantsEpoch, s.Proposal().NewLeaderEpoch)
	}
}
