package cluster_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestCommandsPassOverAFrozenBrokerAndHealthNamesIt(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 3})
	createTopic(t, c, "orders", 3).awaitInSync()
	run := func(servers string, args ...string) (string, error) {
		command := ikadaCommand(t, append(args, "-b", servers)...)
		command.Stdin = strings.NewReader("hello\n")
		printed, err := command.CombinedOutput()
		return string(printed), err
	}
	frozen := c.Broker(1)
	require.NoError(t, frozen.Pause())
	defer func() { require.NoError(t, frozen.Resume()) }()

	// These start before the broker is fenced, while the cluster still sends clients to it.
	var early sync.WaitGroup
	defer early.Wait()
	for _, command := range []string{"group list", "txn list", "topic describe orders", "cluster status", "cluster config", "meta ls /consumers"} {
		early.Go(func() {
			printed, err := run(c.Bootstrap(), strings.Fields(command)...)
			assert.NoError(t, err, printed)
		})
	}

	// The broker may or may not have been fenced by the time that the command asks.
	printed, err := run(c.Bootstrap(), "cluster", "health")
	require.Error(t, err)
	require.Regexp(t, fmt.Sprintf(`broker 1 (is down|has not answered at %s)`, frozen.Addr), printed)
	require.NotContains(t, printed, "the cluster did not answer")

	printed, err = run(frozen.Addr, "cluster", "health")
	require.Error(t, err)
	require.Contains(t, printed, "the bootstrap server "+frozen.Addr+" does not answer; it is frozen")

	for _, step := range []struct{ command, want string }{
		{"topic create later -r 2", "later"}, {"topic list", "orders"}, {"produce orders", ""}, {"consume orders -g readers", "hello"},
		{"group list", "readers"}, {"group describe readers", "orders"}, {"broker list", "fenced"},
	} {
		printed, err := run(c.Bootstrap(), strings.Fields(step.command)...)
		require.NoError(t, err, printed)
		require.Contains(t, printed, step.want)
	}
}
