package isr

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestAFollowerThatFlushesMoreSlowlyJoinsUnderSteadyLoad(t *testing.T) {
	for name, diskHangs := range map[string]bool{"it flushes": false, "its disk hangs": true} {
		t.Run(name, func(t *testing.T) {
			now, slower := time.Unix(1, 0), metadata.ISRMember{Broker: 2}
			tracker := New(metadata.ISRMember{Broker: 1}, &metadata.Partition{Replicas: []int32{1, 2}, ISR: []int32{1}, MinISR: 1}, 0, 0, now)
			end, paused := int64(10), false
			// The follower has fetched every record at once, and flushes it three rounds after the leader.
			round := func() {
				now, end = now.Add(time.Millisecond), end+1
				tracker.Appended(end, now)
				tracker.Stored(end)
				if !paused || !diskHangs {
					tracker.Acknowledged(slower, end-3, now)
				}
				tracker.Propose(now, time.Minute, func(metadata.ISRMember) bool { return true })
				paused = tracker.PauseForJoin(2, end, now) || paused
			}
			for !paused {
				require.Less(t, end, int64(1000))
				round()
				require.Equal(t, end, tracker.HighWatermark())
			}
			pausedAt := end
			for range 3 {
				require.Nil(t, tracker.Proposal(), "only what is durable counts")
				round()
			}
			require.Equal(t, pausedAt, tracker.HighWatermark())
			require.Equal(t, !diskHangs, tracker.InMaximalISR(2))
			if diskHangs {
				tracker.EndJoinPause(2)
				for range 1000 {
					round()
					require.Equal(t, end, tracker.HighWatermark())
				}
			}
		})
	}
}

func TestADistantFollowerJoinsUnderSteadyLoad(t *testing.T) {
	// One record is appended each millisecond, and the follower's answers are that many records old.
	for behind, joins := range map[int64]bool{2: true, 150: true, 1000: false} {
		now, distant := time.Unix(1, 0), metadata.ISRMember{Broker: 2}
		tracker := New(metadata.ISRMember{Broker: 1}, &metadata.Partition{Replicas: []int32{1, 2}, ISR: []int32{1}, MinISR: 1}, 0, 0, now)
		for end := int64(1); end < 4000 && !tracker.InMaximalISR(2); end++ {
			now = now.Add(time.Millisecond)
			tracker.Appended(end, now)
			tracker.Stored(end)
			if end > behind {
				tracker.Acknowledged(distant, end-behind, now)
				tracker.Propose(now, time.Minute, func(metadata.ISRMember) bool { return true })
				paused := tracker.PauseForJoin(2, end-behind, now)
				require.False(t, paused && !joins, "a follower that cannot join holds up the partition")
			}
		}
		require.Equal(t, joins, tracker.InMaximalISR(2), "%d ms behind", behind)
	}
}
