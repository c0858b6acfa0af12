package cluster_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// storedRecords fill several segments.
const storedRecords = 3000

func storedTopic(t *testing.T, settings map[string]string) *topic {
	t.Helper()
	events := createTopic(t, harness.Run(t, harness.Options{Settings: settings}), "events", 1)
	events.write(0, storedRecords)
	events.awaitIdenticalReplicas()
	return events
}

// flipBit changes a bit in the middle of the broker's first segment, in place.
func (tp *topic) flipBit(b *harness.Broker) { tp.flipBitAt(b, 500_000) }

func (tp *topic) flipBitAt(b *harness.Broker, position int64) {
	tp.t.Helper()
	segment, err := os.OpenFile(filepath.Join(b.PartitionDir(tp.name, 0), "00000000000000000000.log"), os.O_RDWR, 0)
	require.NoError(tp.t, err)
	defer segment.Close()

	var data [1]byte
	_, err = segment.ReadAt(data[:], position)
	require.NoError(tp.t, err)
	data[0] ^= 0x10
	_, err = segment.WriteAt(data[:], position)
	require.NoError(tp.t, err)
}

// requireRepaired checks that the corruption is repaired and did not spread: the records are right, the
// replicas are identical, and writes succeed.
func (tp *topic) requireRepaired() {
	tp.t.Helper()
	tp.requireHolds(storedRecords)
	tp.awaitIdenticalReplicas()
	tp.write(storedRecords, storedRecords+10)
	tp.requireHolds(storedRecords + 10)
}

func TestScrubbingRepairsAFollowersFlippedBit(t *testing.T) {
	t.Parallel()
	events := storedTopic(t, nil)
	follower := events.follower()
	require.NoError(t, follower.Stop())
	events.flipBit(follower)
	require.NoError(t, follower.Start(t.Context()))
	events.requireRepaired()
}

func TestReplicasThatAreAllCorruptRepairEachOther(t *testing.T) {
	t.Parallel()
	events := storedTopic(t, nil)
	require.NoError(t, events.cluster.Stop())
	// Each is corrupt before a place where another is, so none can be copied from any other.
	for i, b := range events.cluster.Brokers() {
		events.flipBitAt(b, int64(100_000+i*300_000))
		events.flipBitAt(b, int64(100_000+(i+1)%3*300_000))
	}
	require.NoError(t, events.cluster.Start(t.Context()))
	events.requireRepaired()
}

func TestReadingRepairsALeadersFlippedBit(t *testing.T) {
	t.Parallel()
	events := storedTopic(t, map[string]string{"cluster.scrub.bytes.per.second": "0"})
	// After a restart the segments are flushed, and no running process has seen their bytes.
	for _, b := range events.cluster.Brokers() {
		require.NoError(t, b.Restart(t.Context()))
	}
	events.flipBit(events.leader())
	events.requireRepaired()
}

func TestDeletedPartitionDirectoryIsRefilled(t *testing.T) {
	t.Parallel()
	events := storedTopic(t, nil)
	// The leader stops last, so it returns as the first choice to lead, with nothing to serve.
	leader := events.leader()
	for _, b := range events.cluster.Brokers() {
		if b != leader {
			require.NoError(t, b.Stop())
		}
	}
	require.NoError(t, leader.Stop())
	require.NoError(t, os.RemoveAll(leader.PartitionDir(events.name, 0)))
	require.NoError(t, events.cluster.Start(t.Context()))
	events.requireRepaired()
}

func TestHealthNamesAnOnlyCopyThatHasLostItsRecords(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	b := c.Broker(3)
	createAt(t, c, "solo", b).write(0, 10)
	require.NoError(t, b.Stop())
	require.NoError(t, os.Truncate(filepath.Join(b.PartitionDir("solo", 0), "00000000000000000000.log"), 0))
	require.NoError(t, b.Start(t.Context()))
	for _, asked := range c.Brokers() {
		printed, err := ikadaCommand(t, "cluster", "health", "-b", asked.Addr).Output()
		require.Error(t, err)
		require.Equal(t, 1, strings.Count(string(printed), `partition 0 of topic "solo" is corrupt at offset 0 on broker 3`), "%s", printed)
	}
}
