package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// readingGroup is a consumer group with a topic of its own.
type readingGroup struct {
	*topic
	// groupType is what ListGroups must report, and protocols says how the first two members join.
	groupType string
	protocols [2]kgo.Opt
	next      positions
	members   []*member
	written   int64
}

func (g *readingGroup) addMember(protocol kgo.Opt) {
	// For some requests, franz-go keeps dialling a coordinator that has gone until its metadata no longer lists it.
	g.members = append(g.members, g.join(g.next, protocol, kgo.HeartbeatInterval(300*time.Millisecond), kgo.MetadataMaxAge(500*time.Millisecond)))
}

// requireConsuming waits until the group is stable with equal shares. Then it writes records, which
// the group must read exactly once and commit.
func (g *readingGroup) requireConsuming() {
	g.t.Helper()
	eventually.NoError(g.t, func(ctx context.Context) error {
		listed, err := g.admin.ListGroupsByType(ctx, []string{g.groupType}, "Stable")
		if _, stable := listed[g.group()]; !stable {
			return errors.Join(err, fmt.Errorf("%s is not a stable %s group", g.group(), g.groupType))
		}
		return nil
	})
	awaitEqualShares(g.t, g.members, int64(g.partitions)/int64(len(g.members)))
	g.write(g.written, g.written+50)
	g.written += 50
	g.awaitCommitted(g.written)
	assert.Equal(g.t, g.written, g.next.lowest(), g.name)
	for _, m := range g.members {
		assert.Zero(g.t, m.contested.Load(), "a partition of %s had two owners", g.name)
	}
}

// requireOffsetsKept checks that the first answer of a new coordinator already has the group's offsets.
func (g *readingGroup) requireOffsetsKept() {
	g.t.Helper()
	require.Equal(g.t, slices.Repeat([]int64{g.written}, int(g.partitions)), g.committed(), g.name)
}

func TestGroupsOutliveTheirCoordinator(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*harness.Broker) error{"stopped": (*harness.Broker).Stop, "killed": (*harness.Broker).Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// With one partition of __consumer_offsets, one broker coordinates all the groups.
			c := harness.Run(t, harness.Options{Settings: map[string]string{"offsets.topic.num.partitions": "1", "group.consumer.heartbeat.interval.ms": "300"}})
			eager, cooperative, consumer := kgo.Balancers(kgo.RangeBalancer()), kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.ServerSideBalancer()
			groups := []*readingGroup{
				{topic: createTopic(t, c, "eager", 6), groupType: "classic", protocols: [2]kgo.Opt{eager, eager}},
				{topic: createTopic(t, c, "cooperative", 6), groupType: "classic", protocols: [2]kgo.Opt{cooperative, cooperative}},
				{topic: createTopic(t, c, "consumer", 6), groupType: "consumer", protocols: [2]kgo.Opt{consumer, consumer}},
				{topic: createTopic(t, c, "mixed", 6), groupType: "consumer", protocols: [2]kgo.Opt{cooperative, consumer}},
			}
			for _, g := range groups {
				g.next = make(positions, g.partitions)
				g.addMember(g.protocols[0])
				g.addMember(g.protocols[1])
			}
			var before [][]string
			for _, g := range groups {
				g.requireConsuming()
				before = append(before, memberIDs(g.members))
			}

			coordinator := groups[0].coordinator()
			require.NoError(t, end(coordinator))
			for i, g := range groups {
				g.requireOffsetsKept()
				g.requireConsuming()
				assert.Equal(t, before[i], memberIDs(g.members), "the members of %s keep their place", g.name)
				g.addMember(g.protocols[0])
			}
			for _, g := range groups {
				g.requireConsuming()
			}

			require.NoError(t, coordinator.Start(t.Context()))
			for _, g := range groups {
				for _, m := range g.members {
					require.NoError(t, m.leave())
					if name == "stopped" {
						assert.Zero(t, m.lost.Load()+m.failedCommits.Load(), "a member of %s noticed the controlled shutdown", g.name)
					}
				}
			}
			require.NoError(t, c.Kill())
			require.NoError(t, c.Start(t.Context()))
			for _, g := range groups {
				g.requireOffsetsKept()
			}
		})
	}
}

func TestACommitIsAnsweredOnlyOnceItIsReplicated(t *testing.T) {
	t.Parallel()
	events := createTopic(t, harness.Run(t, harness.Options{}), "events", 1)
	// A version that names topics, or the client would wait for a paused broker's metadata instead.
	client := newClient(t, events.cluster, kgo.MaxVersions(kversion.V3_7_0()))
	commit := func(ctx context.Context) error {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group = events.group()
		request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: events.name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}}}}
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	eventually.NoError(t, commit)
	coordinator := events.coordinator()
	others := slices.DeleteFunc(events.cluster.Brokers(), func(b *harness.Broker) bool { return b == coordinator })
	for _, b := range others {
		require.NoError(t, b.Pause())
	}
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	require.Error(t, commit(brief))
	for _, b := range others {
		require.NoError(t, b.Resume())
	}
	eventually.NoError(t, commit)
}
