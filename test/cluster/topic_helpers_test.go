package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// topic is a topic of a cluster under test. Its methods fail the test on an error.
type topic struct {
	t          *testing.T
	cluster    *harness.Cluster
	admin      *kadm.Client
	name       string
	partitions int32
	// owners maps each partition to the member of the topic's group that it is assigned to.
	owners sync.Map
}

// createTopic creates a topic with the brokers' default replication factor, which rolls a segment every MiB.
func createTopic(t *testing.T, c *harness.Cluster, name string, partitions int32) *topic {
	t.Helper()
	admin := kadm.NewClient(newClient(t, c))
	_, err := admin.CreateTopic(testContext(t), partitions, -1, map[string]*string{"segment.bytes": new("1048576")}, name)
	require.NoError(t, err)
	return &topic{t: t, cluster: c, admin: admin, name: name, partitions: partitions}
}

// awaitInSync waits until each partition has a leader and every broker in its ISR.
func (tp *topic) awaitInSync() kadm.PartitionDetails {
	tp.t.Helper()
	var details kadm.PartitionDetails
	eventually.NoError(tp.t, func(ctx context.Context) error {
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
		eventually.NoError(tp.t, func(context.Context) error { return tp.compareReplicas(partition, tp.cluster.Brokers()...) })
	}
	tp.awaitInSync()
}

// compareReplicas returns an error unless the brokers store the same bytes for a partition, and some at all.
func (tp *topic) compareReplicas(partition int32, brokers ...*harness.Broker) error {
	var first []byte
	for _, b := range brokers {
		stored, err := readSegments(b.PartitionDir(tp.name, partition))
		switch {
		case err != nil:
			return err
		case len(stored) == 0:
			return fmt.Errorf("%s stores nothing of partition %d", b, partition)
		case first == nil:
			first = stored
		case !bytes.Equal(first, stored):
			return fmt.Errorf("partition %d: the %d bytes of %s differ from the %d of %s", partition, len(stored), b, len(first), brokers[0])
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

// createAt makes a topic of one partition on the given brokers.
func createAt(t *testing.T, c *harness.Cluster, name string, brokers ...*harness.Broker) *topic {
	t.Helper()
	var ids []string
	for _, b := range brokers {
		ids = append(ids, fmt.Sprint(b.ID))
	}
	commandLine{t, c}.run("topic", "create", name, "--replica-assignment", strings.Join(ids, ":"))
	return (&topic{t: t, cluster: c, name: name, partitions: 1}).reconnect()
}

// createOnAll creates a topic with a replica of each partition on every broker.
func createOnAll(t *testing.T, c *harness.Cluster, name string, partitions int32) *topic {
	t.Helper()
	commandLine{t, c}.run("topic", "create", name, "--partitions", fmt.Sprint(partitions), "--replication-factor", fmt.Sprint(len(c.Brokers())))
	return (&topic{t: t, cluster: c, name: name, partitions: partitions}).reconnect()
}

// reconnect replaces the admin client with one that bootstraps from the brokers' current addresses.
func (tp *topic) reconnect() *topic {
	tp.admin = kadm.NewClient(newClient(tp.t, tp.cluster))
	return tp
}

// awaitPartitions waits until holds is true of every partition. what completes "it does not ...".
func (tp *topic) awaitPartitions(what string, holds func(kadm.PartitionDetail) bool) {
	tp.t.Helper()
	eventually.NoError(tp.t, func(ctx context.Context) error {
		topics, err := tp.admin.ListTopics(ctx, tp.name)
		for _, p := range topics[tp.name].Partitions {
			if !holds(p) {
				return fmt.Errorf("a partition does not %s: %+v", what, p)
			}
		}
		return err
	})
}

func (tp *topic) awaitPreferredLeaders() {
	tp.t.Helper()
	tp.awaitPartitions("have its preferred leader", func(p kadm.PartitionDetail) bool { return p.Leader == p.Replicas[0] })
}

// requestReassignment asks for every partition to get the same replicas. With none, it cancels the reassignments.
func (tp *topic) requestReassignment(replicas ...int32) {
	tp.t.Helper()
	var request kadm.AlterPartitionAssignmentsReq
	for partition := range tp.partitions {
		request.Assign(tp.name, partition, replicas)
	}
	responses, err := tp.admin.AlterPartitionAssignments(testContext(tp.t), request)
	require.NoError(tp.t, err)
	require.NoError(tp.t, responses.Error())
}

// reassign gives every partition the same replicas, and waits until they are in sync.
func (tp *topic) reassign(replicas ...int32) {
	tp.t.Helper()
	tp.requestReassignment(replicas...)
	tp.awaitPartitions(fmt.Sprint("have in sync the replicas ", replicas), func(p kadm.PartitionDetail) bool {
		return slices.Equal(p.Replicas, replicas) && len(p.ISR) >= len(replicas)
	})
}
