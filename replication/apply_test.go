package replication

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestALogIsDeletedOnlyIfAReassignmentTookItFromThisBroker(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		removed []int32
		strays  int
	}{
		"reassigned":     {[]int32{3}, 0},
		"never assigned": {nil, 1},
	} {
		c := newTestCluster(t, nil, nil)
		require.NoError(t, c.nodes[1].await(c.nodes[1].write("only")))
		c.nodes[3].stop()
		c.change(func(p *metadata.Partition) {
			p.Replicas, p.ISR, p.RemovedReplicas = []int32{1, 2}, []int32{1, 2}, test.removed
			p.LeaderEpoch++
		})
		c.nodes[3].start()
		require.Empty(t, c.nodes[3].logs.Logs(), name)
		strays, err := filepath.Glob(filepath.Join(c.nodes[3].dir, "t-0*-stray"))
		require.NoError(t, err)
		require.Len(t, strays, test.strays, name)
	}
}
