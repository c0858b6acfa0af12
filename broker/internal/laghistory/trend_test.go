package laghistory

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/admin"
)

// course makes the samples of a group, one round at a time.
type course struct {
	times   []second
	samples []sample
}

func startingAt(lag int64) course {
	return course{[]second{0}, []sample{{lag, restarted, admin.Wait{AtLeast: true}}}}
}

// then adds rounds in each of which so many records are written and read. The oldest has waited for ten minutes.
func (c course) then(rounds int, written, read int64) course {
	c = course{slices.Clone(c.times), slices.Clone(c.samples)}
	for range rounds {
		lag := c.samples[len(c.samples)-1].records + written - read
		c.times, c.samples = append(c.times, c.times[len(c.times)-1]+interval), append(c.samples, sample{lag, max(read, restarted), admin.Wait{Seconds: 600}})
	}
	return c
}

func (c course) ending(change func(*sample)) course {
	change(&c.samples[len(c.samples)-1])
	return c
}

func TestEstimate(t *testing.T) {
	waited := func(wait admin.Wait) func(*sample) { return func(s *sample) { s.wait = wait } }
	unknown, stalled := admin.Trend{State: admin.TrendUnknown}, admin.Trend{State: admin.TrendStalled}
	keepingUp, steady := admin.Trend{State: admin.TrendKeepingUp}, admin.Trend{State: admin.TrendSteady}
	shrinking := func(rate, left float64) admin.Trend {
		return admin.Trend{State: admin.TrendShrinking, PerSecond: -rate, SecondsToZero: left}
	}
	sawtooth := startingAt(5000)
	for range 10 {
		sawtooth = sawtooth.then(5, 100, 0).then(1, 100, 600)
	}
	for name, test := range map[string]struct {
		course
		want admin.Trend
	}{
		"no samples":                 {course{}, unknown},
		"a new coordinator":          {startingAt(1000), unknown},
		"too few commits":            {startingAt(1000).then(2, 0, 100), unknown},
		"draining":                   {startingAt(1000).then(4, 50, 150), shrinking(10, 60)},
		"falling behind":             {startingAt(0).then(40, 300, 100), admin.Trend{State: admin.TrendGrowing, PerSecond: 20}},
		"level":                      {startingAt(1000).then(40, 100, 100), steady},
		"a commit each minute":       {sawtooth, steady},
		"between two such commits":   {sawtooth.then(5, 100, 0), steady},
		"a pause":                    {startingAt(1000).then(5, 0, 0), unknown},
		"stopped":                    {startingAt(1000).then(5, 0, 10).then(6, 100, 0), stalled},
		"stopped under retention":    {startingAt(1000).then(9, -10, 0), stalled},
		"restarted":                  {startingAt(0).then(30, 100, 0).then(3, 100, 600), shrinking(50, 30)},
		"given more consumers":       {startingAt(0).then(30, 200, 100).then(6, 200, 300), shrinking(10, 240)},
		"just moved back":            {startingAt(1000).then(9, 0, 100).then(1, 0, -5000), unknown},
		"reading after that":         {startingAt(1000).then(9, 0, 100).then(1, 0, -5000).then(3, 0, 200), shrinking(20, 225)},
		"just moved forward":         {startingAt(90000).then(9, 100, 100).then(1, 100, 50000), unknown},
		"level after that":           {startingAt(90000).then(9, 100, 100).then(1, 100, 50000).then(3, 100, 100), steady},
		"a leader is gone":           {startingAt(1000).then(9, 0, 100).ending(func(s *sample) { s.records = admin.Unknown }), unknown},
		"only a marker is unread":    {startingAt(1).then(20, 0, 0).ending(waited(admin.Wait{})), keepingUp},
		"a few seconds behind":       {startingAt(0).then(2, 150, 100).ending(waited(admin.Wait{Seconds: 4})), keepingUp},
		"a small lower bound":        {startingAt(900).then(2, 0, 100).ending(waited(admin.Wait{Seconds: 20, AtLeast: true})), unknown},
		"a record after a quiet day": {startingAt(0).then(40, 0, 0).then(1, 1, 0).ending(waited(admin.Wait{Seconds: 5})), unknown},
	} {
		got := estimate(test.times, test.samples)
		assert.Equal(t, test.want.State, got.State, name)
		assert.InDelta(t, test.want.PerSecond, got.PerSecond, 1e-6, name)
		assert.InDelta(t, test.want.SecondsToZero, got.SecondsToZero, 1e-6, name)
	}
}

func TestTheEstimateFollowsNoisyRates(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		noisy := func(mean int64) int64 { return mean + random.Int64N(mean/5) - mean/10 }
		slow := 100 + random.Int64N(1e6)
		fast := slow * (2 + random.Int64N(4))
		growing, draining := startingAt(0), startingAt(fast*1000)
		for range shortWindow + random.IntN(60) {
			growing, draining = growing.then(1, noisy(fast), noisy(slow)), draining.then(1, noisy(slow), noisy(fast))
		}
		require.Equal(t, admin.TrendGrowing, estimate(growing.times, growing.samples).State, "seed %d", seed)
		left := float64(draining.samples[len(draining.samples)-1].records) / float64(fast-slow) * float64(interval)
		require.InEpsilon(t, left, estimate(draining.times, draining.samples).SecondsToZero, 0.25, "seed %d", seed)
	}
}

func TestAnyHistoryGivesAConsistentEstimate(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		number := func() int64 { return random.Int64N(1<<random.IntN(50)+1) - int64(random.IntN(20)/19) }
		var c course
		for now := second(0); random.IntN(30) > 0; now += second(random.IntN(25)) {
			c.times, c.samples = append(c.times, now), append(c.samples, sample{number(), number(), admin.Wait{Seconds: random.Int32N(200)}})
		}
		got := estimate(c.times, c.samples)
		require.Equal(t, got.State == admin.TrendGrowing, got.PerSecond > 0, "seed %d", seed)
		require.Equal(t, got.State == admin.TrendShrinking, got.PerSecond < 0, "seed %d", seed)
		require.True(t, got.SecondsToZero >= 0 && got.SecondsToZero < 1<<62, "seed %d: %+v", seed, got)
	}
}
