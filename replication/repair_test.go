package replication

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

// spoil restarts a node with the batch that holds key damaged.
func (n *node) spoil(key string) {
	segment := filepath.Join(n.log().Dir(), "00000000000000000000.log")
	n.stop()
	data, err := os.ReadFile(segment)
	require.NoError(n.t, err)
	require.NoError(n.t, os.WriteFile(segment, []byte(strings.Replace(string(data), key, strings.ToUpper(key), 1)), 0o600))
	n.start()
}

func TestTwoLogsDamagedInDifferentPlacesRepairEachOther(t *testing.T) {
	// A read passes through the batches since the last index entry, and so would meet the other damage.
	w := newTestCluster(t, map[string]string{"index.interval.bytes": "1"}, nil)
	w.disconnect(3)
	w.elect(1, 1, 2)
	require.NoError(t, w.nodes[1].await(w.nodes[1].write("first", "early", "middle", "later", "last")))
	w.elect(metadata.NoBroker)
	w.nodes[1].spoil("early")
	w.nodes[2].spoil("later")
	w.eventually("1 has reported its damage", func() bool { w.nodes[1].keys(); return len(w.reports()) > 0 })

	w.elect(2, 2)
	w.eventually("2 has checked its log for 1, and reported its damage", func() bool { return w.partition().Leader == metadata.NoBroker })
	require.EqualValues(t, 5, w.nodes[1].log().LogEndOffset(), "1 has the only sound copy of offset 3")

	w.elect(1, 1)
	w.eventually("2 is repaired", func() bool { return len(w.nodes[2].keys()) == 5 })
	w.eventually("1 is repaired", func() bool { return len(w.nodes[1].keys()) == 5 })
	require.Equal(t, []string{"first@0", "early@1", "middle@2", "later@3", "last@4"}, w.settle())
}

func TestAFollowerWhoseRecordsPrecedeTheLeadersHistoryStartsAfresh(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	require.NoError(t, w.nodes[1].await(w.nodes[1].write("shared")))
	w.disconnect(1, 2, 3)
	b := record("uncommitted", "v")
	b.SetProducer(7, 0, 0)
	w.nodes[1].append(b)
	w.elect(2, 2, 3)
	w.nodes[3].cut.Store(false)
	require.NoError(t, w.nodes[2].await(w.nodes[2].write("other", "kept")))
	_, err := w.nodes[2].leader().DeleteRecords(t.Context(), 2)
	require.NoError(t, err)
	require.Equal(t, []string{"kept@2"}, w.settle())
	_, remembered := w.nodes[1].log().Producer(7)
	require.False(t, remembered, "the producer's retry would be taken for a duplicate")
}

func TestALogThatLostItsStateAndItsFirstSegmentGetsBothBack(t *testing.T) {
	for role, leader := range map[string]int32{"as a follower": 2, "as the leader": 1} {
		t.Run(role, func(t *testing.T) {
			w := newTestCluster(t, map[string]string{"segment.ms": "1"}, nil)
			n := w.nodes[1]
			require.NoError(t, n.await(n.write("first")))
			time.Sleep(2 * time.Millisecond)
			require.NoError(t, n.await(n.write("second")))
			w.elect(metadata.NoBroker)
			dir := n.log().Dir()
			n.stop()
			for _, name := range []string{"log.state", "00000000000000000000.log"} {
				require.NoError(t, os.Remove(filepath.Join(dir, name)))
			}
			n.start()
			require.EqualValues(t, 1, n.log().LogStartOffset())
			w.elect(leader, leader)
			w.eventually("it is repaired", func() bool { return !n.manager.Partition(key).isCorrupt() })
			require.Equal(t, []string{"first@0", "second@1"}, w.settle())
		})
	}
}
