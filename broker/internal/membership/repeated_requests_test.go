package membership

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/metadata"
)

// lostAnswer makes a host lose the controller's next answer to an operation, and call meanwhile instead.
type lostAnswer struct {
	operation string
	meanwhile func()
}

type answerLosingHost struct {
	env.Network
	next atomic.Pointer[lostAnswer]
}

type answerLosingConn struct {
	net.Conn
	host *answerLosingHost
	lost atomic.Pointer[lostAnswer]
}

func (h *answerLosingHost) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := h.Network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return &answerLosingConn{Conn: conn, host: h}, nil
}

func (c *answerLosingConn) Write(data []byte) (int, error) {
	if next := c.host.next.Load(); next != nil && bytes.Contains(data, []byte(next.operation)) {
		c.lost.Store(c.host.next.Swap(nil))
	}
	return c.Conn.Write(data)
}

func (c *answerLosingConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if lost := c.lost.Swap(nil); lost != nil {
		lost.meanwhile()
		return 0, net.ErrClosed
	}
	return n, err
}

// only returns the error of a request for one item.
func only(refusals []*kafkaerr.Error, err error) error {
	if err == nil && refusals[0] != nil {
		return refusals[0]
	}
	return err
}

func onlyTopic(results []decide.TopicResult, err error) error {
	if err != nil {
		return err
	}
	return only([]*kafkaerr.Error{results[0].Refusal}, nil)
}

// Each request takes effect, but its answer is lost. Before the broker repeats it, the controller changes,
// and another request may undo the first or make it impossible.
func TestARepeatedAdminRequestGetsItsFirstAnswerAndChangesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(3)...) // These are the voters.
		seeds := []string{machines[0].settings["cluster.listen"]}
		caller, spare := w.machine("192.0.2.4:9093", seeds, "broker.id=4"), w.machine("192.0.2.5:9093", seeds, "broker.id=5")
		host := &answerLosingHost{Network: caller.env.Network}
		caller.env.Network = host
		startAll(caller, spare)
		ctx, own, other := t.Context(), caller.Controller(), machines[0].Controller()

		type request func(*client.Client) error
		repeat := func(operation string, first request, between ...request) {
			t.Helper()
			var before *metadata.Image
			host.next.Store(&lostAnswer{operation, func() {
				moveController(machines)
				for _, next := range between {
					require.NoError(t, next(other))
				}
				require.NoError(t, other.CatchUp(ctx))
				before = machines[0].Image()
			}})
			require.NoError(t, first(own), operation)
			require.NotNil(t, before, "no answer to %s was lost", operation)
			require.Equal(t, slices.Collect(before.Records()), slices.Collect(caller.Image().Records()), operation)
		}

		create := func(name string, replicas ...int32) request {
			return func(c *client.Client) error {
				return onlyTopic(c.CreateTopics(ctx, []decide.NewTopic{{Name: name, Partitions: -1, ReplicationFactor: -1, Assignment: [][]int32{replicas}}}, false))
			}
		}
		remove := func(name string) request {
			return func(c *client.Client) error { return onlyTopic(c.DeleteTopics(ctx, []decide.TopicRef{{Name: name}})) }
		}
		confirmDeleted := func(c *client.Client) error {
			require.NoError(t, c.CatchUp(ctx))
			var topics []metadata.TopicID
			for deleted := range machines[0].Image().DeletedTopics() {
				topics = append(topics, deleted.ID)
			}
			return c.ConfirmDeleted(ctx, 1, machines[0].Lifecycle.Registered().Epoch, topics)
		}
		repeat("create-topics", create("a", 1), remove("a"), confirmDeleted, create("a", 1))
		repeat("create-partitions", func(c *client.Client) error {
			return only(c.CreatePartitions(ctx, []decide.NewPartitions{{Topic: "a", Count: 2}}, false))
		}, remove("a"), create("a", 1))
		repeat("delete-topics", remove("a"), create("a", 1))

		retain := func(ms string) request {
			return func(c *client.Client) error {
				resource := metadata.Resource{Kind: metadata.TopicResource, Name: "a"}
				return only(c.AlterConfigs(ctx, []decide.ConfigChange{{Resource: resource, Edits: []decide.ConfigEdit{{Key: "retention.ms", Value: ms}}}}, false))
			}
		}
		repeat("alter-configs", retain("1"), retain("2"))
		repeat("alter-configs", retain("1"), remove("a"))

		partition := decide.TopicPartition{Topic: "b"}
		reassign := func(target ...int32) request {
			return func(c *client.Client) error {
				return only(c.Reassign(ctx, []decide.Reassignment{{Partition: partition, Target: target, Cancel: target == nil}}, false))
			}
		}
		require.NoError(t, create("b", 1, 2)(own))
		repeat("reassign", reassign(1, 3), reassign())
		repeat("execute-plan", func(c *client.Client) error {
			return c.ExecutePlan(ctx, []decide.Reassignment{{Partition: partition, From: []int32{1, 2}, Target: []int32{1, 3}}}, 0)
		}, reassign(1, 4))
		repeat("reassign", reassign())
		require.ErrorIs(t, reassign()(own), kerr.NoReassignmentInProgress, "a new request is no repeat")

		require.NoError(t, remove("b")(own))
		require.NoError(t, create("b", 5, 1)(own))
		epoch := spare.Lifecycle.Registered().Epoch
		require.NoError(t, own.AlterPartition(ctx, 5, epoch, []metadata.ISRChange{{
			Key: metadata.TopicIDPartition{Topic: caller.Image().TopicNamed("b").ID}, Members: []metadata.ISRMember{{Broker: 5, BrokerEpoch: epoch}},
		}}))
		spare.kill()
		caller.awaitState(5, metadata.Fenced)
		elect := func(c *client.Client) error {
			return only(c.ElectLeaders(ctx, []decide.TopicPartition{partition}, true))
		}
		repeat("elect-leaders", elect)
		require.ErrorIs(t, elect(own), kerr.ElectionNotNeeded)
		require.NoError(t, remove("b")(own))

		alterUser := func(change decide.UserChange) request {
			return func(c *client.Client) error { return only(c.AlterUsers(ctx, []decide.UserChange{change})) }
		}
		addUser := alterUser(decide.UserChange{Name: "u", Set: []metadata.Credential{{Mechanism: metadata.ScramSHA256}}})
		removeUser := alterUser(decide.UserChange{Name: "u", Remove: []metadata.Mechanism{metadata.ScramSHA256}})
		repeat("alter-users", addUser, removeUser)
		require.NoError(t, addUser(own))
		repeat("alter-users", removeUser)

		acls := []auth.ACL{{Pattern: metadata.ResourcePattern{Type: 2, Name: "t"}, Rule: metadata.ACLEntry{Principal: "User:u", Host: "*", Operation: 3}}}
		allow := func(c *client.Client) error { return c.CreateACLs(ctx, acls) }
		revoke := func(c *client.Client) error { return c.DeleteACLs(ctx, acls) }
		repeat("create-acls", allow, revoke)
		require.NoError(t, allow(own))
		repeat("delete-acls", revoke, allow)

		limit := func(rate int64) request {
			return func(c *client.Client) error {
				entity := metadata.QuotaEntity{User: metadata.QuotaSelector{Scope: metadata.ScopeDefault}}
				return only(c.AlterQuotas(ctx, []decide.QuotaChange{{Entity: entity, Produce: &rate}}, false))
			}
		}
		repeat("alter-quotas", limit(1), limit(2))

		require.NoError(t, create("c", 3)(own)) // Nothing replicates it, so broker 3 is never drained.
		drain := func(cancel bool) request {
			return func(c *client.Client) error { return c.Decommission(ctx, 3, 0, cancel) }
		}
		repeat("decommission", drain(false), drain(true))
		repeat("remove-broker", func(c *client.Client) error { return c.RemoveBroker(ctx, 5, 0, false) })
	})
}

// moveController makes another of the machines the controller.
func moveController(machines []*machine) {
	old, others := splitController(machines)
	eventually.True(old.t, "the controller has changed", func() bool {
		for _, next := range others {
			if slices.Contains(old.log.Voters(), next.local.ID) && old.log.LeaderTerm() != 0 {
				_ = old.log.TransferLeadership(old.t.Context(), next.local.ID) // The result is checked below.
			}
		}
		return slices.ContainsFunc(others, func(m *machine) bool { return m.log.LeaderTerm() != 0 })
	})
}
