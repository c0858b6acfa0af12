package membership

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/membership/lifecycle"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testport"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// This file is the fixture of this package's unit tests, and should stay small. It runs Nodes without the
// rest of a broker. A test that needs whole brokers belongs in test/integration, on package brokertest.

const patience = time.Minute

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// freeAddresses returns sorted loopback addresses, which stay reserved while their nodes are down.
func freeAddresses(t *testing.T, count int) []string {
	var addresses []string
	for range count {
		block, err := testport.Reserve()
		require.NoError(t, err)
		t.Cleanup(func() { _ = block.Release() })
		addresses = append(addresses, block.Addr(0))
	}
	return slices.Sorted(slices.Values(addresses))
}

// machine is a data directory and settings. It runs one Node at a time, and registers it as a broker would.
type machine struct {
	t        *testing.T
	settings map[string]string
	// logLength is what it answers when asked for its log ends.
	logLength int64
	endpoints []metadata.Endpoint
	env       env.Env
	backend   raftfsm.Backend

	*Node
	logs *observer.ObservedLogs
	// serving receives the result of Register and Unfence, and failed the error that OnFailure gets.
	serving, failed chan error
	running         sync.WaitGroup
}

// newMachine returns a machine on the real disk and network.
func newMachine(t *testing.T, address string, seeds []string, settings ...string) *machine {
	m := &machine{t: t, env: env.OS(), backend: raftfsm.BoltBackend(), settings: map[string]string{"cluster.listen": address, "cluster.insecure": "true", "log.dirs": t.TempDir()}}
	if len(seeds) > 0 {
		m.settings["cluster.join"] = strings.Join(seeds, ",")
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		m.settings[key] = value
	}
	t.Cleanup(m.kill)
	return m
}

func (m *machine) tryStart() error {
	settings, err := config.Load(config.Sources{Overrides: maps.Clone(m.settings)})
	require.NoError(m.t, err)
	var core zapcore.Core
	core, m.logs = observer.New(zap.InfoLevel)
	printed := zaptest.NewLogger(m.t, zaptest.Level(zap.InfoLevel)).Core()
	serving, failed := make(chan error, 1), make(chan error, 1)
	var self atomic.Pointer[Node]
	node, err := Start(Options{
		Settings: settings, Logger: zap.New(zapcore.NewTee(core, printed)).Named(m.settings["cluster.listen"]), Build: "test", Env: m.env, RaftBackend: m.backend,
		OnFailure:      func(err error) { failed <- err },
		ServeFollower:  func(conn net.Conn, _ peer.Stream) { _, _ = fmt.Fprintf(conn, "%T", conn) },
		LastReplicated: func(int32) time.Time { return time.Time{} },
		LogSizes:       func() []client.LogSize { return nil },
		LogEnds:        func(keys []metadata.TopicIDPartition) (int64, []metadata.LogEnd) { return m.logEnds(self.Load(), keys) },
	})
	if err != nil {
		return err
	}
	self.Store(node)
	m.Node, m.serving, m.failed = node, serving, failed
	m.running.Go(func() {
		_, err := node.Lifecycle.Register(context.Background(), lifecycle.Registration{Endpoints: m.endpoints})
		if err == nil {
			err = node.Lifecycle.Unfence(context.Background())
		}
		serving <- err
	})
	return nil
}

func (m *machine) logEnds(node *Node, keys []metadata.TopicIDPartition) (int64, []metadata.LogEnd) {
	if node == nil || node.Lifecycle.Registered() == nil {
		return 0, nil
	}
	var ends []metadata.LogEnd
	for _, key := range keys {
		if partition := node.Image().Partition(key); partition != nil && partition.Leader == metadata.NoBroker {
			ends = append(ends, metadata.LogEnd{Key: key, LeaderEpoch: partition.LeaderEpoch, Offset: m.logLength})
		}
	}
	return node.Lifecycle.Registered().Epoch, ends
}

// newDir returns an empty directory on the machine's file system.
func (m *machine) newDir() string {
	dir := m.t.TempDir()
	require.NoError(m.t, vfs.EnsureDir(m.env.FS, dir))
	return dir
}

func (m *machine) start() *machine {
	require.NoError(m.t, m.tryStart())
	return m
}

// kill stops the process without a controlled shutdown.
func (m *machine) kill() {
	if m.Node != nil {
		require.NoError(m.t, m.Close())
		m.running.Wait()
	}
}

func (m *machine) outcome(from chan error) error {
	m.t.Helper()
	select {
	case err := <-from:
		return err
	case <-time.After(patience):
		require.FailNow(m.t, "no outcome", m.Lifecycle.Unready())
		return nil
	}
}

func (m *machine) brokerID() int32 { return m.Lifecycle.Registered().ID }

func (m *machine) awaitLog(text string) {
	m.t.Helper()
	eventually.True(m.t, "the log says "+text, func() bool {
		return slices.ContainsFunc(m.logs.All(), func(e observer.LoggedEntry) bool {
			return strings.Contains(fmt.Sprint(e.Message, e.ContextMap()), text)
		})
	})
}

func (m *machine) createTopic(name string, partitions int32) decide.TopicResult {
	m.t.Helper()
	results, err := m.Controller().CreateTopics(deadline(m.t), []decide.NewTopic{{Name: name, Partitions: partitions, ReplicationFactor: -1}}, false)
	require.NoError(m.t, err)
	require.Nil(m.t, results[0].Refusal)
	return results[0]
}

func awaitReady(machines ...*machine) {
	for _, m := range machines {
		m.t.Helper()
		eventually.True(m.t, m.port.Self().Address+" is ready", func() bool { return m.Lifecycle.Unready() == "" })
	}
}

// newMachines makes machines that have each other as seeds, with the broker IDs 1, 2, and so on.
func newMachines(t *testing.T, count int, settings ...string) []*machine {
	addresses := freeAddresses(t, count)
	var machines []*machine
	for i, address := range addresses {
		machines = append(machines, newMachine(t, address, addresses, append([]string{fmt.Sprintf("broker.id=%d", i+1)}, settings...)...))
	}
	return machines
}

func startAll(machines ...*machine) []*machine {
	for _, m := range machines {
		m.start()
	}
	awaitReady(machines...)
	return machines
}

// splitController finds the controller among the machines.
func splitController(machines []*machine) (leader *machine, others []*machine) {
	var index int
	eventually.True(machines[0].t, "there is a controller", func() bool {
		index = slices.IndexFunc(machines, func(m *machine) bool { return m.log.LeaderTerm() != 0 })
		return index >= 0
	})
	return machines[index], slices.Delete(slices.Clone(machines), index, index+1)
}

func (m *machine) awaitState(broker int32, state metadata.BrokerState) {
	m.t.Helper()
	err := notify.Until(deadline(m.t), m.Changed, func() bool { return m.Image().Broker(broker).State == state })
	require.NoError(m.t, err, "waiting until broker %d is %s", broker, state)
}

func (m *machine) awaitVoters(voters ...*machine) {
	m.t.Helper()
	var want []metadata.NodeID
	for _, voter := range voters {
		want = append(want, voter.local.ID)
	}
	slices.Sort(want)
	eventually.True(m.t, fmt.Sprint("the voters are ", want), func() bool { return slices.Equal(want, slices.Sorted(slices.Values(m.log.Voters()))) })
}
