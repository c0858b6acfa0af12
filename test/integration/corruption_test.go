package integration_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// createCorruptTopic gives a cluster of one a topic of three records, and restarts it with the second corrupt.
func (c *cluster) createCorruptTopic(topic string) {
	t := c.t
	t.Helper()
	c.createTopic(topic, 1)
	for _, value := range []string{"value-before", "value-flipped", "value-after"} {
		c.write(&kgo.Record{Topic: topic, Value: []byte(value)})
	}
	c.stop(1)
	path := filepath.Join(c.settings[1]["log.dirs"], topic+"-0", "00000000000000000000.log")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	data[bytes.Index(data, []byte("flipped"))] ^= 1
	require.NoError(t, os.WriteFile(path, data, 0o600))
	c.start(1)
	c.awaitLog("a log is corrupt")
}

func TestARepairIsRefusedBelowItsLevel(t *testing.T) {
	t.Parallel()
	c := openSample(t, 1)
	_, err := c.adminClient().ikada.Repair(testContext(t), admin.RepairRequest{Topic: "orders"})
	require.ErrorContains(t, err, "ikada cluster upgrade finalize")
}

func TestTheConsoleAndTheMetricsNameACorruptOnlyCopyUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.createCorruptTopic("orders")

	const command, series = "ikada topic repair orders --partition 0", `ikada_corrupt_offset{partition="0",topic="orders",unrepairable="true"} 1`
	eventually.True(t, "the page names the corruption", func() bool {
		page := c.mustGet(1, "/api/v1/topics/orders/records?from=start")
		return strings.Contains(page, "is corrupt at offset 1,") && strings.Contains(page, command) && strings.Contains(page, "value-before")
	})
	newest := c.api(1).readRecords("orders", "", true, 50, 0)
	require.Equal(t, []string{"value-after"}, newest.values())
	require.Contains(t, newest.Warnings[0], "is corrupt at offset 1,")
	require.Contains(t, string(c.api(1).must("GET /cluster/health", "").Body), command)
	require.Contains(t, c.mustGet(1, "/metrics"), series)

	// The requests are too short for a repair, so a later one has to collect its outcome.
	conn, outcome := c.dial(1), admin.Repair{}
	eventually.True(t, "the repair is applied", func() bool {
		body, err := json.Marshal(admin.RepairRequest{Topic: "orders", AcceptLoss: true, Resume: outcome.Running})
		require.NoError(t, err)
		response := call[*admin.Response](conn, &admin.Request{Operation: admin.OpRepair, TimeoutMillis: 1, Body: body})
		outcome = admin.Repair{}
		return response.ErrorCode == 0 && json.Unmarshal(response.Body, &outcome) == nil && outcome.Applied
	})
	require.Equal(t, admin.OffsetRange{First: 1, Last: 1}, outcome.Lost[0].OffsetRange)
	require.Equal(t, []string{"value-before", "value-after"}, c.browse("orders", "from=0"))
	require.NotContains(t, c.mustGet(1, "/metrics"), "ikada_corrupt_offset")
}
