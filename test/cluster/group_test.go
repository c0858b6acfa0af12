package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ikada-io/ikada/test/internal/harness"
)

const groupName = "readers"

func TestGroupOutlivesItsCoordinator(t *testing.T) {
	t.Parallel()
	for protocol, opt := range map[string]kgo.Opt{
		"classic":  kgo.HeartbeatInterval(300 * time.Millisecond),
		"consumer": kgo.ServerSideBalancer(),
	} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			c := harness.Run(t, harness.Options{Settings: map[string]string{"group.consumer.heartbeat.interval.ms": "300"}})
			events := createTopic(t, c, "events", 4)
			next := make(positions, events.partitions)
			members := []*member{events.join(next, opt), events.join(next, opt)}
			awaitEqualShares(t, members, 2)
			events.write(0, 100)
			events.awaitCommitted(100)
			before := memberIDs(members)

			coordinator := events.coordinator()
			require.NoError(t, coordinator.Kill())
			require.Equal(t, []int64{100, 100, 100, 100}, events.committed())
			events.write(100, 200)
			events.awaitCommitted(200)
			assert.Equal(t, before, memberIDs(members), "the members keep their place in the group")
			assert.EqualValues(t, 200, next.lowest())

			require.NoError(t, coordinator.Start(t.Context()))
			for _, m := range members {
				require.NoError(t, m.leave())
			}
			require.NoError(t, c.Kill())
			require.NoError(t, c.Start(t.Context()))
			require.Equal(t, []int64{200, 200, 200, 200}, events.committed())
		})
	}
}

// A member reads and commits in the background.
type member struct {
	client *kgo.Client
	owned  atomic.Int64
	// toleratedErrors counts the errors that it has gone on after.
	toleratedErrors atomic.Int64
	// leave ends the member, and reports a record that it was given twice or out of place.
	leave func() error
}

// join adds a member. All members share next, so a record that goes to two of them is noticed.
func (tp *topic) join(next positions, protocol kgo.Opt) *member {
	m := &member{}
	track := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) {
			m.owned.Add(int64(sign * len(moved[tp.name])))
		}
	}
	m.client = newClient(tp.t, tp.cluster, protocol, kgo.ConsumerGroup(groupName), kgo.ConsumeTopics(tp.name),
		kgo.GreedyAutoCommit(), kgo.AutoCommitInterval(100*time.Millisecond),
		kgo.OnPartitionsAssigned(track(+1)), kgo.OnPartitionsRevoked(track(-1)), kgo.OnPartitionsLost(track(-1)))

	ctx, cancel := context.WithCancel(tp.t.Context())
	stopped := make(chan error)
	go func() {
		var err error
		for r := (reader{m.client, next}); err == nil || isDeadCoordinatorError(err); {
			if err != nil {
				m.toleratedErrors.Add(1)
			}
			err = r.poll(ctx)
		}
		stopped <- err
	}()
	m.leave = sync.OnceValue(func() error {
		cancel()
		defer m.client.Close()
		if err := <-stopped; !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
	tp.t.Cleanup(func() { assert.NoError(tp.t, m.leave()) })
	return m
}

// isDeadCoordinatorError is a notice, after which the client goes on. It looks for the coordinator at any
// broker that it knows, and without a quorum the dead ones stay listed.
func isDeadCoordinatorError(err error) bool {
	_, joining := errors.AsType[*kgo.ErrGroupSession](err)
	return joining && errors.Is(err, syscall.ECONNREFUSED)
}

func awaitEqualShares(t *testing.T, members []*member, share int64) {
	t.Helper()
	eventually(t, func(context.Context) error {
		for i, m := range members {
			if owned := m.owned.Load(); owned != share {
				return fmt.Errorf("member %d has %d partitions, want %d", i, owned, share)
			}
		}
		return nil
	})
}

func memberIDs(members []*member) (ids []string) {
	for _, m := range members {
		id, _ := m.client.GroupMetadata()
		ids = append(ids, id)
	}
	return ids
}

func (tp *topic) coordinator() *harness.Broker {
	tp.t.Helper()
	found := tp.admin.FindGroupCoordinators(testContext(tp.t), groupName)[groupName]
	require.NoError(tp.t, found.Err)
	return tp.cluster.Broker(found.NodeID)
}

// committed returns the first answer that any coordinator gives.
func (tp *topic) committed() []int64 {
	tp.t.Helper()
	offsets := make([]int64, tp.partitions)
	eventually(tp.t, func(ctx context.Context) error {
		// A client that only fetches offsets keeps dialling a dead coordinator, so each attempt has a new one.
		admin := kadm.NewClient(newClient(tp.t, tp.cluster))
		defer admin.Close()
		fetched, err := admin.FetchOffsets(ctx, groupName)
		for partition := range tp.partitions {
			offsets[partition] = fetched[tp.name][partition].At
		}
		return errors.Join(err, fetched.Error())
	})
	return offsets
}

func (tp *topic) awaitCommitted(offset int64) {
	tp.t.Helper()
	eventually(tp.t, func(context.Context) error {
		for partition, committed := range tp.committed() {
			if committed != offset {
				return fmt.Errorf("partition %d is committed at %d, want %d", partition, committed, offset)
			}
		}
		return nil
	})
}

func TestACommitIsAnsweredOnlyOnceItIsReplicated(t *testing.T) {
	t.Parallel()
	events := createTopic(t, harness.Run(t, harness.Options{}), "events", 1)
	// A version that names topics, or the client would wait for a paused broker's metadata instead.
	client := newClient(t, events.cluster, kgo.MaxVersions(kversion.V3_7_0()))
	commit := func(ctx context.Context) error {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group = groupName
		request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: events.name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}}}}
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	eventually(t, commit)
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
	eventually(t, commit)
}
