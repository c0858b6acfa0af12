package broker

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// memoryBroker is a broker on a file system in memory, with a client.
type memoryBroker struct {
	*Broker
	t      *testing.T
	ctx    context.Context
	client *kgo.Client
}

// runInMemory starts a broker on files, calls use, and stops it.
func runInMemory(t *testing.T, files *memfs.FS, use func(memoryBroker)) {
	runInMemoryOn(t, files, "/data", use)
}

// runInMemoryOn is runInMemory with a value for log.dirs.
func runInMemoryOn(t *testing.T, files *memfs.FS, logDirs string, use func(memoryBroker)) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	settings := map[string]string{"log.dirs": logDirs, "listeners": "127.0.0.1:0", "cluster.listen": "127.0.0.1:0", "http.listen": "off"}
	b, err := startOn(env.Env{FS: files, Network: env.TCP{}, Rand: env.OS().Rand}, raftfsm.MemoryBackend(), Config{Settings: settings})
	require.NoError(t, err)
	defer func() { require.NoError(t, b.Stop()) }()
	require.NoError(t, b.WaitReady(ctx))
	client, err := kgo.NewClient(append(admin.ClientOptions(), kgo.SeedBrokers(b.Addr()), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))...)
	require.NoError(t, err)
	defer client.Close()
	use(memoryBroker{b, t, ctx, client})
}

// produce writes a record, and returns its offset.
func (b memoryBroker) produce(topic string) int64 {
	record, err := b.client.ProduceSync(b.ctx, &kgo.Record{Topic: topic}).First()
	require.NoError(b.t, err)
	return record.Offset
}

func (b memoryBroker) deleteTopic(topic string) {
	_, err := kadm.NewClient(b.client).DeleteTopic(b.ctx, topic)
	require.NoError(b.t, err)
}

func TestALogThatCannotBeLoadedCostsOnlyItsReplica(t *testing.T) {
	t.Parallel()
	files := memfs.New(1 << 40)
	runInMemory(t, files, func(b memoryBroker) {
		for _, topic := range []string{"sound", "bad.kept", "bad.deleted"} {
			b.produce(topic)
		}
	})
	files.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Open && strings.HasPrefix(path, "/data/bad.") && strings.HasSuffix(path, "/log.state") {
			return syscall.EACCES
		}
		return nil
	})
	runInMemory(t, files, func(b memoryBroker) {
		require.EqualValues(t, 1, b.produce("sound"))
		eventually.NoError(t, func(ctx context.Context) error {
			topics, err := kadm.NewClient(b.client).ListTopics(ctx, "bad.kept")
			if p := topics["bad.kept"].Partitions[0]; err == nil && (p.Leader >= 0 || len(p.OfflineReplicas) != 1) {
				err = fmt.Errorf("the replica is not offline: %+v", p)
			}
			return err
		})
		b.deleteTopic("bad.deleted")
		eventually.NoError(t, func(ctx context.Context) error {
			status, err := admin.NewClient(b.client).QuickStatus(ctx)
			if problems := fmt.Sprint(status.Problems()); err == nil && !strings.Contains(problems, "cannot be loaded: loading the log /data/bad.kept-0") {
				err = fmt.Errorf("the problems are %s", problems)
			}
			return err
		})
		eventually.True(t, "the deleted topic's directory is gone", func() bool {
			_, err := files.Size("/data/bad.deleted-0")
			return err != nil
		})
		files.SetHook(nil)
		require.EqualValues(t, 1, b.produce("bad.kept"))
	})
}

func TestABrokerStartsAfterAPowerCutAlthoughALogInItsJournalCannotBeLoaded(t *testing.T) {
	t.Parallel()
	files := memfs.New(1 << 40)
	var afterCut *memfs.FS
	runInMemory(t, files, func(b memoryBroker) {
		b.produce("sound")
		b.produce("bad")
		afterCut = files.CutPower(rand.New(rand.NewPCG(1, 1)), 0)
	})
	afterCut.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Open && strings.HasPrefix(path, "/data/bad-0/") && strings.HasSuffix(path, ".log") {
			return syscall.EACCES
		}
		return nil
	})
	runInMemory(t, afterCut, func(b memoryBroker) { require.EqualValues(t, 1, b.produce("sound")) })
	runInMemory(t, afterCut, func(b memoryBroker) {
		afterCut.SetHook(nil)
		require.EqualValues(t, 1, b.produce("bad"))
	})
}

func TestHealthDoesNotAdviseAnElectionAmongReplicasWithoutLogs(t *testing.T) {
	t.Parallel()
	files := memfs.New(1 << 40)
	files.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Mkdir && path == "/data/orders-0" {
			return syscall.EDQUOT
		}
		return nil
	})
	runInMemory(t, files, func(b memoryBroker) {
		_, err := kadm.NewClient(b.client).CreateTopic(b.ctx, 1, 1, nil, "orders")
		require.NoError(t, err)
		var status admin.Status
		eventually.True(t, "the partition is offline", func() bool {
			status, err = admin.NewClient(b.client).QuickStatus(b.ctx)
			return err == nil && status.Offline == 1
		})
		problems := status.Problems()
		require.Len(t, problems, 2)
		require.Contains(t, problems[0].What, syscall.EDQUOT.Error())
		require.Contains(t, problems[1].What, "every replica is offline")
	})
}

// A replica that is left out of Registration.Logs stays eligible unasked, until the next registration. One
// whose log may be loaded before that must not, since a crash may have cut it short.
func TestALogThatCannotBeLoadedIsNotTakenToBeInAMissingDirectory(t *testing.T) {
	t.Parallel()
	files := memfs.New(1 << 40)
	runInMemory(t, files, func(b memoryBroker) { b.produce("orders") })
	files.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Open && path == "/data/orders-0/log.state" {
			return syscall.EACCES
		}
		return nil
	})
	missing := []storage.DirStatus{{Path: "/other", State: storage.DirMissing}}
	logs, err := storage.Open(storage.Options{Dirs: []string{"/data"}, OfflineDirs: missing, FS: files, Rand: env.OS().Rand})
	require.NoError(t, err)
	defer func() { require.NoError(t, logs.Close(0)) }()
	registration := (&server{logs: logs, layout: new(logdirs.Layout)}).registration()
	require.Equal(t, []metadata.TopicIDPartition{{Topic: logs.UnloadedLogs()[0].ID.TopicID}}, registration.Logs)
	require.Empty(t, registration.FlushedAll)
}

func TestALogThatCannotBeLoadedMayBeSupersededLikeAnyOther(t *testing.T) {
	t.Parallel()
	files := memfs.New(1 << 40)
	run := func(use func(memoryBroker)) { runInMemoryOn(t, files, "/a,/b,/c", use) }
	run(func(b memoryBroker) {
		b.produce("first")
		b.produce("second")
	})
	require.NoError(t, files.Rename("/b", "/away"))
	run(func(memoryBroker) {})
	require.NoError(t, files.Rename("/away", "/b"))
	require.NoError(t, files.Remove("/c"))

	refuse := func(prefix string) {
		files.SetHook(func(op memfs.Op, path string) error {
			if op == memfs.Open && strings.HasPrefix(path, prefix) {
				return syscall.EACCES
			}
			return nil
		})
	}
	// This start cannot read the log's topic ID, so its registration cannot name the log.
	refuse("/b/second-0/")
	run(func(memoryBroker) {})

	refuse("/b/second-0/log.state")
	machine := env.Env{FS: files, Rand: env.OS().Rand}
	node := config.Node{LogDirs: []string{"/a", "/b", "/c"}, MetadataDir: "/a/__cluster_metadata"}
	layout, err := logdirs.Find(logdirs.Options{Env: machine, RaftBackend: raftfsm.MemoryBackend(), Node: node})
	require.NoError(t, err)
	s := &server{layout: layout}
	require.NoError(t, s.openLogs(storage.Options{FS: files, Rand: machine.Rand}))
	defer func() { require.NoError(t, s.logs.Close(0)) }()
	require.Equal(t, []metadata.TopicIDPartition{{Topic: s.logs.UnloadedLogs()[0].ID.TopicID}}, s.registration().MaybeSuperseded)
}

func TestTopicsThatDifferOnlyInCaseOnAFileSystemThatIgnoresIt(t *testing.T) {
	t.Parallel()
	files := memfs.New(1 << 40)
	files.SetLimits(memfs.Limits{IgnoreCase: true})
	// The last name is that of Kafka's metadata log, by which a broker recognizes Kafka's directories.
	topics := []string{"orders", "Orders", "__CLUSTER_METADATA"}
	for run := range int64(2) {
		runInMemory(t, files, func(b memoryBroker) {
			for _, topic := range topics {
				require.Equal(t, run, b.produce(topic))
			}
		})
	}
	runInMemory(t, files, func(b memoryBroker) { b.deleteTopic("orders") })
	runInMemory(t, files, func(b memoryBroker) {
		require.EqualValues(t, 2, b.produce("Orders"))
		require.EqualValues(t, 0, b.produce("orders"))
	})
}
