package replication

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/metadata"
)

func TestAnEventInManyPartitionsTakesOneLineInEachInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, lines := observer.New(zap.InfoLevel)
		m, events := &ReplicaManager{log: zap.New(core)}, newRoutineEvents()
		for partition := range int32(1000) {
			events.droppedUncommitted.note(&Partition{manager: m, topic: "t", key: metadata.TopicIDPartition{Partition: partition}})
			events.summarize(m.log, routineEventInterval)
		}
		require.Len(t, lines.TakeAll(), 1, "only the first is logged at once")
		for range 2 {
			time.Sleep(routineEventInterval)
			events.summarize(m.log, routineEventInterval)
		}
		require.Equal(t, 1, lines.Len())
		require.Equal(t, map[string]any{"partitions": int64(999), "first_topic": "t", "first_partition": int32(1)}, lines.All()[0].ContextMap())
	})
}

func TestATruncationIsLoggedAsASummary(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	core, lines := observer.New(zap.InfoLevel)
	c.disconnect(1, 2, 3)
	c.nodes[1].write("uncommitted")
	c.nodes[1].stop()
	c.elect(2, 2, 3)
	c.nodes[1].logCore = core
	c.nodes[1].start()
	c.nodes[2].write("kept")
	require.Equal(t, []string{"kept@0"}, c.settle())
	c.nodes[1].stop()
	dropped := lines.FilterMessageSnippet("dropping uncommitted records").All()
	require.Len(t, dropped, 1)
	require.EqualValues(t, 1, dropped[0].ContextMap()["partitions"])
}
