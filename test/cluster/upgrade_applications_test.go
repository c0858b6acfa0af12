//go:build history

package cluster_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// applications are clients that use a cluster in every way at once. Any error that they see fails the test.
type applications struct {
	t          *testing.T
	cluster    *harness.Cluster
	groups     []busyGroup
	bank       *bank
	processors []func()
	// processorErrors may be read once the processors have ended.
	processorErrors [2]strings.Builder
	// written has a topic from each stage, so that every build opens what the others have made.
	written []*topic
}

// A busyGroup is a consumer group that reads the traffic of a topic. The topic is named after the group's type.
type busyGroup struct {
	*topic
	traffic  *traffic
	members  []*member
	identity []string
}

func startBusyGroup(tp *topic, protocol kgo.Opt) busyGroup {
	g, next := busyGroup{topic: tp}, make(positions, tp.partitions)
	g.members = []*member{tp.join(next, protocol), tp.join(next, protocol)}
	awaitEqualShares(tp.t, g.members, int64(tp.partitions/2))
	g.identity, g.traffic = memberIDs(g.members), tp.startTrafficEvery(5*time.Millisecond)
	return g
}

func (g busyGroup) finish() {
	g.traffic.finish()
	g.awaitCommitted(g.traffic.sent.Load())
	listed, err := g.admin.ListGroupsByType(testContext(g.t), []string{g.name})
	require.NoError(g.t, err)
	require.Contains(g.t, listed, g.group())
	require.Equal(g.t, g.identity, memberIDs(g.members), "the members keep their place in the group")
	for _, m := range g.members {
		require.Zero(g.t, m.lost.Load(), "partitions that a member of %s has lost", g.group())
		require.Zero(g.t, m.contested.Load(), "partitions that two members of %s have owned", g.group())
		require.Zero(g.t, m.failedCommits.Load(), "commits of %s that have failed", g.group())
		require.NoError(g.t, m.leave())
	}
}

func startApplications(t *testing.T, c *harness.Cluster) *applications {
	a := &applications{t: t, cluster: c, bank: openBank(t, c), groups: []busyGroup{
		startBusyGroup(createTopic(t, c, "classic", 4), kgo.HeartbeatInterval(300*time.Millisecond)),
		startBusyGroup(createTopic(t, c, "consumer", 4), kgo.ServerSideBalancer()),
	}}
	if c.ClientLogin != nil {
		cli := commandLine{t, c}
		require.NoError(t, cli.feed(shopPassword, "user", "set", shopUser))
		cli.run("acl", "allow", "--principal", shopUser, "--operation", "describe", "--topic", "stage-", "--prefixed")
	}
	for i, protocol := range txnProtocols {
		a.processors = append(a.processors, startProcessor(t, c, protocol, &a.processorErrors[i]))
	}
	a.through(func() {})
	return a
}

// through keeps transfers coming during a change, and then checks all that has been written.
func (a *applications) through(change func()) {
	ordering, stop := context.WithCancel(a.t.Context())
	var orders errgroup.Group
	orders.Go(func() (err error) {
		for pace := time.Tick(50 * time.Millisecond); err == nil; <-pace {
			if err = a.bank.order(5); ordering.Err() != nil {
				break
			}
		}
		return err
	})
	func() {
		defer stop()
		change()
	}()
	require.NoError(a.t, orders.Wait())
	a.bank.audit(0)
	a.awaitProgress()
	a.written = append(a.written, createTopic(a.t, a.cluster, fmt.Sprint("stage-", len(a.written)), 3))
	a.written[len(a.written)-1].write(0, 10)
	for _, topic := range a.written {
		topic.requireHolds(10)
	}
	if a.cluster.ClientLogin != nil {
		a.requireRightsKept()
	}
}

// shopUser may describe the topics of the stages, and nothing else.
const shopUser, shopPassword = "shop", "shop-secret"

func (a *applications) requireRightsKept() {
	shop := newClient(a.t, a.cluster, kgo.SASL(harness.Login(shopUser, shopPassword)))
	defer shop.Close()
	topics, err := kadm.NewClient(shop).ListTopics(testContext(a.t), "stage-0")
	require.NoError(a.t, err)
	require.Len(a.t, topics["stage-0"].Partitions, 3)
	_, err = kadm.NewClient(shop).ListTopics(testContext(a.t), "entries")
	require.ErrorIs(a.t, err, kerr.TopicAuthorizationFailed)
}

func (a *applications) awaitProgress() {
	for _, g := range a.groups {
		g.traffic.awaitProgress()
	}
}

// rollTo restarts every broker with a binary. If before is not nil, it is called ahead of each restart.
func (a *applications) rollTo(binary string, before func(next *harness.Broker, restarted int)) {
	a.through(func() {
		restarted := 0
		order, printed, err := newRoller(a.t, a.cluster).roll(func(b *harness.Broker) error {
			if before != nil {
				before(b, restarted)
			}
			a.awaitProgress() // so that every mixture of builds carries records
			restarted++
			b.Binary = binary
			return relaunch(b)
		})
		require.NoError(a.t, err, printed)
		require.ElementsMatch(a.t, []int32{1, 2, 3}, order)
		for _, g := range a.groups {
			g.awaitPreferredLeaders()
		}
	})
}

func (a *applications) finish() {
	for _, g := range a.groups {
		g.finish()
	}
	for i, kill := range a.processors {
		kill()
		require.Empty(a.t, a.processorErrors[i].String())
	}
	require.Equal(a.t, a.bank.expected, a.bank.actual)
	a.bank.entries.awaitIdenticalReplicas()
	requireEveryOffsetIsARecordOrAMarker(a.bank.entries)
}
