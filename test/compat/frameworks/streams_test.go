//go:build compat

package frameworks_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestStreamsCountsExactlyOnce(t *testing.T) {
	const application = "word-count"
	java := drivers.JavaArgs(t, drivers.Streams, "WordCount")
	bed := startBed(t)
	lines, counts := newTopic(t, bed, "lines", 3), newTopic(t, bed, "counts", 3)
	java = append(java, bed.Bootstrap(), application, lines, counts, t.TempDir())
	words := feed(t, bed, lines)
	output := newReader(t, bed, counts, kgo.ReadCommitted())
	// Only the counts of words that are yet to be sent prove that the application works now.
	progress := func() { output.await(int(words.sent.Load()) + 100) }

	end := startJava(t, java)
	progress()
	coordinator := transactionCoordinator(t, bed)
	require.NoError(t, coordinator.Kill())
	progress()
	require.NoError(t, coordinator.Start(t.Context()))
	end(syscall.SIGKILL)
	startJava(t, java)
	progress()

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
	sent atomic.Int64 // words
	// stop returns how often each word was sent.
	stop func() map[string]int
}

func feed(t *testing.T, bed *testbed.Bed, topic string) *feeder {
	client, counts, f := bed.Client(t, kgo.AlwaysRetryEOF()), map[string]int{}, &feeder{}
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
	return f
}
