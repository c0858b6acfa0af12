package integration_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/recovery"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testframing"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/raftfsm"
)

func TestANewLevelReachesTheRaftStoreOnlyAfterTheIdentityFile(t *testing.T) {
	t.Parallel()
	c := openSample(t, 1)
	dir := c.settings[1]["log.dirs"]
	obstacle := filepath.Join(dir, "enrolment.tmp")
	eventually.True(t, "the identity file cannot be replaced", func() bool { return os.Mkdir(obstacle, 0o755) == nil })
	operator := c.adminClient()
	go func() { _, _ = operator.ikada.Finalize(t.Context(), 0) }()
	c.awaitLog("enrolment.tmp")
	require.Error(t, c.brokers.StopBrokers(1))

	store, err := raftfsm.OpenStore(raftfsm.StoreOptions{Dir: filepath.Join(dir, "__cluster_metadata"), Env: env.OS(), Backend: raftfsm.BoltBackend()})
	require.NoError(t, err)
	defer store.Close()
	require.EqualValues(t, 1, store.Identity().Level)
}

func TestRestoringAnOlderBackupKeepsTheLevel(t *testing.T) {
	t.Parallel()
	c := openSample(t, 1)
	backup, err := c.adminClient().ikada.Backup(testContext(t))
	require.NoError(t, err)
	file, dir := filepath.Join(t.TempDir(), "meta.backup"), c.settings[1]["log.dirs"]
	require.NoError(t, os.WriteFile(file, backup, 0o600))
	_, err = c.adminClient().ikada.Finalize(testContext(t), 0)
	require.NoError(t, err)
	c.awaitLog("level has been raised")
	c.stop(1)

	node := config.Node{LogDirs: []string{dir}, MetadataDir: filepath.Join(dir, "__cluster_metadata")}
	_, err = recovery.RecoverQuorum(testContext(t), recovery.Request{Env: env.OS(), RaftBackend: raftfsm.BoltBackend(), Node: node, BackupFile: file, Execute: true})
	require.NoError(t, err)
	c.start(1)
	require.Equal(t, version.MaxLevel, c.adminClient().status().Level)
}

func TestAZstdStreamIsCompressedAgainOnlyWhileEarlierReleasesMayReadIt(t *testing.T) {
	t.Parallel()
	c, cases := openSample(t, 1), testframing.Cases()
	c.createTopic("streamed", 1)
	sent := cases[slices.IndexFunc(cases, func(c testframing.Case) bool { return c.Name == "zstd: flushed after each record" })].Batch()
	conn := c.dial(1).as("admin")
	storedAsSent := func() bool {
		stored := conn.fetch(fetchRequest("streamed", conn.mustProduce("streamed", 0, sent)))[0].RecordBatches
		return bytes.Equal(sent[batch.HeaderSize:], stored[batch.HeaderSize:])
	}
	require.False(t, storedAsSent())
	_, err := c.adminClient().ikada.Finalize(testContext(t), 0)
	require.NoError(t, err)
	c.awaitLog("level has been raised")
	require.True(t, storedAsSent())
}
