package laghistory

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/admin"
)

func TestTheWaitOfAnOffset(t *testing.T) {
	var line timeline
	assert.Equal(t, admin.Wait{AtLeast: true}, line.wait(0, 5), "nothing has been observed")
	for i, end := range []int64{100, 110, 110, 110, 111} {
		line.observe(0, end, second(i)*interval, second(i)*interval)
	}
	line.observe(0, 200, 1000, 1000) // The leader had been away.
	for offset, want := range map[int64]admin.Wait{
		99: {Seconds: 1010, AtLeast: true}, 100: {Seconds: 1010}, 109: {Seconds: 1001}, 110: {Seconds: 975},
		111: {Seconds: 10, AtLeast: true}, 200: {}, 9999: {},
	} {
		assert.Equal(t, want, line.wait(offset, 1010), "offset %d", offset)
	}

	line.observe(0, 105, 1010, 1010)
	line.observe(0, 106, 1020, 1020)
	assert.Equal(t, admin.Wait{Seconds: 5}, line.wait(105, 1020), "a truncated offset has been written again")
	line.observe(0, 0, 1030, 1030)
	assert.Equal(t, admin.Wait{}, line.wait(0, 1030))
}

// Each seed is a week of bursts and pauses, with spells in which the leader does not answer if the seed is odd.
func TestAWaitIsABoundOrCloseToTheTruth(t *testing.T) {
	const week = 7 * 24 * 3600
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		var line timeline
		line.observe(0, 0, 0, 0)
		var arrivals []second
		for now, busy, away := interval, true, false; now < week; now += interval {
			busy = busy != (seed > 0 && random.IntN(200) == 0)
			away = away != (seed%2 == 1 && random.IntN(500) == 0)
			for at := now - interval + 1; busy && at <= now; at += second(1 + random.IntN(9)) {
				arrivals = append(arrivals, at)
			}
			if away {
				continue
			}
			line.observe(0, int64(len(arrivals)), now, now)
			if now%600 != 0 || len(arrivals) == 0 {
				continue
			}
			require.LessOrEqual(t, cap(line.arrivals), maxArrivals)
			offset := len(arrivals) - 1 - random.IntN(1+random.IntN(len(arrivals)))
			got, truth := line.wait(int64(offset), now), int32(now-arrivals[offset])
			if got.AtLeast {
				require.LessOrEqual(t, got.Seconds, truth, "seed %d", seed)
				require.True(t, seed%2 == 1, "seed %d: only a bound is known at %d s, though every round was answered", seed, now)
			} else {
				require.InDelta(t, truth, got.Seconds, float64(max(int32(finestWindow), truth/4)), "seed %d", seed)
			}
		}
	}
}
