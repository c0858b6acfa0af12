package replication

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestALogIsDeletedOnlyIfAMoveTookItFromThisBroker(t *testing.T) {
	for name, test := range map[string]struct {
		former []int32
		strays int
	}{
		"moved away":     {[]int32{3}, 0},
		"never assigned": {nil, 1},
	} {
		w := newTestCluster(t, nil, nil)
		require.NoError(t, w.nodes[1].await(w.nodes[1].write("only")))
		w.nodes[3].stop()
		w.change(func(p *metadata.Partition) {
			p.Replicas, p.ISR, p.RemovedReplicas = []int32{1, 2}, []int32{1, 2}, test.former
			p.LeaderEpoch++
		})
		w.nodes[3].start()
		require.Empty(t, w.nodes[3].store.Logs(), name)
		strays, err := filepath.Glob(filepath.Join(w.nodes[3].dir, "t-0*-stray"))
		require.NoError(t, err)
		require.Len(t, strays, test.strays, name)
	}
}
