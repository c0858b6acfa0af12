package integration_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/operations/backups"
)

type backupFaults struct {
	Faults []admin.BackupFault `json:"faults"`
}

// verifyBackup follows a verification to its end.
func (a apiClient) verifyBackup() (all backupFaults) {
	a.c.t.Helper()
	for cursor := ""; ; {
		part := decoded[struct {
			backupFaults
			Cursor string
		}](a, "POST /backup/verify", fmt.Sprintf(`{"cursor": %q}`, cursor))
		if all.Faults, cursor = append(all.Faults, part.Faults...), part.Cursor; cursor == "" {
			return all
		}
	}
}

func TestABackupIsRunOverHTTP(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", store.settings()...).adminClient()
	c.addUsers("operator", "watcher", "eve")
	c.allow("operator", onCluster(kmsg.ACLOperationAlter))
	c.allow("watcher", onCluster(kmsg.ACLOperationDescribe))
	api, watcher := c.api(1, "operator", passwordOf("operator")), c.api(1, "watcher", passwordOf("watcher"))
	c.createTopic("orders", 1)
	c.writeValues("orders", "a", "b")
	c.awaitSoundBackup()
	for _, request := range [][2]string{
		{"now"}, {"sweep"}, {"verify", "{}"}, {"restore", `{"topics": "orders"}`}, {"restore/preview", `{"topics": "orders"}`},
		{"repair", `{"faults": [{"topic_id": "", "partition": 0, "topic": "", "from": 0, "to": 0, "cause": "lost"}]}`},
	} {
		watcher.refused(http.StatusForbidden, "POST /backup/"+request[0], request[1])
	}
	c.api(1, "eve", passwordOf("eve")).refused(http.StatusForbidden, "GET /backup", "")

	api.must("POST /backup/now", "")
	watcher.awaitJSON("/backup", `"state":"ok".*"snapshot_ms":\d+.*"lag_seconds":[\d.e-]+,.*"behind":0.*"warnings":\[\]`)
	require.Empty(t, api.verifyBackup().Faults)
	assert.Contains(t, api.refused(http.StatusBadRequest, "POST /backup/verify", `{"cursor": "?"}`), "cursor")
	store.damageLast("topics/*/0/*.log")
	found, err := json.Marshal(api.verifyBackup())
	require.NoError(t, err)
	watcher.awaitJSON("/backup", `"state":"unhealthy".*damaged objects of orders-0`)
	assert.Regexp(t, `^\{"faults":\[\],"repaired":\[\{.*"topic":"orders"`, string(api.must("POST /backup/repair", string(found)).Body))
	require.Empty(t, api.verifyBackup().Faults)

	assert.Contains(t, api.refused(http.StatusBadRequest, "POST /backup/restore", `{"topics": "orders"}`), "under another name with a suffix")
	assert.NotContains(t, api.refused(http.StatusBadRequest, "POST /backup/restore", `{"topics": "missing"}`), "--")
	api.refused(http.StatusUnprocessableEntity, "POST /backup/restore", `{"topics": ""}`)
	api.refused(http.StatusUnprocessableEntity, "POST /backup/restore", fmt.Sprintf(`{"topics": "orders", "url": %q}`, store.url()))
	api.must("POST /backup/restore", `{"topics": "orders", "suffix": ".copy"}`)
	assert.Equal(t, []string{"a", "b"}, c.committedValues("orders.copy", 2))

	c.dropTopic("orders")
	api.must("POST /backup/now", "")
	api.must("POST /backup/sweep", "")
	deleted := decoded[backups.Status](watcher, "GET /backup", "").Deleted
	require.Len(t, deleted, 1)
	byID := fmt.Sprintf(`{"topics": %q}`, deleted[0].ID)
	assert.Contains(t, string(api.must("POST /backup/restore/preview", byID).Body), `"first":0,"last":1`)
	listed, err := c.kafka.ListTopics(testContext(t))
	require.NoError(t, err)
	require.False(t, listed.Has("orders"))
	api.must("POST /backup/restore", byID)
	assert.Equal(t, []string{"a", "b"}, c.committedValues("orders", 2))

	events := summarize(c.trail(audit.Filter{}))
	for _, action := range []admin.Operation{admin.OpBackUpNow, admin.OpSweepBackup, admin.OpRepairBackup, admin.OpRestore} {
		assert.Regexp(t, "User:operator "+action+` \S+ succeeded`, events)
		assert.Regexp(t, "User:watcher "+action+` \S+ denied`, events)
	}
}

func TestWithoutAStoreTheAPIHasNoBackup(t *testing.T) {
	t.Parallel()
	api := newCluster(t, 1).api(1)
	api.awaitJSON("/backup", `"state":"off","store":"".*"lag_seconds":null`)
	assert.Contains(t, api.refused(http.StatusBadRequest, "POST /backup/now", ""), "backs up to no store")
	assert.Contains(t, api.refused(http.StatusConflict, "POST /backup/restore", `{"topics": "orders"}`), "no backup of its own")
}
