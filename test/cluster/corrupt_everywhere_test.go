package cluster_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// flipRecords changes a bit of each of the records in a stopped broker's only segment.
func (tp *topic) flipRecords(b *harness.Broker, offsets ...int64) {
	tp.t.Helper()
	path := filepath.Join(b.PartitionDir(tp.name, 0), "00000000000000000000.log")
	data, err := os.ReadFile(path)
	require.NoError(tp.t, err)
	for _, offset := range offsets {
		data[bytes.Index(data, valueAt(0, offset))] ^= 1
	}
	require.NoError(tp.t, os.WriteFile(path, data, 0o600))
}

func TestARepairGivesUpOnlyWhatIsSoundOnNoReplica(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	cli, behind := commandLine{t, c}, c.Broker(3)
	events := createAt(t, c, "events", c.Brokers()...)
	producer := events.newProducer()
	write := func(from, to int64) {
		for offset := from; offset < to; offset++ { // Each record is a batch of its own.
			require.NoError(t, producer.ProduceSync(testContext(t), events.row(offset)...).FirstErr())
		}
	}
	write(0, 10)
	events.awaitIdenticalReplicas()
	require.NoError(t, behind.Stop())
	write(10, 20)
	for _, b := range c.Brokers()[:2] {
		require.NoError(t, b.Stop())
	}
	// Only the replica that is behind, and corrupt itself, has offset 3. No replica has offsets 6 and 19.
	events.flipRecords(c.Broker(1), 3, 6, 12, 19)
	events.flipRecords(c.Broker(2), 3, 6, 14, 19)
	events.flipRecords(behind, 1, 6)

	// A broker whose replica cannot catch up does not become ready.
	require.NoError(t, errors.Join(c.Broker(1).Launch(), c.Broker(2).Launch()))
	repair := []string{"topic", "repair", "events", "--partition", "0", "--accept-loss"}
	eventually.NoError(t, func(context.Context) error {
		_, err := cli.try(repair...)
		require.Error(t, err)
		if !strings.Contains(err.Error(), "broker 3 is down") {
			return err
		}
		return nil
	})

	require.NoError(t, behind.Launch())
	eventually.NoError(t, func(context.Context) error {
		health, _ := cli.try("cluster", "health")
		for _, want := range []string{"at offset 3 on broker 1", "at offset 3 on broker 2", "at offset 1 on broker 3", "ikada topic repair events --partition 0"} {
			if !strings.Contains(string(health), want) {
				return fmt.Errorf("health lacks %q: %s", want, health)
			}
		}
		return nil
	})
	var result struct {
		Lost []struct {
			First int64 `json:"first_offset"`
			Last  int64 `json:"last_offset"`
		}
	}
	require.NoError(t, json.Unmarshal(cli.run(repair...), &result))
	require.Equal(t, "[{6 6} {19 19}]", fmt.Sprint(result.Lost))
	cli.run("cluster", "health", "--wait")
	events.awaitIdenticalReplicas()
	require.Len(t, bytes.Fields(bytes.ReplaceAll(cli.run("consume", "events"), []byte(" "), nil)), 18, "a consumer gets past the lost last batch")

	// The producer goes on with its sequence, even with a leader that has only copied the repaired log.
	require.NoError(t, events.leader().Stop())
	write(20, 22)
	var want, read []int64
	for offset := range int64(22) {
		want = append(want, offset)
	}
	want = slices.DeleteFunc(want, func(offset int64) bool { return offset == 6 || offset == 19 })
	for reader, ctx := events.newReader().client, testContext(t); len(read) < len(want); {
		fetches := reader.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			require.NoError(t, checkPlace(record))
			read = append(read, record.Offset)
		}
	}
	require.Equal(t, want, read)
}
