package raftfsm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTransfersToAnAbsentVoterLeaveTheLeaderWorking(t *testing.T) {
	t.Parallel()
	leader := startFounder(t)
	absent, present := leader.admitNew(), leader.admitNew()
	leader.change(Promote, absent)
	leader.change(Promote, present)
	absent.stop()
	leader.propose(brokerRecord(1))
	for range 2 {
		require.Error(t, leader.TransferLeadership(t.Context(), absent.self))
		require.Eventually(t, func() bool { return leader.Barrier(t.Context()) == nil }, time.Minute, 10*time.Millisecond)
	}
	leader.propose(brokerRecord(2))

	require.NoError(t, leader.TransferLeadership(t.Context(), present.self))
	present.awaitLead()
}
