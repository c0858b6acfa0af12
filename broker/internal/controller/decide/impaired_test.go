package decide

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

const works, slow, full = metadata.Unimpaired, metadata.DiskSlow, metadata.DiskFull

// impair reports the state of a broker's only directory, and lets the controller act on it.
func (f *fixture) impair(id int32, key metadata.TopicIDPartition, impairment metadata.Impairment) {
	report := metadata.LogDirReport{LogDirs: []metadata.LogDir{{Path: "/data", State: impairment.LogDirState()}}}
	switch impairment {
	case slow:
		report.Slow = append(report.Slow, key)
	case full:
		report.Full = append(report.Full, key)
	}
	_, err := ReportLogDirs(f.Draft, ReportLogDirsRequest{f.process(id), report})
	require.NoError(f.t, err)
	WithdrawImpaired(f.Draft)
}

func newImpairedFixture(t require.TestingT) (*fixture, metadata.TopicIDPartition) {
	f := newFixtureAt(t, version.LevelLogDirs, 3)
	return f, f.partitionOn([]int32{1, 2, 3})
}

func TestImpairedReplicasGiveWayOnlyToBetterOnes(t *testing.T) {
	for disks, want := range map[[3]metadata.Impairment]string{
		{works, full, works}: "leader 1@0 isr [1 3] elr []",
		{works, works, slow}: "leader 1@0 isr [1 2] elr []",
		{full, works, works}: "leader 2@1 isr [2 3] elr []",
		{slow, slow, works}:  "leader 3@2 isr [2 3] elr []",
		{full, full, full}:   "leader 3@2 isr [2 3] elr []",
	} {
		f, key := newImpairedFixture(t)
		for i, impairment := range disks {
			f.impair(int32(i+1), key, impairment)
		}
		require.Equal(t, want, f.show(key), disks)
	}
}

func TestALeaderThatIsAloneInTheISROnASlowDiskGivesWayToAnEligibleReplica(t *testing.T) {
	for disk, want := range map[metadata.Impairment]string{slow: "leader 3@1 isr [3] elr [1]", full: "leader 1@0 isr [1] elr [3]"} {
		f, key := newImpairedFixture(t)
		f.alterPartition(1, f.isrChange(key, 1, 3))
		f.alterPartition(1, f.isrChange(key, 1))
		f.impair(1, key, disk)
		require.Equal(t, want, f.show(key))
	}
}

func TestAnImpairedReplicaRejoinsOnlyWhileItIsNeeded(t *testing.T) {
	f, key := newImpairedFixture(t)
	f.impair(1, key, slow)
	f.alterPartition(2, f.isrChange(key, 1, 2, 3))
	require.Equal(t, "leader 2@1 isr [2 3] elr []", f.show(key))

	f.fence(3)
	f.alterPartition(2, f.isrChange(key, 1, 2))
	ElectPreferredLeaders(f.Draft, LedByOthers(f.image, map[int32]bool{1: true}))
	require.Equal(t, "leader 2@1 isr [1 2] elr []", f.show(key))
	refusals, _ := ElectLeaders(f.Draft, ElectionRequest{Partitions: []TopicPartition{{Topic: "t"}}})
	require.ErrorContains(t, refusals[0], "is on a disk that is slow")

	f.unfence(3)
	f.alterPartition(2, f.isrChange(key, 1, 2, 3))
	WithdrawImpaired(f.Draft)
	require.Equal(t, "leader 2@1 isr [2 3] elr []", f.show(key))
}

func TestABrokerWhoseDiskHasRecoveredGetsItsPartitionsBack(t *testing.T) {
	f, key := newImpairedFixture(t)
	now := time.Unix(0, 0)
	schedule := NewPreferredLeaderSchedule(now)
	pass := func() {
		for range 3 {
			now = now.Add(preferredLeaderDelay)
			ElectPreferredLeaders(f.Draft, LedByOthers(f.image, schedule.Due(f.image, now, time.Hour)))
		}
	}
	pass()
	f.impair(1, key, full)
	pass()
	f.impair(1, key, works)
	f.alterPartition(2, f.isrChange(key, 1, 2, 3))
	pass()
	require.Equal(t, "leader 1@2 isr [1 2 3] elr []", f.show(key))
}

func TestAnImpairedLeaderIsReplacedByAFollowerThatHasEverything(t *testing.T) {
	f, key := newImpairedFixture(t)
	f.transfers = newTransferState(nil, time.Unix(1000, 0))
	f.impair(1, key, full)
	require.True(t, f.AwaitsTransfers())
	f.prepare(key, []int32{2, 3}, nil)
	WithdrawImpaired(f.Draft)
	require.Equal(t, "leader 1@0 isr [1 2 3] elr []", f.show(key))
	f.prepare(key, []int32{2}, nil)
	WithdrawImpaired(f.Draft)
	require.Equal(t, "leader 3@1 isr [2 3] elr []", f.show(key))
}

// Whatever the disks do, the partition keeps its leader and its minimum, and comes to rest although every
// replica asks to rejoin at each opportunity.
func TestImpairmentsNeverCostAPartitionItsAvailabilityOrMakeItFlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, key := newImpairedFixture(t)
		rejoinAll := func() {
			for id := int32(1); id <= 3; id++ {
				if p := f.image.Partition(key); !slices.Contains(p.ISR, id) && p.DiskAllowsJoining(id) {
					f.alterPartition(p.Leader, f.isrChange(key, append(slices.Clone(p.ISR), id)...))
					WithdrawImpaired(f.Draft)
				}
			}
			ElectPreferredLeaders(f.Draft, LedByOthers(f.image, map[int32]bool{1: true}))
			WithdrawImpaired(f.Draft)
		}
		for range 8 {
			f.impair(rapid.Int32Range(1, 3).Draw(t, "broker"), key, rapid.SampledFrom([]metadata.Impairment{works, slow, full}).Draw(t, "disk"))
			rejoinAll()
			settled := f.image.Partition(key)
			rejoinAll()
			require.Same(t, settled, f.image.Partition(key))
			require.GreaterOrEqual(t, len(settled.ISR), int(settled.MinISR))
			require.Contains(t, settled.ISR, settled.Leader)
			for _, id := range settled.Replicas {
				require.LessOrEqual(t, settled.ImpairmentOf(settled.Leader), settled.ImpairmentOf(id))
			}
		}
	})
}

func TestAnUnrecordedShutdownDoesNotMakeTheDiskAnOlderCopy(t *testing.T) {
	f, key := newImpairedFixture(t)
	_, err := UnrecordedShutdown(f.Draft, ControlledShutdownRequest(f.process(1)))
	require.NoError(t, err)
	require.Equal(t, "leader 2@1 isr [2 3] elr []", f.show(key))
	broker := f.image.Broker(1)
	require.Equal(t, metadata.InControlledShutdown, broker.State)
	require.False(t, metadata.StartHistory{Epoch: broker.Epoch, Incarnations: []string{broker.Incarnation, "next"}}.IsOlderCopy(broker))
}
