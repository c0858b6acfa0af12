//go:build compat

package frameworks_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestStreamsCountsExactlyOnce(t *testing.T) {
	app := newWordCount(t)
	// A static member takes its own place after a crash, without waiting for its session to end.
	java := app.instance("main.consumer.group.instance.id=counter")
	end := startJava(t, java)
	app.progress()
	coordinator := transactionCoordinator(t, app.bed)
	require.NoError(t, coordinator.Kill())
	app.progress()
	require.NoError(t, coordinator.Start(t.Context()))
	end(syscall.SIGKILL)
	startJava(t, java)
	app.progress()
	app.check()
}

func TestStreamsCountsExactlyOnceInAStreamsGroup(t *testing.T) {
	app := newWordCount(t)
	app.configureGroup("streams.num.standby.replicas", "1")
	endFirst := startJava(t, app.instance("group.protocol=streams", "application.server=localhost:1", "num.stream.threads=2"))
	app.progress()
	app.awaitTasks(2, 0)

	startJava(t, app.instance("group.protocol=streams", "application.server=localhost:2", "main.consumer.group.instance.id=second"))
	before := app.awaitTasks(3, 3)
	app.progress()

	coordinator := app.bed.Broker(app.bed.Admin.FindGroupCoordinators(t.Context(), application)[application].NodeID)
	require.NoError(t, coordinator.Kill())
	app.progress()
	assert.Equal(t, before.Epoch, app.awaitTasks(3, 3).Epoch, "the group's epoch on its next coordinator")
	require.NoError(t, coordinator.Start(t.Context()))

	endFirst(syscall.SIGKILL)
	app.awaitTasks(1, 0)
	app.progress()
	app.check()
}

const application = "word-count"

// wordCount is a cluster in which words arrive for the application to count.
type wordCount struct {
	t      *testing.T
	bed    *testbed.Bed
	java   []string
	words  *feeder
	output *reader
}

func newWordCount(t *testing.T) *wordCount { return newWordCountOn(t, startBed(t), 3) }

func newWordCountOn(t *testing.T, bed *testbed.Bed, replicas int16) *wordCount {
	const lines, counts = "lines", "counts"
	java, words := drivers.JavaArgs(t, drivers.Streams, "WordCount"), &feeder{counts: map[string]int{}}
	created, err := bed.Admin.CreateTopics(t.Context(), 3, replicas, nil, lines, counts)
	require.NoError(t, err)
	require.NoError(t, created.Error())
	words.start(t, bed, lines)
	return &wordCount{
		t: t, bed: bed, java: append(java, bed.Bootstrap(), application, lines, counts),
		words: words, output: newReader(t, bed, counts, kgo.ReadCommitted()),
	}
}

// instance returns the arguments that run the application with a state directory of its own.
func (app *wordCount) instance(settings ...string) []string {
	return slices.Concat(app.java, []string{app.t.TempDir()}, settings)
}

// progress waits for the counts of words that are yet to be sent, which prove that the application works now.
func (app *wordCount) progress() { app.output.await(int(app.words.sent.Load()) + 100) }

func (app *wordCount) configureGroup(key, value string) {
	request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: application,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}}
	response, err := request.RequestWith(app.t.Context(), app.bed.Client(app.t))
	require.NoError(app.t, err)
	require.NoError(app.t, kerr.ErrorForCode(response.Resources[0].ErrorCode))
}

// awaitTasks waits until the Streams group is stable with the given numbers of members and standby tasks,
// and its members have equal shares of the six active tasks.
func (app *wordCount) awaitTasks(members, standbys int) (group kmsg.StreamsGroupDescribeResponseGroup) {
	count := func(tasks []kmsg.TaskIDs) (total int) {
		for _, each := range tasks {
			total += len(each.Partitions)
		}
		return total
	}
	testbed.Eventually(app.t, func(c *assert.CollectT) {
		coordinator := app.bed.Admin.FindGroupCoordinators(app.t.Context(), application)[application]
		require.NoError(c, coordinator.Err)
		client := app.bed.Client(app.t)
		defer client.Close()
		request := &kmsg.StreamsGroupDescribeRequest{Groups: []string{application}}
		response, err := request.RequestWith(app.t.Context(), client.Broker(int(coordinator.NodeID)))
		require.NoError(c, err)
		group = response.Groups[0]
		require.Equal(c, "Stable", group.State)
		require.Len(c, group.Members, members)
		found := 0
		for _, member := range group.Members {
			assert.Equal(c, 6/members, count(member.Assignment.ActiveTasks))
			found += count(member.Assignment.StandbyTasks)
		}
		assert.Equal(c, standbys, found)
	})
	return group
}

// check stops the words, and checks that the application has written every count once.
func (app *wordCount) check() {
	t, bed, words, output := app.t, app.bed, app.words, app.output
	want := words.stop()
	output.await(int(words.sent.Load()))
	got := map[string]int{}
	for _, record := range output.records {
		got[string(record.Key)]++
		require.Equal(t, fmt.Sprint(got[string(record.Key)]), string(record.Value), "count of %s at offset %d", record.Key, record.Offset)
	}
	assert.Equal(t, want, got)

	ends, err := bed.Ends(t.Context(), application+"-counts-changelog")
	require.NoError(t, err)
	assert.GreaterOrEqual(t, ends[0]+ends[1]+ends[2], words.sent.Load(), "offsets in the changelog")
	testbed.Eventually(t, func(c *assert.CollectT) {
		repartition := application + "-words-repartition"
		starts, err := bed.Admin.ListStartOffsets(t.Context(), repartition)
		require.NoError(c, err)
		assert.Positive(c, starts[repartition][0].Offset, "the start of the repartition topic, which Streams purges")
	})
}

// transactionCoordinator returns the broker that coordinates the only transactional ID.
func transactionCoordinator(t *testing.T, bed *testbed.Bed) *harness.Broker {
	listed, err := bed.Admin.ListTransactions(t.Context(), nil, nil)
	require.NoError(t, err)
	require.Len(t, listed, 1)
	return bed.Broker(listed.Sorted()[0].Coordinator)
}

// feeder sends lines of words without a break.
type feeder struct {
	sent   atomic.Int64 // words
	counts map[string]int
	// stop returns how often each word was sent.
	stop func() map[string]int
}

// start may be called again after stop, and the counts then go on.
func (f *feeder) start(t *testing.T, bed *testbed.Bed, topic string) {
	client, counts := bed.Client(t, kgo.AlwaysRetryEOF()), f.counts
	feeding, stop := context.WithCancel(t.Context())
	var sending errgroup.Group
	sending.Go(func() error {
		random := rand.New(rand.NewPCG(1, 2))
		for ; feeding.Err() == nil; time.Sleep(10 * time.Millisecond) {
			words := make([]string, 5)
			for i := range words {
				words[i] = fmt.Sprint("word-", random.IntN(50))
				counts[words[i]]++
			}
			f.sent.Add(int64(len(words)))
			line := &kgo.Record{Topic: topic, Key: []byte(words[0]), Value: []byte(strings.Join(words, " "))}
			if err := client.ProduceSync(t.Context(), line).FirstErr(); err != nil {
				return err
			}
		}
		return nil
	})
	t.Cleanup(func() {
		client.Close()
		if err := sending.Wait(); err != nil {
			t.Log("feeding:", err)
		}
	})
	f.stop = func() map[string]int {
		stop()
		require.NoError(t, sending.Wait())
		return counts
	}
}
