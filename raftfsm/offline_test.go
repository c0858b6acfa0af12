package raftfsm

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestARecoveredNodeLeadsAloneAndGainsVoters(t *testing.T) {
	leader := startFounder(t)
	leader.propose([]metadata.Record{clusterAt(1)})
	leader.change(Promote, leader.admitNew())
	leader.compact()
	leader.propose(brokerRecord(1))
	_, err := ReadOfflineState(onDisk(leader.dir))
	require.ErrorContains(t, err, "another process is using it")
	leader.stop()

	offline, err := ReadOfflineState(onDisk(leader.dir))
	require.NoError(t, err)
	require.Equal(t, leader.Image().Version(), offline.Metadata.Image.Version())
	offline.Metadata.Term = 1000
	kept, err := offline.ReplaceStore(onDisk(leader.dir))
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(kept, storeFile))

	require.NoError(t, leader.start())
	leader.awaitLead()
	require.Greater(t, leader.Term(), uint64(1000))
	require.Equal(t, []Member{{leader.self, true}}, leader.Members())
	joiner := leader.admitNew()
	leader.change(Promote, joiner)
	leader.propose(brokerRecord(2))
	joiner.await(func() bool { return joiner.Image().Broker(1) != nil && joiner.Image().Broker(2) != nil })
}

func TestACrashWhileAStoreIsReplacedLeavesTheOldOrTheNew(t *testing.T) {
	next := metadata.ClusterEpoch{Number: 1, ID: "g"}
	for name, test := range map[string]struct {
		rewind func(dir string) error
		want   metadata.ClusterEpoch
	}{
		"while drafting":     {func(dir string) error { return os.Rename(dir+nextSuffix, dir+draftSuffix) }, metadata.ClusterEpoch{}},
		"before the swap":    {func(string) error { return nil }, next},
		"halfway through it": {func(dir string) error { return os.Rename(dir, dir+keptSuffix) }, next},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "metadata")
			old, err := OpenStore(onDisk(dir))
			require.NoError(t, err)
			require.NoError(t, old.UpdateIdentity(asFounder))
			require.NoError(t, old.StageReplacement(next, nil))
			require.NoError(t, old.Close())
			require.NoError(t, test.rewind(dir))

			store, err := OpenStore(onDisk(dir))
			require.NoError(t, err)
			defer store.Close()
			want := old.Identity()
			if test.want == next {
				want.ClusterEpoch, want.InitialBrokers = next, 0
			}
			require.Equal(t, want, store.Identity())
			stores, err := filepath.Glob(filepath.Join(dir+"*", storeFile))
			require.NoError(t, err)
			require.Len(t, stores, 2, "neither is deleted")
			require.NoError(t, store.StageReplacement(metadata.ClusterEpoch{Number: 2}, nil), "what the crash left is no obstacle")
		})
	}
}
