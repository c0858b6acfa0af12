package broker

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

var finalizingDirs = []string{"/a", "/b"}

// A finalizing is one run of a broker whose cluster was founded at the last level without a journal. Its topic
// "synced" has flush.messages=1, and "default" has no setting. Each has a partition in either directory.
type finalizing struct {
	t      *testing.T
	disk   *memfs.FS
	broker *Broker
	server *server
	client *kgo.Client

	mu sync.Mutex
	// promised has the key of each acknowledged record that must outlive a power cut, by topic, partition and offset.
	promised map[string]string
}

func placeOf(r *kgo.Record) string { return fmt.Sprintf("%s-%d at %d", r.Topic, r.Partition, r.Offset) }

func startFinalizing(t *testing.T, disk *memfs.FS, promised map[string]string, seed uint64) *finalizing {
	network := memnet.NewHosts(t)
	var opened *server
	b, err := startTuned(env.Env{FS: disk, Network: network.Host("127.0.0.1:9093"), Rand: env.SeededRand(seed)}, raftfsm.MemoryBackend(),
		tuning{foundingLevel: version.LevelJournal - 1, onOpen: func(s *server) { opened = s }}, Config{
			Logger: zaptest.NewLogger(t, zaptest.Level(zap.ErrorLevel)),
			Settings: map[string]string{
				"log.dirs": strings.Join(finalizingDirs, ","), "listeners": "127.0.0.1:9092", "cluster.listen": "127.0.0.1:9093", "http.listen": "off",
			},
		})
	require.NoError(t, err)
	t.Cleanup(b.Kill)
	require.NoError(t, b.WaitReady(within(t)))
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		return network.Host("127.0.0.9:1").Dial(ctx, address)
	}
	client, err := kgo.NewClient(append(admin.ClientOptions(), kgo.Dialer(dial), kgo.SeedBrokers(b.Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	_, _, err = client.ProducerID(within(t)) // Writes would wait for it under a mutex, which stops synctest's clock.
	require.NoError(t, err)
	return &finalizing{t: t, disk: disk, broker: b, server: opened, client: client, promised: maps.Clone(promised)}
}

// within ends a wait that will never succeed.
func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// write adds a record to each partition, and returns them. With allSynced, "default" must keep its own too.
func (f *finalizing) write(key string, allSynced bool) (records []*kgo.Record) {
	for partition := range int32(len(finalizingDirs)) {
		for _, topic := range []string{"synced", "default"} {
			records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key)})
		}
	}
	require.NoError(f.t, f.client.ProduceSync(within(f.t), records...).FirstErr())
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range records {
		if allSynced || r.Topic == "synced" {
			f.promised[placeOf(r)] = key
		}
	}
	return records
}

// requirePromisesKept reads each partition to its end, and promises all that it finds once allSynced is true.
func (f *finalizing) requirePromisesKept(key string, allSynced bool) {
	promised, found := maps.Clone(f.promised), map[string]string{}
	f.client.AddConsumeTopics("synced", "default")
	for _, last := range f.write(key, allSynced) {
		for ctx := within(f.t); found[placeOf(last)] != key; {
			fetches := f.client.PollFetches(ctx)
			require.NoError(f.t, fetches.Err())
			fetches.EachRecord(func(r *kgo.Record) { found[placeOf(r)] = string(r.Key) })
		}
	}
	require.Subset(f.t, found, promised)
	if allSynced {
		f.promised = found
	}
}

func (f *finalizing) finalize() error {
	_, err := admin.NewClient(f.client).Finalize(within(f.t), version.LevelJournal)
	return err
}

func (f *finalizing) awaitJournals() {
	for _, dir := range finalizingDirs {
		eventually.True(f.t, dir+" has a journal", func() bool { return hasJournal(f.disk, dir) })
	}
	synctest.Wait()
	require.False(f.t, f.server.node.Lifecycle.OlderLogsUnflushed())
}

func hasJournal(disk *memfs.FS, dir string) bool {
	_, err := disk.List(dir + "/__journal")
	return err == nil
}

// A crash is what the next process finds, and what the last one had promised by then.
type crash struct {
	before   string
	disk     *memfs.FS
	promised map[string]string
}

// crashesWhileFinalizing raises the level amid writes, and returns a power cut from just before each change of a file.
func crashesWhileFinalizing(t *testing.T, survival float64) (crashes []crash) {
	f := startFinalizing(t, memfs.New(memfs.Unlimited), map[string]string{}, 1)
	for topic, settings := range map[string]map[string]*string{"synced": {"flush.messages": new("1")}, "default": nil} {
		_, err := kadm.NewClient(f.client).CreateTopic(within(t), int32(len(finalizingDirs)), 1, settings, topic)
		require.NoError(t, err)
	}
	f.write("before", false)

	random := rand.New(rand.NewPCG(1, 1))
	f.disk.SetHook(func(op memfs.Op, path string) error {
		// If nothing unsynced survives, only a sync changes what a cut leaves.
		if op == memfs.Sync || op == memfs.SyncDir || survival > 0 && op != memfs.Open && op != memfs.Read && op != memfs.Space {
			f.mu.Lock()
			defer f.mu.Unlock()
			crashes = append(crashes, crash{fmt.Sprint(op, " ", path), f.disk.CutPower(random, survival), maps.Clone(f.promised)})
		}
		return nil
	})
	finalized := make(chan error, 1)
	go func() { finalized <- f.finalize() }()
	f.write("meanwhile", false)
	require.NoError(t, <-finalized)
	f.write("just after", false)
	f.awaitJournals()
	f.write("through the journal", true)
	f.disk.SetHook(nil)
	f.broker.Kill()
	return crashes
}

func TestAPowerCutAtAnyPointOfFinalizingLeavesABrokerThatStarts(t *testing.T) {
	t.Parallel()
	for _, survival := range []float64{0, 0.5} {
		var crashes []crash
		synctest.Test(t, func(t *testing.T) { crashes = crashesWhileFinalizing(t, survival) })
		require.False(t, hasJournal(crashes[0].disk, finalizingDirs[0]))
		require.True(t, hasJournal(crashes[len(crashes)-1].disk, finalizingDirs[0]))
		for i, c := range crashes {
			t.Run(fmt.Sprint(survival, " ", i, " ", c.before), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, c.requireRecovery)
			})
		}
	}
}

// requireRecovery starts the broker, finishes the upgrade, and cuts the power once more.
func (c crash) requireRecovery(t *testing.T) {
	for _, dir := range finalizingDirs {
		stored, err := metaprops.Read(c.disk, []string{dir})
		require.NoError(t, err)
		require.True(t, stored.Identity.Level >= version.LevelJournal || !hasJournal(c.disk, dir), "an older binary would open %s, and ignore its journal", dir)
	}
	f := startFinalizing(t, c.disk, c.promised, 2)
	require.NoError(t, f.finalize())
	f.awaitJournals()
	f.requirePromisesKept("after the first cut", true)

	again := f.disk.CutPower(rand.New(rand.NewPCG(1, 1)), 0)
	f.client.Close()
	f.broker.Kill()
	startFinalizing(t, again, f.promised, 3).requirePromisesKept("after the second cut", true)
}
