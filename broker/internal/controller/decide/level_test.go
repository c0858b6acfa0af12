package decide

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func (f *fixture) restartSupporting(id, maxLevel int32) error {
	request := f.request(id, nodeOf(id))
	request.Registration.Broker.MaxLevel = maxLevel
	_, err := Register(f.Draft, request)
	return err
}

func TestTheLevelRisesOnlyWhenEveryBrokerCanFollow(t *testing.T) {
	f := newFixture(t, 3)
	requireLevel := func(asked, want int32) {
		t.Helper()
		level, err := RaiseLevel(f.Draft, asked, 3)
		require.NoError(t, err)
		require.Equal(t, [2]int32{want, want}, [2]int32{level, f.image.Cluster().Level})
	}
	requireRefusal := func(asked, ownMax int32, pattern string) {
		t.Helper()
		before := f.image.Cluster()
		_, err := RaiseLevel(f.Draft, asked, ownMax)
		require.Regexp(t, pattern, err)
		require.Equal(t, before, f.image.Cluster())
	}
	requireLevel(0, 1)
	require.NoError(t, f.restartSupporting(1, 3))
	requireRefusal(0, 3, `level to 3: broker 2 \(live.* up to level 1, broker 3 `)
	require.NoError(t, f.restartSupporting(2, 3))
	require.NoError(t, f.restartSupporting(3, 2))
	requireRefusal(0, 3, `level to 3: broker 3 \(fenced.* up to level 2; start`)
	requireRefusal(2, 1, "the controller has restarted")
	requireLevel(2, 2)
	requireLevel(2, 2)
	requireRefusal(1, 3, "never lowered")
	requireRefusal(-1, 3, "never lowered")
	require.ErrorContains(t, f.restartSupporting(3, 1), "the cluster is at level 2")
	require.NoError(t, f.restartSupporting(3, 3))
	requireLevel(0, 3)
}
