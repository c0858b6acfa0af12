package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func TestAStoreThatALinkPutsInsideTheBrokersDataIsRefused(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := store.reader(1)
	inside, link := filepath.Join(c.settings[1]["log.dirs"], "backup"), filepath.Join(t.TempDir(), "store")
	require.NoError(t, os.Mkdir(inside, 0o700))
	require.NoError(t, os.Symlink(inside, link))
	c.restartWith(1, "cluster.remote.url", "file://"+link)
	c.awaitBackupProblem("must not lie inside one another")
	require.Empty(t, backupDir{t: t, dir: inside}.objects())
}

// The store is made to look as it does to a drill that has read a snapshot, and perhaps a segment, just before the
// cluster that runs on deleted records.
func TestACompactedTopicThatLosesRecordsDuringADrillStartsAfterThem(t *testing.T) {
	t.Parallel()
	for name, readFirst := range map[string]bool{"before its first segment": false, "after its first segment": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := newBackupDir(t)
			old := store.owner(1)
			old.createTopic("state", 1, "cleanup.policy=compact,delete", "segment.bytes=1024")
			for i, value := range padded(0, 20) {
				old.writeValues("state", fmt.Sprint("key", i, "=", value))
			}
			old.backUp()
			earlier, firstSegment := store.objects(), store.paths("topics/*/0/*.log")[0]
			require.NoError(t, old.deleteBefore("state", 15))
			eventually.True(t, "the first segment is gone", func() bool {
				old.backUp()
				old.sweepBackup()
				return store.paths("topics/*/0/*.log")[0] != firstSegment
			})
			old.stop(1)
			require.NoError(t, os.RemoveAll(filepath.Join(store.dir, "snapshots")))
			require.NoError(t, os.Mkdir(filepath.Join(store.dir, "snapshots"), 0o700))
			for key, data := range earlier {
				if path := filepath.Join(store.dir, key); strings.HasPrefix(key, "snapshots/") || readFirst && (path == firstSegment || strings.HasSuffix(key, ".manifest")) {
					require.NoError(t, os.WriteFile(path, []byte(data), 0o600))
				}
			}

			c := store.reader(3)
			c.restoreBackup(admin.RestoreRequest{URL: store.url()})
			require.Equal(t, padded(15, 20), c.committedValues("state", 5)[:5])
			bounds, err := c.bounds(testContext(t), "state")
			require.NoError(t, err)
			require.Equal(t, [2]int64{15, 20}, bounds[0])
		})
	}
}

func TestALinksPlanWaitsForTieredRecordsOrSaysThatItHasNotCheckedThem(t *testing.T) {
	t.Parallel()
	source := newTiering(t, 1, "local.retention.ms=1", "segment.ms=1")
	source.writeValues("t", "a", "b")
	source.awaitOffloaded(2)
	l := linked{newCluster(t, 1).adminClient(), source.adminClient}
	leftOut := func() string {
		request := l.request()
		request.DryRun = true
		plan, err := l.ikada.CreateLink(testContext(t), request)
		require.NoError(t, err)
		return strings.Join(plan.LeftOut, "\n")
	}
	putBack := source.hideSegments()
	require.Contains(t, leftOut(), "t-0: ")
	putBack()
	eventually.True(t, "the records are checked", func() bool { return !strings.Contains(leftOut(), "t-0: ") })
}

func TestAWholeRestoreAfterThatOfOneTopicBringsTheACLsBackOnce(t *testing.T) {
	t.Parallel()
	store, withACLs := newBackupDir(t), []string{"authorizer.class.name=standard", "super.users=User:ANONYMOUS"}
	old := store.owner(1, withACLs...)
	old.createTopic("urgent", 1)
	old.createTopic("other", 1)
	old.allow("alice", onTopic(kmsg.ACLOperationRead, "urgent"))
	old.backUp()
	old.kill(1)
	whole := admin.RestoreRequest{URL: store.url()}
	require.Contains(t, fmt.Sprint(store.reader(1).restoreBackup(whole).Notes), "ACLs, which are off here")

	c := store.reader(1, withACLs...)
	c.restoreBackup(admin.RestoreRequest{URL: store.url(), Topics: "urgent"})
	require.Empty(t, c.aclsOf("alice"))
	require.Empty(t, c.restoreBackup(whole).Notes)
	require.Len(t, c.aclsOf("alice"), 1)

	_, err := c.kafka.DeleteACLs(testContext(t), kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Operations().Allow().AllowHosts())
	require.NoError(t, err)
	c.restoreBackup(whole)
	require.Empty(t, c.aclsOf("alice"), "it was removed on purpose")
}
