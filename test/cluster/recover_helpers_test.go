package cluster_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// A recoveryFixture is a cluster that a test destroys and recovers with `ikada cluster recover`. Its topic
// "events" has records.
type recoveryFixture struct {
	*topic
	cli       commandLine
	clusterID string
	// written is how many records each partition of the topic must hold.
	written int64
}

func newRecoveryFixture(t *testing.T, brokers int, partitions int32) *recoveryFixture {
	t.Helper()
	c := harness.Run(t, harness.Options{Brokers: brokers, Settings: map[string]string{
		"offsets.topic.num.partitions": "2", "transaction.state.log.num.partitions": "2",
	}})
	d := &recoveryFixture{topic: createTopic(t, c, "events", partitions), cli: commandLine{t, c}}
	d.clusterID = d.cli.status().ClusterID
	require.NotEmpty(t, d.clusterID)
	d.writeMore()
	return d
}

// writeMore writes 20 records with a new idempotent producer. If that got an old producer's ID, its records
// would be taken for duplicates, or refused.
func (d *recoveryFixture) writeMore() {
	d.t.Helper()
	d.write(d.written, d.written+20)
	d.written += 20
}

// consume reads the rest of the topic with a new group member, which must start at the committed offset from.
func (d *recoveryFixture) consume(from int64) {
	d.t.Helper()
	next := make(positions, d.partitions)
	for i := range next {
		next[i].Store(from)
	}
	m := d.join(next, kgo.ServerSideBalancer())
	d.awaitCommitted(d.written)
	require.NoError(d.t, m.leave())
}

// transact aborts one record and commits another, always under the same transactional ID, and
// requires the topic "ledger" to show just the wanted values, the last of which is the new one.
func (d *recoveryFixture) transact(wanted ...string) {
	d.t.Helper()
	ctx := testContext(d.t)
	if len(wanted) == 1 {
		createTopic(d.t, d.cluster, "ledger", 1)
	}
	producer := newClient(d.t, d.cluster, kgo.TransactionalID("clerk"), kgo.DefaultProduceTopic("ledger"))
	for _, value := range []string{"aborted", wanted[len(wanted)-1]} {
		require.NoError(d.t, producer.BeginTransaction())
		require.NoError(d.t, producer.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
		require.NoError(d.t, producer.EndTransaction(ctx, value != "aborted"))
	}
	consumer := newClient(d.t, d.cluster, kgo.ConsumeTopics("ledger"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var read []string
	for len(read) < len(wanted) {
		fetches := consumer.PollFetches(ctx)
		require.NoError(d.t, fetches.Err(), "having read %q", read)
		fetches.EachRecord(func(r *kgo.Record) { read = append(read, string(r.Value)) })
	}
	require.Equal(d.t, wanted, read)
	producer.Close()
	consumer.Close()
}

func (d *recoveryFixture) backUp() string {
	d.t.Helper()
	file := filepath.Join(d.t.TempDir(), "meta.backup")
	d.cli.run("meta", "backup", file)
	return file
}

// tryRecover runs `ikada cluster recover --execute` on a broker's directory.
func (d *recoveryFixture) tryRecover(b *harness.Broker, args ...string) (output string, err error) {
	args = append([]string{"cluster", "recover", "--data-dir", b.DataDir, "--execute"}, args...)
	printed, err := ikadaCommand(d.t, args...).CombinedOutput()
	return string(printed), err
}

func (d *recoveryFixture) recoverOn(b *harness.Broker, args ...string) {
	d.t.Helper()
	output, err := d.tryRecover(b, args...)
	require.NoError(d.t, err, output)
}

// destroy kills all of the brokers before it wipes any.
func (d *recoveryFixture) destroy(brokers ...*harness.Broker) {
	d.t.Helper()
	d.each((*harness.Broker).Kill, brokers...)
	d.each((*harness.Broker).Wipe, brokers...)
}

func (d *recoveryFixture) loseAllMetadata() {
	d.t.Helper()
	require.NoError(d.t, d.cluster.Kill())
	d.each(func(b *harness.Broker) error { return os.RemoveAll(filepath.Join(b.DataDir, "__cluster_metadata")) }, d.cluster.Brokers()...)
}

func (d *recoveryFixture) each(action func(*harness.Broker) error, brokers ...*harness.Broker) {
	d.t.Helper()
	for _, b := range brokers {
		require.NoError(d.t, action(b))
	}
}

func (d *recoveryFixture) votersAndOthers() (voters, others []*harness.Broker) {
	d.t.Helper()
	for _, b := range d.cli.status().Brokers {
		if b.Voter && b.State == "live" {
			voters = append(voters, d.cluster.Broker(b.ID))
		} else {
			others = append(others, d.cluster.Broker(b.ID))
		}
	}
	return voters, others
}

// requireRecovered starts every broker, and requires the same cluster with three voters and every record.
func (d *recoveryFixture) requireRecovered() {
	d.t.Helper()
	require.NoError(d.t, d.cluster.Start(d.t.Context()))
	eventually.NoError(d.t, func(context.Context) error {
		if voters, _ := d.votersAndOthers(); len(voters) != 3 {
			return fmt.Errorf("the voters are %v", voters)
		}
		return nil
	})
	requireOneCluster(d.t, d.cluster)
	require.Equal(d.t, d.clusterID, d.cli.status().ClusterID)
	d.requireHolds(d.written)
	d.writeMore()
	d.requireHolds(d.written)
}

// reassign reassigns partition 0 of a topic, and returns once exactly those brokers have its directory.
func (d *recoveryFixture) reassign(name string, replicas ...int32) {
	d.t.Helper()
	var request kadm.AlterPartitionAssignmentsReq
	request.Assign(name, 0, replicas)
	results, err := d.admin.AlterPartitionAssignments(testContext(d.t), request)
	require.NoError(d.t, err)
	require.NoError(d.t, results.Error())
	eventually.NoError(d.t, func(context.Context) error {
		for _, b := range d.cluster.Brokers() {
			if _, err := os.Stat(b.PartitionDir(name, 0)); (err == nil) != slices.Contains(replicas, b.ID) {
				return fmt.Errorf("%s does not follow the reassignment of %s", b, name)
			}
		}
		return nil
	})
}

// strayLog returns the segments of partition 0 of a topic that a broker has set aside as stray.
func (d *recoveryFixture) strayLog(b *harness.Broker, name string) []byte {
	d.t.Helper()
	dirs, err := filepath.Glob(b.PartitionDir(name, 0) + ".*-stray")
	require.NoError(d.t, err)
	require.Len(d.t, dirs, 1)
	stored, err := readSegments(dirs[0])
	require.NoError(d.t, err)
	return stored
}
