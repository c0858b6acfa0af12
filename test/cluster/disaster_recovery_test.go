package cluster_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// The page's commands run as they stand, but for its addresses. Between its blocks, the test plays the clients and the disaster.
func TestTheDisasterRecoveryGuideRunsAsWritten(t *testing.T) {
	t.Parallel()
	options := harness.Options{Brokers: 1, Settings: map[string]string{"cluster.link.sync.interval.ms": "100", "offsets.topic.num.partitions": "1"}}
	main, standby, blocks := harness.Run(t, options), harness.Run(t, options), blocksOf(t, "disaster-recovery.md")
	addresses := strings.NewReplacer("main1:9092", main.Bootstrap(), "standby1:9092", standby.Bootstrap())
	shell := func(script string) string {
		_, printed := runCommands(t, addresses.Replace(script))
		return printed
	}
	next := func(command string) (dir, printed string) {
		block := blocks[0]
		require.Contains(t, block, command)
		blocks = blocks[1:]
		return runCommands(t, addresses.Replace(block))
	}
	awaitSame := func(mirror *harness.Cluster) {
		eventually.NoError(t, func(context.Context) error {
			if _, err := (commandLine{t, mirror}).try("link", "verify", "dr"); err != nil {
				return err
			}
			_, err := commandLine{t, mirror}.try("cluster", "health")
			return err
		})
	}

	shell("ikada topic create orders -b main1:9092; echo copied | ikada produce orders -b main1:9092")
	next("link create")
	awaitSame(standby)
	_, printed := next("link describe")
	require.Contains(t, printed, "No difference in 2 partition(s)")
	_, printed = next("--topics drill")
	require.Contains(t, printed, "\nbefore\nafter\n")
	awaitSame(standby)

	shell("ikada link pause dr -b standby1:9092")
	require.NoError(t, standby.Kill()) // No fetch of the link is outstanding after this.
	shell("echo stranded | ikada produce orders -b main1:9092")
	require.NoError(t, main.Kill())
	require.NoError(t, standby.Start(t.Context()))
	shell("ikada link resume dr -b standby1:9092")
	_, printed = next("link failover")
	require.Regexp(t, `orders +0 +failed-over +1 `, printed)
	shell("echo meanwhile | ikada produce orders -b standby1:9092; ikada topic create added -b standby1:9092")

	require.NoError(t, main.Start(t.Context()))
	dir, _ := next("link reverse dr -b main1")
	saved, err := filepath.Glob(filepath.Join(dir, "dr-unmirrored", "orders.*"))
	require.NoError(t, err)
	require.Len(t, saved, 1)
	records, err := os.ReadFile(saved[0])
	require.NoError(t, err)
	require.Contains(t, string(records), `"value":"stranded"`)
	shell("ikada produce orders --input json -b standby1:9092 < " + saved[0])
	promote, reverse := blocks[0], blocks[1]
	next("link promote")
	shell("echo back | ikada produce orders -b main1:9092; echo new | ikada produce added -b main1:9092")
	next("link reverse dr -b standby1")
	awaitSame(standby)

	// The second disaster leaves nothing of the main cluster.
	require.NoError(t, main.Kill())
	shell("ikada link failover dr -b standby1:9092")
	require.NoError(t, main.Broker(1).Wipe())
	require.NoError(t, main.Start(t.Context()))
	next("link delete")
	shell(promote)
	shell(reverse)
	awaitSame(standby)
	require.Empty(t, blocks)
	for _, address := range []string{"main1:9092", "standby1:9092"} {
		require.Contains(t, shell("ikada consume orders --from start -b "+address), "copied\nmeanwhile\nstranded\nback\n")
		require.Contains(t, shell("ikada consume added --from start -b "+address), "new\n")
	}
}
