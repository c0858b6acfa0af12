package quota

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/metadata"
)

var (
	each, together = metadata.QuotaSelector{Scope: metadata.ScopeDefault}, metadata.QuotaSelector{}
	start          = time.Unix(1_800_000_000, 0)
)

func named(name string) metadata.QuotaSelector {
	return metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: name}
}

func imageOf(quotas ...metadata.Quota) *metadata.Image {
	var records []metadata.Record
	for _, quota := range quotas {
		records = append(records, metadata.Record{Quota: &quota})
	}
	image, _ := metadata.NewImage().Apply(1, records)
	return image
}

func producing(user, client metadata.QuotaSelector, rate int64) metadata.Quota {
	return metadata.Quota{Entity: metadata.QuotaEntity{User: user, Client: client}, Produce: rate}
}

func TestTheMostSpecificLimitAppliesAndSaysWhoShares(t *testing.T) {
	ranked := []metadata.Quota{
		producing(named("ann"), named("app"), 1), producing(named("ann"), each, 2), producing(named("ann"), together, 3),
		producing(each, named("app"), 4), producing(each, each, 5), producing(each, together, 6),
		producing(together, named("app"), 7), producing(together, each, 8),
	}
	for i, first := range ranked {
		image := imageOf(ranked[i:]...)
		limit := Find(image, Produce, "ann", "app")
		require.EqualValues(t, first.Produce, limit.Rate)
		require.Equal(t, first.Entity.Client == together, Find(imageOf(first), Produce, "ann", "other").bucket == limit.bucket, "rank %d", i+1)
		require.Equal(t, first.Entity.User == together, Find(imageOf(first), Produce, "bob", "app").bucket == limit.bucket, "rank %d", i+1)
		require.Zero(t, Find(image, Fetch, "ann", "app"))
	}
}

func TestEachKindFindsItsOwnLimit(t *testing.T) {
	image := imageOf(producing(named("ann"), together, 1), metadata.Quota{Entity: metadata.QuotaEntity{Client: each}, Fetch: 2})
	require.EqualValues(t, 1, Find(image, Produce, "ann", "").Rate)
	require.EqualValues(t, 2, Find(image, Fetch, "ann", "").Rate)
}

func limitOf(rate int64, client string) Limit {
	return Find(imageOf(producing(together, each, rate)), Produce, "ann", client)
}

func TestABurstPassesAndTheRestWaits(t *testing.T) {
	manager, image := NewManager(10*time.Second, time.Second), imageOf(producing(together, each, 1000))
	limit := Find(image, Produce, "ann", "app")
	require.Zero(t, manager.Record(limit, 10_000, start))
	require.Equal(t, 2*time.Second, manager.Record(limit, 2000, start))
	require.Equal(t, 6*time.Second, manager.Record(limit, 5000, start.Add(time.Second)))
	require.Zero(t, manager.Record(Find(image, Produce, "ann", "other"), 10_000, start))
	require.Zero(t, manager.Record(limitOf(1000, "app"), 10_000, start), "a quota that is set again starts afresh")
	require.Equal(t, time.Second, manager.Record(limit, 11_000, start.Add(time.Hour)), "idling saves up one burst")
	require.Zero(t, manager.Record(Limit{}, 1<<30, start))
}

func TestClientsThatDoNotWaitLeaveABoundedDebt(t *testing.T) {
	manager, limit := NewManager(time.Second, time.Second), limitOf(1000, "app")
	for range 100 {
		manager.Record(limit, 100_000, start)
	}
	require.Equal(t, maxBacklog, manager.Record(limit, 1, start))
	require.Equal(t, time.Hour, manager.Record(limit, 3_600_000, start), "a request pays for itself")
	require.Equal(t, maxThrottle, manager.Record(limitOf(1, "app"), 1<<31-1, start)+time.Second)
}

func TestNewClientIDsCannotGrowTheBucketsOrEscape(t *testing.T) {
	manager, image := NewManager(time.Second, time.Second), imageOf(producing(together, each, 1000))
	var wait time.Duration
	for i := range maxBuckets + 5 {
		wait = manager.Record(Find(image, Produce, "ann", fmt.Sprint(i)), 1000, start)
	}
	require.Equal(t, 4*time.Second, wait)
	require.Len(t, manager.buckets, maxBuckets+1)
	manager.Record(limitOf(1000, "late"), 1, start.Add(time.Minute))
	require.Len(t, manager.buckets, 1)
}

func TestAConsumerPaysOnceAndOnlyForWhatItGets(t *testing.T) {
	manager, limit := NewManager(10*time.Second, time.Second), limitOf(1000, "app")
	var stays, leaves Reservation
	require.Equal(t, 10_000, stays.MaxBytes(manager, limit, start))
	require.Zero(t, stays.Take(manager, limit, 10_000, start))
	require.Equal(t, 100, stays.MaxBytes(manager, limit, start))
	require.Equal(t, time.Second, stays.Take(manager, limit, 1000, start))
	require.Zero(t, leaves.Take(manager, limit, 0, start), "with no records there is nothing to wait for")
	require.Equal(t, 6*time.Second, leaves.Take(manager, limit, 5000, start))
	leaves.Cancel(manager, start)

	later := start.Add(time.Second)
	require.Equal(t, 1000, stays.MaxBytes(manager, limit, later))
	require.Zero(t, stays.Take(manager, limit, 1500, later))
	require.Equal(t, 600*time.Millisecond, stays.Take(manager, limit, 100, later))
}

func TestClientsThatWaitAsToldShareTheirRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := rapid.Int64Range(1000, 1e7).Draw(t, "rate")
		size := rapid.IntRange(int(rate/10), int(10*rate)).Draw(t, "size")
		manager, limit := NewManager(time.Second, time.Second), limitOf(rate, "app")
		producers := rapid.Bool().Draw(t, "producers")
		free := make([]time.Duration, rapid.IntRange(1, 8).Draw(t, "connections"))
		reservations, served := make([]Reservation, len(free)), make([]int, len(free))
		var now time.Duration
		var passed float64
		for range 3000 {
			now = slices.Min(free)
			next, wait := slices.Index(free, now), time.Duration(0)
			if producers {
				wait = manager.Record(limit, size, start.Add(now))
			} else {
				wait = reservations[next].Take(manager, limit, size, start.Add(now))
			}
			// Each is a little slower to ask again than the one before.
			if free[next] += wait + time.Duration(next)*time.Millisecond; producers || wait == 0 {
				passed += float64(size)
				served[next]++
			}
			require.LessOrEqual(t, passed, float64(rate)*(now.Seconds()+1.002)+float64(len(free)*size))
		}
		require.GreaterOrEqual(t, passed+float64(size), float64(rate)*now.Seconds())
		require.Greater(t, slices.Min(served), slices.Max(served)*4/5)
	})
}
