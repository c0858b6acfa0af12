package integration_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/secret"
)

func TestAStaleCopyOfTheStoreIsNotTakenOver(t *testing.T) {
	t.Parallel()
	store, copied := newBackupDir(t), filepath.Join(t.TempDir(), "copy")
	c := store.owner(1, quickBackups)
	c.createTopic("t", 1)
	c.writeValues("t", "before the copy")
	c.backUp()
	c.stop(1)
	require.NoError(t, os.CopyFS(copied, os.DirFS(store.dir)))
	c.start(1)
	c.writeValues("t", "after the copy")
	c.backUp()
	require.ErrorContains(t, c.restoreError(admin.RestoreRequest{URL: "file://" + copied, Topics: "t", Suffix: ".old"}), "copy of this cluster's own store")

	c.restartWith(1, "cluster.remote.url", "file://"+copied)
	c.writeValues("t", "during the move")
	c.awaitBackupProblem("not a complete copy")
	require.Equal(t, store.url(), c.backupStatus().Store)
	c.stop(1)
	require.NoError(t, os.RemoveAll(copied))
	require.NoError(t, os.CopyFS(copied, os.DirFS(store.dir)))
	c.start(1)
	c.awaitSoundBackup()
	c.backUp()
	require.Equal(t, "file://"+copied, c.backupStatus().Store)
	require.Empty(t, c.backupFaults())
}

func TestABrokerThatStartsWithAnotherKeyIsReported(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := prepareCluster(t, 3, store.settings(quickBackups)...)
	c.settings[3]["cluster.remote.key.file"] = writeFile(t, secret.New())
	owner := c.startAll().adminClient()
	owner.awaitBackupProblem("different keys")
	c.restartWith(3, "cluster.remote.key.file", store.keyFile)
	owner.awaitSoundBackup()
}

func TestAPartitionThatWasEmptiedBeforeItsFirstUploadKeepsItsOffsets(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	old := store.reader(1)
	old.createTopic("t", 1)
	old.writeValues("t", "a", "b", "c")
	old.commitOffset("g", "t", 3)
	require.NoError(t, old.deleteBefore("t", 3))
	old.restartWith(1, "cluster.remote.url", store.url())
	old.backUp()

	c := store.reader(1)
	c.restoreBackup(admin.RestoreRequest{URL: store.url()})
	c.awaitOffset("g", "t", 3)
	c.writeValues("t", "d")
	require.Equal(t, int64(3), c.consume("t", 1)[0].Offset)
}

func TestABackupOnDemandHasTheTransactionThatWasJustCommitted(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	old := store.owner(3)
	old.createTopic("t", 1)
	old.beginWriting("id", "t", "committed")(kgo.TryCommit)
	old.backUp()
	c := store.reader(1)
	c.restoreBackup(admin.RestoreRequest{URL: store.url()})
	c.writeValues("t", "next")
	require.Equal(t, "committed", c.committedValues("t", 1)[0])
}

func TestARepeatedRestoreUnderAnotherNameMakesNoFurtherTopic(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := store.owner(1)
	c.createTopic("t", 1)
	c.writeValues("t", "a")
	for range 2 {
		c.backUp()
		restored := c.restoreBackup(admin.RestoreRequest{URL: store.url(), Topics: "t.*", Suffix: ".old"})
		require.Len(t, restored.Topics, 1)
		require.Equal(t, "t.old", restored.Topics[0].Name)
	}
}

func TestABrokerThatARotationHasMissedIsReported(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := prepareCluster(t, 3, store.settings(quickBackups)...)
	key, err := os.ReadFile(store.keyFile)
	require.NoError(t, err)
	c.settings[3]["cluster.remote.key.file"] = writeFile(t, string(key))
	owner, next := c.startAll().adminClient(), secret.New()
	owner.backUp()
	require.NoError(t, os.WriteFile(store.keyFile, []byte(next), 0o600))
	owner.awaitBackupProblem("different keys")
	require.NoError(t, os.WriteFile(c.settings[3]["cluster.remote.key.file"], []byte(next), 0o600))
	owner.awaitSoundBackup()
}

func TestTheOldStoreIsListedUntilARestoreFromTheNewOneNeedsItNoMore(t *testing.T) {
	t.Parallel()
	first, second := newBackupDir(t), newBackupDir(t)
	second.keyFile = first.keyFile
	old := first.owner(1)
	old.createTopic("t", 1)
	old.writeValues("t", "a")
	old.backUp()
	old.kill(1)
	c := second.owner(1, "log.retention.check.interval.ms=50") // The snapshots are minutes apart.
	c.restoreBackup(admin.RestoreRequest{URL: first.url()})
	c.awaitBackup("the first store is no longer needed", func(s admin.BackupStatus) bool { return len(s.OtherStores) == 0 })
	c.kill(1)
	require.NoError(t, os.RemoveAll(first.dir))
	last := second.reader(1)
	last.restoreBackup(admin.RestoreRequest{URL: second.url()})
	require.Equal(t, []string{"a"}, last.committedValues("t", 1))
}

func TestAClusterIsNotHealthyWhileAVerificationsFaultLasts(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := store.owner(1)
	c.createTopic("t", 1)
	c.writeValues("t", "a")
	c.backUp()
	store.damageLast("topics/*/0/*.log")
	require.Len(t, c.backupFaults(), 1)
	c.stop(1)
	c.start(1)
	c.awaitBackupProblem("damaged objects of t-0")
	store.damageLast("topics/*/0/*.log") // The same bit again.
	require.Empty(t, c.backupFaults())
	c.awaitSoundBackup()
}
