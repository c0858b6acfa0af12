package raftfsm

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANodeAppliesCommittedEntriesAheadOfItsOwnLog(t *testing.T) {
	t.Parallel()
	leader := startFounder(t)
	follower := leader.admitNew()
	leader.propose(brokerRecord(1))
	follower.await(func() bool { return follower.Progress() == leader.Progress() })
	leader.change(Remove, follower) // Raft sends it nothing more.
	stored := follower.Progress().Version
	changes := follower.Subscribe()
	catchUp := func() Update {
		update := leader.UpdateAfter(t.Context(), follower.Image().Version())
		require.NoError(t, follower.ApplyAhead(update))
		require.NoError(t, follower.ApplyAhead(update), "a repeat has no effect")
		image, _, err := changes.Next(t.Context())
		require.NoError(t, err)
		require.Equal(t, slices.Collect(leader.Image().Records()), slices.Collect(image.Records()))
		require.Equal(t, leader.Image().Version(), follower.Image().Version())
		require.Equal(t, stored, follower.Progress().Version)
		require.Equal(t, stored, follower.storedImage().Version())
		return update
	}
	leader.propose(brokerRecord(2))
	leader.propose(brokerRecord(3))
	require.Len(t, catchUp().Entries, 2)
	leader.propose(brokerRecord(4))
	leader.propose(brokerRecord(5))
	leader.compact()
	require.NotEmpty(t, catchUp().Snapshot)

	ahead := follower.Image().Version()
	leader.propose(brokerRecord(6))
	leader.change(AddNonvoter, follower)
	follower.await(func() bool {
		require.GreaterOrEqual(t, follower.Image().Version(), ahead)
		return follower.Progress() == leader.Progress()
	})
	image, _, err := changes.Next(t.Context())
	require.NoError(t, err)
	require.NotNil(t, image.Broker(6))
	require.Same(t, follower.storedImage(), follower.Image())
}
