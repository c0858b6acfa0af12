package replication

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnIdlePartitionIsLeftOutOfTheChecksUntilItsFollowerLagsOrLeaves(t *testing.T) {
	for name, disturb := range map[string]func(*testing.T, *Leader, scriptedPeer){
		"an append": func(t *testing.T, l *Leader, _ scriptedPeer) {
			_, err := l.Append(record("k", "v"), AckAll)
			require.NoError(t, err)
		},
		"the end of the connection": func(t *testing.T, _ *Leader, follower scriptedPeer) { require.NoError(t, follower.conn.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
				key := b.createTopic("t", 1, nil, 1, 2)[0]
				follower, leader := b.connectFollower(nil), b.leader(key)
				follower.fetch(0, key)
				time.Sleep(b.manager.maxLag/4 + time.Millisecond)
				require.True(t, leader.partition.settled.Load())
				disturb(t, leader, follower)
				time.Sleep(b.manager.maxLag/4 + time.Millisecond)
				require.False(t, leader.partition.settled.Load())
			})
		})
	}
}
