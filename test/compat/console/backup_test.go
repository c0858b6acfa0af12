//go:build compat

package console_test

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

func TestABackupIsRepairedAndRestoredAndTheTrailShowsIt(t *testing.T) {
	parallel(t)
	store, key := t.TempDir(), filepath.Join(t.TempDir(), "backup.key")
	require.NoError(t, os.WriteFile(key, []byte(secret.New()), 0o600))
	bed := oneBroker(t, map[string]string{"cluster.remote.url": "file://" + store, "cluster.remote.key.file": key})
	_, err := bed.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"retention.ms": new("86400000")}, "orders")
	require.NoError(t, err)
	writeOne(t, bed, "orders")
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.NoError(c, bed.Admin.CommitAllOffsets(t.Context(), markup, kadm.Offsets{"orders": {0: {Topic: "orders", At: 1, LeaderEpoch: -1}}}))
	})
	b := newBrowser(t, bed.Broker(1).HTTPAddr)
	backUp := func() {
		b.click("Back up now")
		b.click("Back up")
		b.await(`State ok .*Partitions behind 0 .*is up to date`)
	}
	b.open("backup")
	b.await(`State ok`)
	backUp()

	segments, err := filepath.Glob(filepath.Join(store, "topics/*/0/*.log"))
	require.NoError(t, err)
	require.NoError(t, os.Remove(segments[0]))
	b.click("Verify")
	b.click("Start")
	b.await(`damaged objects of orders-0.* The backup has 1 fault.* orders-0 0 to 0`)
	b.look("backup-fault")
	b.click("Repair")
	b.click("Repair")
	b.await(`State ok .*The backup is sound\. Repaired 1 fault`)

	b.click("Restore topics")
	b.fill("topics", "orders")
	b.fill("suffix", ".copy")
	b.click("Preview")
	b.await(`offsets of 1 group.* orders\.copy 1 1`)
	b.look("backup-restore")
	b.click("Restore")
	b.await(`(Restored|The restore of) topic orders\.copy`)
	assert.Len(t, bed.Stored(t, "orders.copy"), 1)

	_, err = bed.Admin.DeleteTopic(t.Context(), "orders")
	require.NoError(t, err)
	backUp()
	b.click("Sweep")
	b.click("Sweep")
	b.await(`Deleted topics .* orders .*Swept 1 partition`)
	b.look("backup")
	b.clickInRow("orders", "Restore")
	b.click("Preview")
	b.await(`topic orders had been deleted`)
	b.click("Restore")
	b.await(`(Restored|The restore of) topic orders`)
	assert.Len(t, bed.Stored(t, "orders"), 1)

	b.click("Audit")
	b.await(`sweep-backup backup succeeded.* group:.*planted`)
	b.look("audit")
	b.click("topic:orders")
	b.fill("outcome", "denied")
	b.await(`No event matches`)
	b.fill("outcome", "succeeded")
	b.await(`DeleteTopics topic:orders succeeded`)
	b.clickInRow("CreateTopics", "View")
	b.await(`Effect created .* retention\.ms none 86400000`)
	b.look("audit-event")
	b.click("Close")
	b.fill("until", "noon")
	b.await(`Until "noon" is no time`)
	b.open("audit?kind=offsets&hours=2&user=ANONYMOUS&resource=" + url.QueryEscape("group:"+markup))
	assert.NotContains(t, b.await(`Last 2 hours .* OffsetCommit group:.*planted`), "CreateTopics")

	b.click("Metadata")
	b.click("consumers")
	b.await(`root / consumers .*planted`)
	b.open("metadata?path=/brokers/topics")
	b.await(`orders\.copy`)
	b.look("metadata")
	b.click("orders")
	b.await(`root / brokers / topics / orders \{ "`)
	b.look("metadata-node")
}
