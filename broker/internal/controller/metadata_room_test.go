package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestChangesThatHeartbeatsDoNotShowYetCountAgainstTheRoom(t *testing.T) {
	t.Parallel()
	var growth metadataGrowth
	now, room := time.Now(), brokerRoom{2, 8 << 20}
	require.NoError(t, growth.admit("create-acls", 1<<20, room, now))
	require.NoError(t, growth.admit("create-acls", 1<<20, room, now.Add(roomDelay)))
	require.ErrorContains(t, growth.admit("create-acls", 1<<20, room, now.Add(roomDelay)), "on broker 2 has no room")
	require.NoError(t, growth.admit("create-acls", 1<<20, room, now.Add(2*roomDelay)))
}

func TestEachOperationHasASmallAllowanceWhileThereIsNoRoom(t *testing.T) {
	t.Parallel()
	var growth metadataGrowth
	now, none, admitted := time.Now(), brokerRoom{1, -1}, 0
	for ; growth.admit("create-topics", 1<<10, none, now) == nil; now = now.Add(time.Minute) {
		admitted++
	}
	require.Equal(t, allowanceBytes>>10, admitted)
	require.NoError(t, growth.admit("alter-configs", 1<<10, none, now))

	require.NoError(t, growth.admit("create-topics", 1<<10, brokerRoom{1, 1 << 20}, now))
	require.NoError(t, growth.admit("create-topics", 1<<10, none, now), "the allowance is renewed once there has been room")
}
