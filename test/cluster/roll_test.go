package cluster_test

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// roller runs `ikada cluster roll` with a restart command that lets the test do each restart.
type roller struct {
	t       *testing.T
	cluster *harness.Cluster
	home    string
}

func newRoller(t *testing.T, c *harness.Cluster) roller { return roller{t, c, t.TempDir()} }

// roll runs one roll, and calls restart for each broker that it asks for. It returns their IDs in order. If
// restart fails, so does the restart command.
func (o roller) roll(restart func(*harness.Broker) error, flags ...string) (order []int32, printed string, err error) {
	t := o.t
	args := append(append([]string{"cluster", "roll", "-b", o.cluster.Bootstrap()}, flags...),
		"--", "sh", "-c", `echo "asked $BROKER_ID $BROKER_HOST:$BROKER_PORT"; read status; exit $status`)
	command := ikadaCommand(t, args...)
	command.Env = append(append(command.Env, o.cluster.ClientVariables()...), "HOME="+o.home, "XDG_CACHE_HOME=")
	answers, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	command.Stderr = command.Stdout
	require.NoError(t, command.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); printed += lines.Text() + "\n" {
		var id int32
		var address string
		if _, err := fmt.Sscanf(lines.Text(), "asked %d %s", &id, &address); err != nil {
			continue
		}
		require.Equal(t, o.cluster.Broker(id).Addr, address)
		status := 0
		if order = append(order, id); restart(o.cluster.Broker(id)) != nil {
			status = 7
		}
		fmt.Fprintln(answers, status)
	}
	return order, printed, command.Wait()
}

// relaunch restarts a broker without waiting until it is ready, which is the roll's job.
func relaunch(b *harness.Broker) error {
	if err := b.Stop(); err != nil {
		return err
	}
	return b.Launch()
}

func TestARollLosesNothingAndResumesAfterAFailure(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	events, o := createTopic(t, c, "events", 6), newRoller(t, c)
	traffic := events.startTraffic()
	status := commandLine{t, c}.status()

	restarts := 0
	first, printed, err := o.roll(func(b *harness.Broker) error {
		if restarts++; restarts == 2 {
			require.NoError(t, b.Stop())
			return context.Canceled
		}
		return relaunch(b)
	})
	require.Error(t, err)
	require.Regexp(t, `(?s)\[1/3\] restarting .*ready after .*\[2/3\] .*the command has failed: exit status 7.*1 broker\(s\) are done`, printed)
	traffic.awaitProgress()

	second, printed, err := o.roll(relaunch)
	require.NoError(t, err, printed)
	require.Equal(t, []int32{first[1], status.Controller}, second, printed)
	require.Contains(t, printed, "all 3 broker(s) have restarted")
	events.awaitPreferredLeaders()

	again, printed, err := o.roll(relaunch)
	require.NoError(t, err, printed)
	require.ElementsMatch(t, []int32{1, 2, 3}, again)
	traffic.finish()
}

func TestARollRefusesWhatClientsWouldNotice(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	o := newRoller(t, c)
	createTopic(t, c, "events", 3)
	order, printed, err := o.roll(func(*harness.Broker) error { return nil }, "--step-timeout", "1s")
	require.Error(t, err)
	require.Len(t, order, 1)
	require.Contains(t, printed, "it has not restarted")

	// The first broker fails after it is done.
	var done *harness.Broker
	_, _, err = o.roll(func(b *harness.Broker) error {
		if done != nil {
			return context.Canceled
		}
		done = b
		return relaunch(b)
	})
	require.Error(t, err)
	require.NoError(t, done.Stop())
	order, printed, err = o.roll(relaunch, "--step-timeout", "1s")
	require.Error(t, err)
	require.Empty(t, order)
	require.Regexp(t, `until a restart is safe: without broker \d, only 1 of 3 voter.*; 3 partition\(s\), such as events-\d, would be below`, printed)
	require.NoError(t, done.Start(t.Context()))

	lonely := createAt(t, c, "lonely", c.Broker(3))
	lonely.write(0, 10)
	order, printed, err = o.roll(relaunch, "--from-start")
	require.Error(t, err)
	require.Empty(t, order)
	require.Regexp(t, `without broker 3, 1 partition\(s\), such as lonely-0, .*--accept-downtime`, printed)
	order, printed, err = o.roll(relaunch, "--accept-downtime")
	require.NoError(t, err, printed)
	require.Len(t, order, 3)
	lonely.requireHolds(10)
}

func TestTheOnlyBrokerRollsOnRequest(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 1})
	_, printed, err := newRoller(t, c).roll(relaunch)
	require.Error(t, err)
	require.Contains(t, printed, "there would be no controller")
	_, printed, err = newRoller(t, c).roll(relaunch, "--accept-downtime")
	require.NoError(t, err, printed)
}

// A controlled shutdown that waited in vain for its leadership transfers would log that its deadline was
// exceeded.
func TestAControlledShutdownDoesNotWaitWhenNoReplicaCanTakeOver(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		c := harness.Run(t, harness.Options{Brokers: size})
		var topics []*topic
		for _, b := range c.Brokers() {
			topics = append(topics, createAt(t, c, fmt.Sprint("only-on-", b.ID), b))
			topics[len(topics)-1].write(0, 10)
		}
		for _, b := range c.Brokers() {
			require.NoError(t, b.Stop())
			require.NotContains(t, b.Log(), context.DeadlineExceeded.Error())
		}
		require.NoError(t, c.Start(t.Context()))
		for i, b := range c.Brokers() {
			require.False(t, strings.Contains(b.LatestLog(), "unclean stop"))
			topics[i].requireHolds(10)
		}
	}
}
