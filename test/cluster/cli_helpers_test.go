package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// ikadaCommand prepares a run of the ikada program, which is killed after testTimeout.
func ikadaCommand(t *testing.T, args ...string) *exec.Cmd {
	binary, err := harness.IkadaBinary()
	require.NoError(t, err)
	command := harness.Command(testContext(t), binary, args...)
	command.Env = append(command.Env, "GORACE=atexit_sleep_ms=0") // or each command would take a second under -race
	return command
}

// commandLine runs the ikada program against a cluster, with JSON output.
type commandLine struct {
	t       *testing.T
	cluster *harness.Cluster
}

// run returns the standard output of a command that must succeed. If it fails, the test's log gets
// the state of every partition, because a command that is killed while it waits prints nothing.
func (cli commandLine) run(args ...string) []byte {
	cli.t.Helper()
	stdout, err := cli.try(args...)
	if err != nil {
		status, _ := cli.try("cluster", "status")
		partitions, _ := cli.try("meta", "tree", "/brokers/topics")
		cli.t.Logf("the cluster after the failure: %s", strings.Join(strings.Fields(string(status)+string(partitions)), " "))
	}
	require.NoError(cli.t, err)
	return stdout
}

// try returns a command's standard output. Its error includes the standard error.
func (cli commandLine) try(args ...string) ([]byte, error) {
	command := cli.command(args...)
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("ikada %v: %w: %s", args, err, &stderr)
	}
	return stdout, err
}

func (cli commandLine) command(args ...string) *exec.Cmd {
	command := ikadaCommand(cli.t, append(args, "-b", cli.cluster.Bootstrap(), "-o", "json")...)
	command.Env = append(command.Env, cli.cluster.ClientVariables()...)
	return command
}

// clusterStatus is the part of the output of `ikada cluster status` that the tests read.
type clusterStatus struct {
	ClusterID  string `json:"cluster_id"`
	Controller int32
	Offline    int
	Brokers    []brokerStatus
}

type brokerStatus struct {
	ID       int32
	State    string
	Voter    bool
	Replicas int `json:"replica_count"`
}

func (cli commandLine) status() (status clusterStatus) {
	cli.t.Helper()
	require.NoError(cli.t, json.Unmarshal(cli.run("cluster", "status"), &status))
	return status
}

// awaitProblem waits until `ikada cluster health` fails and prints the text.
func (cli commandLine) awaitProblem(text string) {
	cli.t.Helper()
	eventually.NoError(cli.t, func(context.Context) error {
		if printed, err := cli.try("cluster", "health"); err == nil || !strings.Contains(string(printed), text) {
			return fmt.Errorf("health says %s", printed)
		}
		return nil
	})
}

// awaitVoters waits until three running brokers are Raft voters. It returns them, and the other running brokers.
func awaitVoters(t *testing.T, c *harness.Cluster) (voters, others []*harness.Broker) {
	t.Helper()
	eventually.NoError(t, func(context.Context) error {
		voters, others = nil, nil
		for _, listed := range (commandLine{t, c}).status().Brokers {
			if b := c.Broker(listed.ID); b.Running() && listed.Voter {
				voters = append(voters, b)
			} else if b.Running() {
				others = append(others, b)
			}
		}
		if len(voters) != 3 {
			return fmt.Errorf("the running voters are %v", voters)
		}
		return nil
	})
	return voters, others
}

// awaitLog waits until a broker has logged the text, in any of its runs.
func awaitLog(t *testing.T, b *harness.Broker, text string) {
	t.Helper()
	eventually.True(t, fmt.Sprintf("%s has logged %q", b, text), func() bool { return strings.Contains(b.Log(), text) })
}

// requireFailure launches a broker, which must exit with code 1 and log why.
func requireFailure(t *testing.T, b *harness.Broker, why string) {
	t.Helper()
	require.NoError(t, b.Launch())
	code, err := b.WaitExit(testContext(t))
	require.NoError(t, err)
	require.Equal(t, 1, code)
	require.Contains(t, b.LatestLog(), why)
}
