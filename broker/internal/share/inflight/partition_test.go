package inflight

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var defaults = Rules{LockDuration: 30 * time.Second, DeliveryLimit: 5, MaxInFlight: 2000}

// fetchFrom acquires from a log that has the given number of records, in batches of batchSize.
func fetchFrom(p *Partition, records, batchSize int64, demand Demand) []Range {
	wanted, ok := p.Plan(demand.MaxRecords, records, defaults)
	if !ok {
		return nil
	}
	wanted.Last = min(records, (wanted.Last/batchSize+1)*batchSize) - 1
	taken, _ := p.Acquire(demand, Contents{wanted, []Span{wanted}}, time.Time{}, defaults)
	return taken
}

func answer(t *testing.T, p *Partition, first, last int64, kind AckType) {
	require.NoError(t, p.Acknowledge("", []Ack{{Span{first, last}, kind}}, time.Time{}, defaults))
}

func TestARecordThatCrashesItsConsumerExhaustsOnlyItsOwnDeliveries(t *testing.T) {
	const poison = 137
	p, accepted, attempts := Restore(Progress{}), int64(0), 0
	for {
		taken := fetchFrom(p, 500, 500, Demand{MaxRecords: 500})
		if taken == nil {
			break
		}
		if taken[0].First <= poison && poison <= taken[len(taken)-1].Last {
			attempts++
			require.True(t, p.ReleaseMember("", defaults))
			continue
		}
		for _, r := range taken {
			answer(t, p, r.First, r.Last, Accept)
			accepted += r.size()
		}
	}
	require.EqualValues(t, 499, accepted)
	require.Equal(t, 5, attempts)
}

func TestOneSlowRecordHoldsUpNoOthers(t *testing.T) {
	p := Restore(Progress{})
	fetchFrom(p, 100_000, 1, Demand{Member: "slow", MaxRecords: 1})
	for taken := []Range{}; taken != nil; taken = fetchFrom(p, 100_000, 100, Demand{MaxRecords: 500}) {
		for _, r := range taken {
			answer(t, p, r.First, r.Last, Accept)
		}
	}
	require.Equal(t, Progress{Next: 100_000, Ranges: []Range{{First: 0, Last: 0}}}, p.Progress())
}

func TestOnlyTheEndOfABatchMayPassTheLimits(t *testing.T) {
	for name, c := range map[string]struct {
		batchSize int64
		demand    Demand
		last      int64
	}{
		"whole batches":       {30, Demand{MaxRecords: 100}, 119},
		"strict":              {30, Demand{MaxRecords: 100, Strict: true}, 99},
		"in flight":           {30, Demand{MaxRecords: 5000}, 2009},
		"in flight, strict":   {30, Demand{MaxRecords: 5000, Strict: true}, 1999},
		"a very large batch":  {1_000_000, Demand{MaxRecords: 100}, 100 + maxOvershoot - 1},
		"the largest request": {1_000_000, Demand{MaxRecords: 1<<31 - 1}, 2000 + maxOvershoot - 1},
	} {
		require.Equal(t, []Range{{Last: c.last, Deliveries: 1}}, fetchFrom(Restore(Progress{}), 1_000_000, c.batchSize, c.demand), name)
	}
}

func TestTruncatedProgressForgetsTheOffsetsThatTheLogHasLost(t *testing.T) {
	stored := Progress{Next: 30, Ranges: []Range{{First: 2, Last: 4}, {First: 8, Last: 12, Deliveries: 1}, {First: 20, Last: 25}}}
	require.Equal(t, Progress{Next: 10, Ranges: []Range{{First: 2, Last: 4}, {First: 8, Last: 9, Deliveries: 1}}}, stored.Truncated(10))
	require.Equal(t, stored, stored.Truncated(40))
}
