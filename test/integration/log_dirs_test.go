package integration_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/recovery"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/raftfsm"
)

// twoDisks is a cluster whose broker 1 has two log directories.
type twoDisks struct {
	adminClient
	first, second string
}

func newTwoDisks(t *testing.T, brokers int32, settings ...string) twoDisks {
	root := t.TempDir()
	c, d := prepareCluster(t, brokers, settings...), twoDisks{first: filepath.Join(root, "first"), second: filepath.Join(root, "second")}
	c.settings[1]["log.dirs"] = d.first + "," + d.second
	d.adminClient = c.startAll().adminClient()
	return d
}

// createOnSecond creates a topic whose replica on broker 1 is in the second directory, and gives it one record.
// Logs go to the directories in turn, so it also creates a topic of the name "beside-NAME" in the first.
func (d twoDisks) createOnSecond(name string, replicas ...int32) {
	d.t.Helper()
	for _, topic := range []string{"beside-" + name, name} {
		d.createOn(topic, replicas)
		require.Zero(d.t, d.dial(1).mustProduce(topic, 0, batchOf("acknowledged")))
	}
	require.DirExists(d.t, filepath.Join(d.second, name+"-0"))
}

// unmount leaves an empty directory in the second one's place, and returns the function that undoes that.
func (d twoDisks) unmount() (mount func()) {
	require.NoError(d.t, os.Rename(d.second, d.second+".away"))
	require.NoError(d.t, os.Mkdir(d.second, 0o700))
	return func() {
		require.NoError(d.t, os.Remove(d.second), "nothing is written to an empty mount point")
		require.NoError(d.t, os.Rename(d.second+".away", d.second))
	}
}

func (d twoDisks) restartWith(dirs ...string) {
	d.t.Helper()
	d.stop(1)
	d.settings[1]["log.dirs"] = strings.Join(dirs, ",")
	d.start(1)
}

func (d twoDisks) awaitProblem(text string) {
	d.t.Helper()
	d.awaitStatus("health says "+text, func(s admin.Status) bool { return strings.Contains(fmt.Sprint(s.Problems()), text) })
}

func (d twoDisks) awaitHealthy() {
	d.t.Helper()
	d.awaitStatus("the cluster is healthy", func(s admin.Status) bool { return len(s.Problems()) == 0 })
}

func (d twoDisks) requireWhole(topic string) {
	d.t.Helper()
	require.Equal(d.t, "acknowledged", string(d.consume(topic, 1)[0].Value))
}

func TestAnEmptyMountPointCostsNoRecord(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 1)
	d.createOnSecond("orders", 1)
	for _, stop := range []func(int32){d.stop, d.kill} {
		stop(1)
		mount := d.unmount()
		d.start(1)
		d.awaitProblem("the log directory " + d.second + " of broker 1 is missing")
		d.awaitProblem(admin.ForgetDirCommand(d.second, d.first))
		require.Equal(t, []int32{1}, d.partitions("orders")[0].OfflineReplicas)
		refusal := d.dial(1).produce(produceRequest("orders", 0, batchOf("refused")))
		requireCode(t, kerr.KafkaStorageError, refusal.ErrorCode)
		require.Contains(t, *refusal.ErrorMessage, d.second+" is missing")
		require.Contains(t, d.mustGet(1, "/metrics"), "\nikada_offline_replicas 1\n")
		require.Contains(t, d.mustGet(1, "/metrics"), fmt.Sprintf("\nikada_log_dir_offline{dir=%q} 1\n", d.second))
		d.requireWhole("beside-orders")

		stop(1)
		mount()
		d.start(1)
		d.awaitHealthy()
		d.requireWhole("orders")
	}
	require.EqualValues(t, 1, d.dial(1).mustProduce("orders", 0, batchOf("next")))
}

func TestLogDirsCanBeReorderedExtendedAndLeftOut(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 1)
	d.createOnSecond("orders", 1)
	before, third := d.status().ClusterID, d.first+".new"

	d.restartWith(third, d.second, d.first)
	d.awaitHealthy()
	require.Equal(t, before, d.status().ClusterID)

	d.restartWith(d.first)
	d.awaitProblem(d.second + " of broker 1 is missing")
	d.restartWith(d.second, d.first)
	d.awaitHealthy() // The third held nothing, and has been forgotten.
	d.requireWhole("orders")
}

func TestTopicsComeAndGoWhileADirectoryIsMissing(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 1)
	d.createOnSecond("orders", 1)
	d.stop(1)
	mount := d.unmount()
	d.start(1)

	_, err := d.kafka.DeleteTopic(testContext(t), "orders")
	require.NoError(t, err)
	d.createOn("orders", []int32{1})
	require.Zero(t, d.dial(1).mustProduce("orders", 0, batchOf("new")))

	d.stop(1)
	mount()
	d.start(1)
	d.awaitHealthy()
	require.Equal(t, "new", string(d.consume("orders", 1)[0].Value))
	eventually.True(t, "the old topic's files are deleted", func() bool {
		left, _ := filepath.Glob(filepath.Join(d.second, "orders-*"))
		return len(left) == 0
	})
}

func TestAPartitionWhoseOnlyCopyIsGivenUpWaitsForTheOperator(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 1)
	d.createOnSecond("orders", 1)
	d.stop(1)
	d.unmount()
	node := config.Node{LogDirs: []string{d.first}, MetadataDir: filepath.Join(d.first, "__cluster_metadata")}
	require.NoError(t, recovery.ForgetDir(env.OS(), raftfsm.BoltBackend(), node, d.second))
	d.start(1)
	d.awaitProblem("every complete copy is gone (first: orders-0)")

	eventually.True(t, "the loss is accepted", func() bool {
		results, err := d.kafka.ElectLeaders(testContext(t), kadm.ElectLiveReplica, kadm.TopicsSet{"orders": {0: {}}})
		return err == nil && results["orders"][0].Err == nil
	})
	d.awaitHealthy()
	require.Zero(t, d.dial(1).mustProduce("orders", 0, batchOf("new")))
}

func TestAReplicaOfAFailedDirectoryCanBeMadeAgainOnAnother(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 2)
	d.createOnSecond("orders", 1, 2)
	mount := d.unmount()
	d.awaitProblem(d.second + " of broker 1 has failed")
	d.awaitPartition("orders", 2, 1, 2)
	// Each request may reach another broker, which may not have applied the change yet.
	eventually.True(t, "the replica has left the ISR", func() bool { return slices.Equal(d.partitions("orders")[0].ISR, []int32{2}) })
	d.awaitPartition("beside-orders", 1, 1, 2)

	require.NoError(t, d.reassign("orders", 2))
	d.awaitPartition("orders", 2, 2)
	require.EqualValues(t, 1, d.dial(2).mustProduce("orders", 0, batchOf("later")))
	require.NoError(t, d.reassign("orders", 1))
	d.awaitPartition("orders", 1, 1)

	d.stop(1)
	mount()
	d.start(1)
	d.awaitHealthy()
	require.Equal(t, "later", string(d.consume("orders", 2)[1].Value))
	left, _ := filepath.Glob(filepath.Join(d.second, "orders-*"))
	require.True(t, len(left) == 1 && strings.HasSuffix(left[0], "-stray"), left)
}

func TestABrokerThatCannotReportAFailedDirectoryStops(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 3, "log.dir.failure.timeout.ms=100")
	d.kill(2)
	d.kill(3)
	d.unmount()
	d.awaitLog("the controller could not be told within 100ms")
	require.ErrorContains(t, d.brokers.StopBrokers(1), "the log directory "+d.second+" has failed")
}

func TestABrokerWithAMissingDirectoryCanBeDecommissioned(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 3)
	d.createOnSecond("orders", 1, 2)
	d.stop(1)
	d.unmount()
	d.start(1)
	require.NoError(t, d.ikada.Decommission(testContext(t), admin.DecommissionRequest{Broker: 1}))
	d.awaitLog("has been decommissioned")
	d.stop(1)
	d.awaitHealthy()
	require.False(t, slices.Contains(d.partitions("orders")[0].Replicas, 1))
	d.requireWhole("orders")
}

func TestAnUnsyncedReplicaThatWasStoppedCleanlyLeadsAsSoonAsItsDirectoryIsBack(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 3, "log.flush.interval.messages=1000000")
	d.createOnSecond("orders", 1, 2)
	d.stop(2)
	d.stop(1)
	mount := d.unmount()
	d.launch(1) // It is not ready while a voter is down.
	d.awaitLog("running without a log directory")
	d.kill(1)
	mount()
	d.launch(1)
	d.awaitPartition("orders", 1, 1, 2) // An incomplete replica would have to wait for broker 2.
	d.requireWhole("orders")
}

func TestTheFirstStartOnDirectoriesWithoutIDsMissesTheirLogs(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 1)
	d.createOnSecond("orders", 1)
	d.stop(1)
	for _, dir := range []string{d.first, d.second} {
		require.NoError(t, os.Remove(filepath.Join(dir, "directory.id")))
	}
	mount := d.unmount()
	require.ErrorContains(t, d.brokers.LaunchBrokers(1), d.second+" is empty, and the log of orders-0 is in none of the others")
	mount()
	d.settings[1]["log.dirs"] = strings.Join([]string{d.first + ".new", d.second, d.first}, ",")
	d.start(1)
	d.awaitHealthy()
	d.requireWhole("orders")
}

func TestCoordinatorsLeaveAFailedDirectory(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 3, "offsets.topic.num.partitions=4")
	d.createOnSecond("orders", 1, 2, 3)
	commit := func(offset int64) {
		for group := range 8 {
			name, offsets := fmt.Sprint("group-", group), kadm.Offsets{}
			offsets.AddOffset("orders", 0, offset, -1)
			eventually.NoError(t, func(ctx context.Context) error {
				before, err := d.kafka.FetchOffsets(ctx, name)
				if committed, _ := before.Lookup("orders", 0); err == nil && committed.At < offset-1 {
					t.Errorf("%s has lost its offset", name)
				}
				return errors.Join(err, d.kafka.CommitAllOffsets(ctx, name, offsets))
			})
		}
	}
	commit(1)
	// Every group's coordinator is then on broker 1, and half of them in its second directory.
	leaders := kadm.AlterPartitionAssignmentsReq{}
	for partition := range int32(4) {
		leaders.Assign("__consumer_offsets", partition, []int32{1, 2, 3})
	}
	_, err := d.kafka.AlterPartitionAssignments(testContext(t), leaders)
	require.NoError(t, err)
	eventually.True(t, "broker 1 leads them all", func() bool {
		_, _ = d.kafka.ElectLeaders(testContext(t), kadm.ElectPreferredReplica, nil)
		return !slices.ContainsFunc(d.partitions("__consumer_offsets"), func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader != 1 })
	})
	d.unmount()
	d.awaitProblem(d.second + " of broker 1 has failed")
	commit(2)
}

func TestLosingTheDirectoryOfTheMetadataStoreStopsTheBroker(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 1)
	require.NoError(t, os.Rename(d.first, d.first+".away"))
	d.awaitLog("the broker cannot go on")
	require.ErrorContains(t, d.brokers.StopBrokers(1), d.first)
	require.ErrorContains(t, d.brokers.LaunchBrokers(1), d.first+" holds this broker's metadata store")
	require.NoFileExists(t, filepath.Join(d.first, ".lock"))
}

func TestAnOldLogDoesNotLeadWhileTheDirectoryOfItsSuccessorIsMissing(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 2)
	d.createOnSecond("orders", 1)
	require.NoError(t, d.reassign("orders", 1, 2))
	d.awaitPartition("orders", 1, 1, 2)
	d.awaitNoReassignments() // The replicas are listed, and the cluster is healthy, while broker 2 still copies.
	third := twoDisks{second: d.first + ".third", adminClient: d.adminClient}
	d.stop(1)
	mountSecond := d.unmount()
	d.settings[1]["log.dirs"] = strings.Join([]string{d.first, d.second, third.second}, ",")
	d.start(1)
	for _, broker := range []int32{2, 1} {
		require.NoError(t, d.reassign("orders", broker))
		d.awaitPartition("orders", broker, broker)
	}
	require.EqualValues(t, 1, d.dial(1).mustProduce("orders", 0, batchOf("later")))
	require.DirExists(t, filepath.Join(third.second, "orders-0"))

	d.stop(1)
	mountSecond()
	mountThird := third.unmount()
	d.start(1)
	d.awaitProblem("every complete copy is gone (first: orders-0)")
	d.awaitProblem(third.second + " of broker 1 is missing")

	d.stop(1)
	mountThird()
	d.start(1)
	d.awaitHealthy()
	require.Equal(t, "later", string(d.consume("orders", 2)[1].Value))
}

func TestANewBrokerRefusesADirectoryAboveOrWithinAnother(t *testing.T) {
	t.Parallel()
	d := newTwoDisks(t, 1)
	d.stop(1)
	root := filepath.Dir(d.first)
	for dir, relation := range map[string]string{root: "contains", filepath.Dir(root): "contains", d.first + "/logs/new": "lies within"} {
		d.settings[1]["log.dirs"] = dir
		require.ErrorContains(t, d.brokers.LaunchBrokers(1), relation+" "+d.first+", which holds a broker's data")
		require.NoFileExists(t, filepath.Join(dir, ".lock"))
	}
}
