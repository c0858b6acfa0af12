package integration_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/tests3"
	"github.com/ikada-io/ikada/metadata"
)

func TestAStoreIsClaimedBeforeTheClusterIsReadyAndByOneClusterOnly(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	first := store.owner(3)
	first.createTopic("tiered", 1, "remote.storage.enable=true")
	first.backUp()
	first.awaitSoundBackup()
	before := store.objects()

	second := store.owner(1)
	second.awaitBackupProblem(fmt.Sprintf("it holds the backup of cluster %q", first.status().ClusterID))
	require.Contains(t, fmt.Sprint(second.status().Problems()), "name another prefix")
	_, err := second.ikada.BackUpNow(testContext(t))
	require.ErrorContains(t, err, "backs up to no store")
	require.Equal(t, before, store.objects())

	require.NoError(t, os.Remove(filepath.Join(store.dir, "owner")))
	second.awaitBackupProblem("but no object \"owner\"")
	_, err = first.ikada.BackUpNow(testContext(t))
	require.ErrorContains(t, err, "not mounted")
	require.Empty(t, store.paths("owner"))
}

func TestAStoreIsClaimedOnlyOnceTheUpgradeIsFinalized(t *testing.T) {
	t.Parallel()
	store, old := newBackupDir(t), openSample(t, 1)
	old.settings[1]["cluster.remote.key.file"] = store.keyFile
	old.restartWith(1, "cluster.remote.url", store.url())
	c := old.adminClient()
	require.Contains(t, fmt.Sprint(c.status().Problems()), "ikada cluster upgrade finalize")
	require.ErrorContains(t, c.restoreError(admin.RestoreRequest{URL: store.url()}), "ikada cluster upgrade finalize")
	require.Empty(t, store.objects())
	_, err := c.ikada.Finalize(testContext(t), 0)
	require.NoError(t, err)
	c.awaitSoundBackup()
	c.backUp()
	require.Empty(t, c.backupFaults())
}

func TestTheStoreChangesOnlyWhenAllBrokersAgree(t *testing.T) {
	t.Parallel()
	store, moved := newBackupDir(t), filepath.Join(t.TempDir(), "moved")
	c := store.owner(3)
	c.createTopic("orders", 1)
	c.writeValues("orders", "a")
	c.backUp()

	c.restartWith(1, "cluster.remote.url", "")
	c.awaitBackupProblem("broker 1 names no store in cluster.remote.url, but the cluster backs up to " + store.url())
	require.True(t, c.backupStatus().Active)
	c.restartWith(2, "cluster.remote.url", "")
	c.restartWith(3, "cluster.remote.url", "")
	c.awaitBackup("the backup is off", func(s admin.BackupStatus) bool { return !s.Active && len(s.Problems) == 0 })

	require.NoError(t, os.Rename(store.dir, moved))
	for id := range int32(3) {
		c.restartWith(id+1, "cluster.remote.url", "file://"+moved)
	}
	c.awaitSoundBackup()
	c.writeValues("orders", "b")
	c.backUp()
	require.Empty(t, c.backupFaults())
	c.restoreBackup(admin.RestoreRequest{URL: "file://" + moved, Topics: "orders", Suffix: "-again"})
	require.Equal(t, []string{"a", "b"}, c.committedValues("orders-again", 2))
}

func TestAnEarlierStoreIsNotWrittenToAgain(t *testing.T) {
	t.Parallel()
	first, second := newBackupDir(t), newBackupDir(t)
	c := first.owner(1)
	c.createTopic("orders", 1)
	c.writeValues("orders", "a")
	c.backUp()
	c.restartWith(1, "cluster.remote.url", second.url())
	c.backUp()
	require.Empty(t, c.backupStatus().OtherStores)
	before := first.objects()

	c.restartWith(1, "cluster.remote.url", first.url())
	c.awaitBackupProblem("an earlier store of this cluster")
	c.writeValues("orders", "b")
	c.backUp()
	require.Equal(t, second.url(), c.backupStatus().Store)
	require.Equal(t, before, first.objects())
}

func TestTheClusterBacksUpByItselfAndThenLeavesTheStoreAlone(t *testing.T) {
	t.Parallel()
	server, key := tests3.Start(t), "cluster.remote.key.file="+writeFile(t, secret.New())
	settings := []string{key, quickBackups}
	for name, value := range server.Settings("prod") {
		settings = append(settings, name+"="+value)
	}
	c := newCluster(t, 1, settings...).adminClient()
	c.createTopic("confidential", 1)
	c.writeValues("confidential", "a", "b")
	c.commitOffset("readers", "confidential", 1)
	request := admin.RestoreRequest{URL: server.URL("prod"), Topics: "confidential", Suffix: "-again", DryRun: true}
	eventually.NoError(t, func(ctx context.Context) error {
		report, err := c.ikada.Restore(ctx, request)
		if err == nil && (report.Groups != 1 || report.Topics[0].Partitions[0].Last != 1) {
			return fmt.Errorf("the backup has %+v", report)
		}
		return err
	})
	for _, key := range server.Keys("prod/snapshots/") {
		require.NotContains(t, string(server.Object(key)), "confidential")
	}

	// The lag falls at each pass of the writer, so ten falls without a request are ten idle passes.
	requests, lag, passes := server.Requests(), 0.0, 0
	c.awaitBackup("the cluster is idle", func(s admin.BackupStatus) bool {
		if c.commitOffset("readers", "confidential", 1); server.Requests() != requests {
			requests, passes = server.Requests(), 0
		} else if s.LagSeconds < lag {
			passes++
		}
		lag = s.LagSeconds
		return passes == 10
	})
	require.LessOrEqual(t, len(server.Keys("prod/snapshots/")), 2)

	server.Set(tests3.Faults{Handler: func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		tests3.Refuse(w, http.StatusForbidden, "AccessDenied", "no")
	}})
	c.writeValues("confidential", "c")
	c.commitOffset("readers", "confidential", 2)
	c.awaitBackupProblem("the backup of the metadata fails")
	c.awaitBackupProblem("the backup of partition 0 of topic confidential lags")
	require.Contains(t, fmt.Sprint(c.status().Problems()), "the work with the object store fails")
	require.Greater(t, c.total("ikada_backup_lag_seconds"), c.total("ikada_backup_interval_seconds"))
	for _, series := range []string{"ikada_backup_problems", "ikada_remote_failures_total", "ikada_remote_uploaded_bytes_total", "ikada_remote_downloaded_bytes_total"} {
		require.Positive(t, c.total(series), series)
	}
	server.Set(tests3.Faults{})
	c.awaitSoundBackup()
}

func TestABackupOnDemandNamesThePartitionsThatItLacks(t *testing.T) {
	t.Parallel()
	c := newBackupDir(t).owner(3)
	c.createOn("lonely", []int32{3})
	c.stop(3)
	eventually.NoError(t, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, testTimeout/40)
		defer cancel()
		_, err := c.ikada.At(1).BackUpNow(ctx)
		if require.Error(t, err); !strings.Contains(err.Error(), "lonely-0 (no leader)") {
			return err
		}
		return nil
	})
	c.start(3)
	c.backUp()
}

func TestACopyOfTheClusterStopsWritingToItsStore(t *testing.T) {
	t.Parallel()
	store, older := newBackupDir(t), filepath.Join(t.TempDir(), "older")
	c := store.owner(1, quickBackups)
	c.createTopic("orders", 1)
	c.backUp()
	c.stop(1)
	require.NoError(t, os.CopyFS(older, os.DirFS(c.settings[1]["log.dirs"])))
	shared := store.objects()
	c.start(1)
	c.createTopic("later", 1)
	c.backUp()

	c.restartWith(1, "log.dirs", older)
	c.awaitBackupProblem("a copy of this cluster writes there")
	before := store.objects()
	c.writeValues("orders", "a")
	_, err := c.ikada.BackUpNow(testContext(t))
	require.ErrorContains(t, err, "nothing is written")
	require.Equal(t, before, store.objects())

	for key := range before {
		if _, old := shared[key]; !old {
			require.NoError(t, os.Remove(filepath.Join(store.dir, key)))
		}
	}
	c.awaitSoundBackup()
	c.backUp()
	require.Empty(t, c.backupFaults())
}

func TestARotatedKeyOpensTheBackupAndTheOldOneNoLongerDoes(t *testing.T) {
	t.Parallel()
	store, newKey := newBackupDir(t), secret.New()
	oldKey, err := os.ReadFile(store.keyFile)
	require.NoError(t, err)
	c := store.owner(1, quickBackups)
	c.createTopic("orders", 1)
	c.backUp()
	oldIDs := c.backupStatus().Keys
	require.NoError(t, os.WriteFile(store.keyFile, []byte(newKey+"\n"+string(oldKey)), 0o600))
	c.awaitBackup("both keys open it", func(s admin.BackupStatus) bool { return len(s.Keys) == 2 })
	c.stop(1)
	require.NoError(t, os.WriteFile(store.keyFile, []byte(newKey), 0o600))
	c.start(1)
	c.backUp()
	newIDs := c.backupStatus().Keys

	request := admin.RestoreRequest{URL: store.url()}
	other := newCluster(t, 1, "cluster.remote.key.file="+writeFile(t, string(oldKey))).adminClient()
	require.ErrorContains(t, other.restoreError(request), fmt.Sprintf("it needs the one with the ID %s, and this broker has %s", newIDs[0], oldIDs[0]))
	require.NoError(t, os.WriteFile(other.settings[1]["cluster.remote.key.file"], []byte(newKey), 0o600))
	require.Len(t, other.restoreBackup(request).Topics, 1)
}

func TestVerificationFindsDamageAndARepairEndsIt(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := store.owner(1)
	id := metadata.TopicID(c.createTopic("orders", 3).ID).String()
	c.write(numbered("orders", 3, 30)...)
	c.backUp()
	require.Empty(t, c.backupFaults())

	store.damageLast("topics/*/0/*.log")
	require.NoError(t, os.Remove(store.paths("topics/*/2/*.manifest")[0]))
	faults := c.backupFaults()
	require.Len(t, faults, 2)
	var repair admin.BackupRepair
	for i, partition := range []int32{0, 2} {
		want := admin.BackupFault{BackupPartition: admin.BackupPartition{TopicID: id, Partition: partition}, Topic: "orders", To: 10, Cause: faults[i].Cause}
		require.Equal(t, want, faults[i])
		repair.Partitions = append(repair.Partitions, want.BackupPartition)
	}
	_, err := c.ikada.RepairBackup(testContext(t), repair)
	require.NoError(t, err)
	require.Empty(t, c.backupFaults())

	store.damageLast("snapshots/*")
	require.Contains(t, c.backupFaults()[0].Cause, "the object is damaged")
	_, err = c.ikada.RepairBackup(testContext(t), admin.BackupRepair{})
	require.NoError(t, err)
	require.Empty(t, c.backupFaults())

	require.NoError(t, os.RemoveAll(filepath.Join(store.dir, "snapshots")))
	require.Contains(t, c.backupFaults()[0].Cause, "no snapshot")
	c.backUp()
	require.Empty(t, c.backupFaults())
}

func TestASweepRemovesOrphansAndExpiredTopicsButNotWhatIsNeeded(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := store.owner(1)
	ids := map[string]string{}
	for _, name := range []string{"live", "expired", "revived"} {
		ids[name] = metadata.TopicID(c.createTopic(name, 1).ID).String()
		c.writeValues(name, "a")
	}
	c.backUp()
	c.dropTopic("expired")
	c.dropTopic("revived")
	c.backUp()
	for _, key := range []string{
		"topics/" + ids["live"] + "/0/0000000000-000000000009-0123456789abcdef.log",
		"topics/" + metadata.TopicID{1}.String() + "/0/0000000000-000000000001-0123456789abcdef.log",
		"snapshots/0000000000-00000000000000000001-0123456789abcdef.part",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(store.dir, key)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(store.dir, key), []byte("left over"), 0o600))
	}
	require.Zero(t, c.sweepBackup().Purged)
	require.Len(t, c.backupStatus().Deleted, 3)
	require.Len(t, store.paths("topics/*/0/*-0123456789abcdef.log"), 1, "the unknown topic's objects stay for as long as a deleted topic's")

	// Without a backup of its own, the restored topic goes on reading the deleted one's objects.
	require.NoError(t, c.alterBrokers("cluster.remote.backup.enable=false"))
	c.alterTopic("live", "remote.backup.enable=true")
	c.restoreBackup(admin.RestoreRequest{URL: store.url(), Topics: "revived"})
	c.restartWith(1, "cluster.remote.deleted.retention.ms", "0")
	c.sweepBackup()
	var kept []string
	for key := range store.objects() {
		if parts := strings.Split(key, "/"); parts[0] == "topics" && !slices.Contains(kept, parts[1]) {
			kept = append(kept, parts[1])
		}
	}
	require.ElementsMatch(t, []string{ids["live"], ids["revived"]}, kept)
	require.Len(t, store.paths("snapshots/*"), 2, slices.Collect(maps.Keys(store.objects())))
	require.Equal(t, []string{"a"}, c.committedValues("revived", 1))
	require.ErrorContains(t, c.restoreError(admin.RestoreRequest{URL: store.url(), Topics: "expired"}), "the backup has no topic")
	require.Empty(t, c.backupFaults())
}

func TestADamagedSnapshotIsReportedAndTheOneBeforeIsUsed(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := store.owner(1)
	c.createTopic("orders", 1)
	c.writeValues("orders", "a")
	c.backUp()
	c.dropTopic("orders")
	c.backUp()
	c.stop(1)
	store.damageLast("snapshots/*")
	report := store.reader(1).restoreBackup(admin.RestoreRequest{URL: store.url(), DryRun: true})
	require.Contains(t, fmt.Sprint(report.Notes), "an older one is used")

	c.start(1)
	c.awaitBackupProblem("a snapshot could not be read")
	c.backUp()
	require.Empty(t, c.backupStatus().Problems)
	c.restoreBackup(admin.RestoreRequest{URL: store.url(), Topics: "orders"})
	require.Equal(t, []string{"a"}, c.committedValues("orders", 1))
}

func TestOnlyTheStatusOfTheBackupIsForThoseWhoMayDescribeTheCluster(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", store.settings()...)
	c.addUsers("watcher")
	watcher, ctx := admin.NewClient(c.clientWith(append(c.as("watcher"), admin.ClientOptions()...)...)), testContext(t)
	_, err := watcher.BackupStatus(ctx)
	require.ErrorIs(t, err, kerr.ClusterAuthorizationFailed)
	c.allow("watcher", onCluster(kmsg.ACLOperationDescribe))
	_, err = watcher.BackupStatus(ctx)
	require.NoError(t, err)
	errs := make([]error, 5)
	_, errs[0] = watcher.BackUpNow(ctx)
	_, errs[1] = watcher.SweepBackup(ctx)
	_, errs[2] = watcher.VerifyBackup(ctx, admin.BackupCheck{})
	_, errs[3] = watcher.RepairBackup(ctx, admin.BackupRepair{})
	_, errs[4] = watcher.Restore(ctx, admin.RestoreRequest{URL: store.url(), DryRun: true})
	for _, err := range errs {
		require.ErrorIs(t, err, kerr.ClusterAuthorizationFailed)
	}
}
