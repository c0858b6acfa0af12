// Package cluster_test checks Ikada from outside, as real processes that are
// stopped, killed and robbed of their files.
package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	// The harness builds the broker itself; this import tells go test that a cached result depends on it.
	_ "github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// testTimeout ends a wait that will never succeed. It says nothing about speed.
const testTimeout = 90 * time.Second

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

// eventually retries check until it passes, and otherwise fails with its last error.
func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	deadline := time.Now().Add(testTimeout)
	for {
		ctx, cancel := context.WithTimeout(t.Context(), testTimeout/6)
		err := check(ctx)
		cancel()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %v: %v", testTimeout, err)
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// newClient returns a client that retries quickly and is closed with the test.
func newClient(t *testing.T, c *harness.Cluster, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts,
		kgo.SeedBrokers(c.Addrs()...),
		kgo.MetadataMinAge(50*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.RequestRetries(1000), // so that the short back-off does not use them up during an election
		kgo.FetchMaxWait(500*time.Millisecond),
		// By default the client gives up if a broker dies just as a connection sends its first request.
		kgo.AlwaysRetryEOF(),
	)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// A topic has a replica of each partition on every broker.
type topic struct {
	t          *testing.T
	cluster    *harness.Cluster
	admin      *kadm.Client
	name       string
	partitions int32
}

// createTopic leaves the replication factor to the broker's default, and rolls a segment every MiB.
func createTopic(t *testing.T, c *harness.Cluster, name string, partitions int32) *topic {
	t.Helper()
	admin := kadm.NewClient(newClient(t, c))
	_, err := admin.CreateTopic(testContext(t), partitions, -1, map[string]*string{"segment.bytes": new("1048576")}, name)
	require.NoError(t, err)
	return &topic{t, c, admin, name, partitions}
}

// awaitInSync waits until each partition has a leader and every broker in its ISR.
func (tp *topic) awaitInSync() kadm.PartitionDetails {
	tp.t.Helper()
	var details kadm.PartitionDetails
	eventually(tp.t, func(ctx context.Context) error {
		topics, err := tp.admin.ListTopics(ctx, tp.name)
		if err != nil {
			return err
		}
		details = topics[tp.name].Partitions
		for partition := range tp.partitions {
			if d := details[partition]; d.Err != nil || d.Leader < 0 || len(d.ISR) != len(tp.cluster.Brokers()) {
				return fmt.Errorf("partition %d is not in sync: %+v", partition, d)
			}
		}
		return nil
	})
	return details
}

// leader returns the broker that leads partition 0 once all are in sync.
func (tp *topic) leader() *harness.Broker {
	tp.t.Helper()
	return tp.cluster.Broker(tp.awaitInSync()[0].Leader)
}

// follower returns a broker that follows partition 0 once all are in sync.
func (tp *topic) follower() *harness.Broker {
	tp.t.Helper()
	return tp.cluster.Broker(tp.leader().ID%int32(len(tp.cluster.Brokers())) + 1)
}

// awaitIdenticalReplicas waits until all brokers store the same bytes and are in sync.
func (tp *topic) awaitIdenticalReplicas() {
	tp.t.Helper()
	for partition := range tp.partitions {
		eventually(tp.t, func(context.Context) error { return tp.compareReplicas(partition) })
	}
	tp.awaitInSync()
}

func (tp *topic) compareReplicas(partition int32) error {
	var first []byte
	for _, b := range tp.cluster.Brokers() {
		stored, err := readSegments(b.PartitionDir(tp.name, partition))
		switch {
		case err != nil:
			return err
		case len(stored) == 0:
			return fmt.Errorf("%s stores nothing of partition %d", b, partition)
		case first == nil:
			first = stored
		case !bytes.Equal(first, stored):
			return fmt.Errorf("partition %d: the %d bytes of %s differ from the %d of broker 1", partition, len(stored), b, len(first))
		}
	}
	return nil
}

// readSegments joins a replica's segments, since replicas may roll at different offsets.
func readSegments(dir string) ([]byte, error) {
	segments, err := filepath.Glob(filepath.Join(dir, "*.log"))
	if err != nil {
		return nil, err
	}
	var all []byte
	for _, segment := range segments {
		data, err := os.ReadFile(segment)
		if err != nil {
			return nil, err
		}
		all = append(all, data...)
	}
	return all, nil
}
