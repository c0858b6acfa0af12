package broker

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testport"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

// shortage refuses every operation that needs a descriptor twice, and then lets it pass.
type shortage struct {
	mu       sync.Mutex
	attempts map[[2]string]int
	refused  map[string]bool
}

func unlessShort[T any](s *shortage, op, path string, operation func() (T, error)) (none T, err error) {
	s.mu.Lock()
	s.attempts[[2]string{op, path}]++
	attempt := s.attempts[[2]string{op, path}] % 3
	s.refused[op] = true
	s.mu.Unlock()
	if attempt == 0 {
		return operation()
	}
	return none, &fs.PathError{Op: op, Path: path, Err: []syscall.Errno{1: syscall.EMFILE, 2: syscall.ENFILE}[attempt]}
}

type shortFS struct {
	vfs.FS
	*shortage
}

func (s shortFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	return unlessShort(s.shortage, "open", path, func() (vfs.File, error) { return s.FS.Open(path, mode) })
}

func (s shortFS) ReadAll(path string) ([]byte, error) {
	return unlessShort(s.shortage, "read all", path, func() ([]byte, error) { return s.FS.ReadAll(path) })
}

func (s shortFS) List(dir string) ([]vfs.Entry, error) {
	return unlessShort(s.shortage, "list", dir, func() ([]vfs.Entry, error) { return s.FS.List(dir) })
}

func (s shortFS) Lock(path string) (io.Closer, error) {
	return unlessShort(s.shortage, "lock", path, func() (io.Closer, error) { return s.FS.Lock(path) })
}

func (s shortFS) Remove(path string) error {
	_, err := unlessShort(s.shortage, "remove", path, func() (any, error) { return nil, s.FS.Remove(path) })
	return err
}

func (s shortFS) SyncDir(dir string) error {
	_, err := unlessShort(s.shortage, "sync directory", dir, func() (any, error) { return nil, s.FS.SyncDir(dir) })
	return err
}

type shortNetwork struct {
	env.TCP
	*shortage
}

func (s shortNetwork) Listen(address string) (net.Listener, error) {
	return s.listen(address, func() (net.Listener, error) { return s.TCP.Listen(address) })
}

func (s shortNetwork) Reserve(address string) (env.Port, error) {
	return unlessShort(s.shortage, "reserve", address, func() (env.Port, error) {
		port, err := s.TCP.Reserve(address)
		return shortPort{port, s.shortage}, err
	})
}

func (s shortNetwork) Dial(ctx context.Context, address string) (net.Conn, error) {
	return unlessShort(s.shortage, "dial", address, func() (net.Conn, error) { return s.TCP.Dial(ctx, address) })
}

type shortPort struct {
	env.Port
	*shortage
}

func (s shortPort) Listen() (net.Listener, error) { return s.listen("reserved", s.Port.Listen) }

func (s *shortage) listen(address string, listen func() (net.Listener, error)) (net.Listener, error) {
	return unlessShort(s, "listen", address, func() (net.Listener, error) {
		listener, err := listen()
		return shortListener{listener, s}, err
	})
}

type shortListener struct {
	net.Listener
	*shortage
}

func (s shortListener) Accept() (net.Conn, error) {
	return unlessShort(s.shortage, "accept", s.Addr().String(), s.Listener.Accept)
}

func TestABrokerWaitsOutAShortageOfDescriptorsAtEveryOperation(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ports, err := testport.Reserve()
	require.NoError(t, err)
	defer func() { require.NoError(t, ports.Release()) }()
	short, memory := &shortage{attempts: map[[2]string]int{}, refused: map[string]bool{}}, memfs.New(1<<40)
	machine := env.Env{FS: shortFS{memory, short}, Network: shortNetwork{shortage: short}, Rand: env.SeededRand(1)}
	core, logged := observer.New(zap.WarnLevel)
	config := Config{Logger: zap.New(core), Settings: map[string]string{
		"log.dirs": "/a,/b", "listeners": ports.Addr(0), "cluster.listen": ports.Addr(1), "http.listen": ports.Addr(2),
	}}

	for run := range 3 {
		b, err := startOn(machine, raftfsm.MemoryBackend(), config)
		require.NoError(t, err)
		defer b.Kill()
		require.NoError(t, b.WaitReady(ctx))
		client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.ConsumeTopics("kept"), kgo.ProducerBatchCompression(kgo.NoCompression()))
		require.NoError(t, err)
		defer client.Close()
		admin := kadm.NewClient(client)
		if run == 0 {
			created, err := admin.CreateTopics(ctx, 1, 1, map[string]*string{"segment.bytes": new("1048576")}, "kept", "deleted")
			require.NoError(t, err)
			require.NoError(t, created.Error())
			_, err = admin.DeleteTopic(ctx, "deleted")
			require.NoError(t, err)
			client.ForceMetadataRefresh()
		}
		// Each record rolls a segment.
		require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "kept", Value: make([]byte, 600_000)}).FirstErr())
		for read := 0; read <= run; {
			fetches := client.PollFetches(ctx)
			require.NoError(t, fetches.Err())
			read += fetches.NumRecords()
		}
		eventually.NoError(t, func(ctx context.Context) error { return requestReady(ctx, ports.Addr(2)) })
		client.Close()
		if run == 0 {
			b.Kill()
		}
		require.NoError(t, b.Stop())
	}

	require.Empty(t, logged.FilterLevelExact(zap.ErrorLevel).All())
	require.NotZero(t, logged.FilterMessageSnippet("waiting for a free file descriptor").Len())
	require.Equal(t, []string{"accept", "dial", "list", "listen", "lock", "open", "read all", "remove", "reserve", "sync directory"},
		slices.Sorted(maps.Keys(short.refused)))
}

func requestReady(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/health/ready", http.NoBody)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the broker answers %s", response.Status)
	}
	return nil
}
