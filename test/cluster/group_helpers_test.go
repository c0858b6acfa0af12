package cluster_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// group is the ID of the consumer group that reads the topic.
func (tp *topic) group() string { return tp.name + "-readers" }

// A member is a consumer in a topic's group, which reads and commits in the background.
type member struct {
	client *kgo.Client
	// owned counts the partitions that are assigned to it.
	owned atomic.Int64
	// lost counts the partitions that it has lost without a revocation, and failedCommits the commits that failed.
	lost, failedCommits atomic.Int64
	// contested counts the partitions that it was assigned while another member owned them.
	contested atomic.Int64
	// leave ends the member, and reports a record that it was given twice or out of place.
	leave func() error
}

// join adds a member. All members share next, so a record that goes to two of them is noticed.
func (tp *topic) join(next positions, options ...kgo.Opt) *member {
	m := &member{}
	assigned := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		for _, partition := range partitions[tp.name] {
			if _, owned := tp.owners.Swap(partition, m); owned {
				m.contested.Add(1)
			}
			m.owned.Add(1)
		}
	}
	revoked := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		for _, partition := range partitions[tp.name] {
			tp.owners.CompareAndDelete(partition, m)
			m.owned.Add(-1)
		}
	}
	lost := func(ctx context.Context, client *kgo.Client, partitions map[string][]int32) {
		m.lost.Add(int64(len(partitions)))
		revoked(ctx, client, partitions)
	}
	committed := func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		if !errors.Is(err, context.Canceled) && (err != nil || len(testrequest.ErrorCodes(response)) > 0) {
			m.failedCommits.Add(1)
		}
	}
	m.client = newClient(tp.t, tp.cluster, append(options, retryRefusedDials(tp.cluster.ClientTLS), kgo.ConsumerGroup(tp.group()), kgo.ConsumeTopics(tp.name),
		kgo.GreedyAutoCommit(), kgo.AutoCommitInterval(100*time.Millisecond), kgo.AutoCommitCallback(committed),
		kgo.OnPartitionsAssigned(assigned), kgo.OnPartitionsRevoked(revoked), kgo.OnPartitionsLost(lost))...)

	ctx, cancel := context.WithCancel(tp.t.Context())
	stopped := make(chan error)
	go func() {
		var err error
		for r := (reader{m.client, next}); err == nil; {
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

// retryRefusedDials makes a client retry a refused connection, as Kafka's Java client does. franz-go
// retries only a dial that times out. Otherwise it gives up its place in the group if two coordinator
// lookups in a row go to a broker that has just stopped, which happens by chance because it knows
// each broker twice: as a seed and from the metadata.
func retryRefusedDials(encryption *tls.Config) kgo.Opt {
	plain := &net.Dialer{Timeout: 10 * time.Second}
	dial := plain.DialContext
	if encryption != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: encryption}).DialContext
	}
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return nil, &net.OpError{Op: "dial", Net: network, Err: os.NewSyscallError("refused by "+address, syscall.ETIMEDOUT)}
		}
		return conn, err
	})
}

func awaitEqualShares(t *testing.T, members []*member, share int64) {
	t.Helper()
	eventually.NoError(t, func(context.Context) error {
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
	found := tp.admin.FindGroupCoordinators(testContext(tp.t), tp.group())[tp.group()]
	require.NoError(tp.t, found.Err)
	return tp.cluster.Broker(found.NodeID)
}

// committed returns the first answer that any coordinator gives.
func (tp *topic) committed() []int64 {
	tp.t.Helper()
	offsets := make([]int64, tp.partitions)
	eventually.NoError(tp.t, func(ctx context.Context) error {
		// A client that only fetches offsets keeps dialling a dead coordinator, so each attempt has a new one.
		admin := kadm.NewClient(newClient(tp.t, tp.cluster))
		defer admin.Close()
		fetched, err := admin.FetchOffsets(ctx, tp.group())
		for partition := range tp.partitions {
			offsets[partition] = fetched[tp.name][partition].At
		}
		return errors.Join(err, fetched.Error())
	})
	return offsets
}

func (tp *topic) awaitCommitted(offset int64) {
	tp.t.Helper()
	eventually.NoError(tp.t, func(context.Context) error {
		for partition, committed := range tp.committed() {
			if committed != offset {
				return fmt.Errorf("partition %d is committed at %d, want %d", partition, committed, offset)
			}
		}
		return nil
	})
}
