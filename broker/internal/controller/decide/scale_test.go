package decide

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// BenchmarkLargestCluster compares a tenth of the most partitions that a cluster may have with all of them, on 30
// brokers. The times per partition should be alike, and those of the scans and of one change should not grow.
func BenchmarkLargestCluster(b *testing.B) {
	const brokers, topicPartitions = 30, 1000
	for _, count := range []int{maxClusterPartitions / 10, maxClusterPartitions} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			report := func(unit string, per int, work func()) {
				began := time.Now()
				work()
				b.ReportMetric(float64(time.Since(began))/float64(per), unit)
			}
			f, heapBefore := newFixtureAt(b, version.MaxLevel, brokers), liveHeap()
			// next begins another Raft entry.
			next := func() *fixture { f.Draft = &Draft{image: f.image, static: f.static}; return f }
			report("create-ns/partition", count, func() {
				for topic := range count / topicPartitions {
					require.Nil(b, next().create(counted(fmt.Sprint(topic), topicPartitions, 3))[0].Refusal)
				}
			})
			b.ReportMetric(float64(liveHeap()-heapBefore)/float64(count), "B/partition")
			require.Equal(b, count == maxClusterPartitions, next().create(counted("one-more", 1, 1))[0].Refusal != nil)
			report("scans-ns", 100, func() {
				for range 100 {
					require.Empty(b, slices.Collect(Repairs(f.Draft, nil)))
					require.Empty(b, LedByOthers(f.image, NewPreferredLeaderSchedule(time.Now()).Due(f.image, time.Now(), 0)))
					require.True(b, ReadyToRebalance(f.image, nil))
				}
			})
			report("one-change-ns", 100, func() {
				for topic := range 100 {
					key := metadata.TopicIDPartition{Topic: f.image.TopicNamed(fmt.Sprint(topic)).ID}
					p := f.image.Partition(key)
					next().alterPartition(p.Leader, f.isrChange(key, p.ISR[:2]...))
				}
			})
			report("fence-ns/replica", f.image.Load(1).InSync, func() {
				for f.image.Load(1).InSync > 0 {
					next().fence(1)
				}
			})
			report("rebuild-ns/partition", count, func() {
				rebuilt, _ := metadata.NewImage().Apply(1, slices.Collect(f.image.Records()))
				require.Equal(b, f.image.PartitionCount(), rebuilt.PartitionCount())
			})
		})
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestABrokerWithVeryManyPartitionsIsFencedInSteps(t *testing.T) {
	for level, steps := range map[int32]int{version.LevelFencingInSteps - 1: 1, version.LevelFencingInSteps: 3} {
		f := newFixtureAt(t, level, 3)
		f.create(counted("t", 2*StepPartitions+1, 3))
		for range steps - 1 {
			f.fence(1)
			require.Equal(t, metadata.Fenced, f.image.Broker(1).State)
			require.Equal(t, []BrokerIDAndEpoch{f.process(1)}, StillInSync(f.image))
		}
		f.fence(1)
		require.Empty(t, StillInSync(f.image))
		for p := range f.image.Partitions() {
			require.True(t, len(p.ISR) == 2 && p.Leader > 1)
		}
	}
}

func TestAPreferredLeaderIsRestoredAfterAnOutageInWhichItCameBackFirst(t *testing.T) {
	f, now := newFixtureAt(t, version.MaxLevel, 2), time.Now()
	key := f.partitionOn([]int32{1, 2}, "min.insync.replicas=1")
	schedule := NewPreferredLeaderSchedule(now)
	dueAfter := func(wait time.Duration) bool { now = now.Add(wait); return schedule.Due(f.image, now, time.Hour)[1] }
	f.fence(1)
	f.fence(2)
	f.unfence(1)
	require.Equal(t, metadata.NoBroker, f.image.Partition(key).Leader)
	require.False(t, dueAfter(time.Second))
	f.unfence(2)
	f.alterPartition(2, f.isrChange(key, 1, 2))
	require.False(t, dueAfter(time.Second))
	require.True(t, dueAfter(preferredLeaderDelay))
}
