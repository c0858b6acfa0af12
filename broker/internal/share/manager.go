package share

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/dynconfig"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// Options configure a Manager. All fields are required.
type Options struct {
	// Self is this broker's ID.
	Self  int32
	Image func() *metadata.Image
	// Settings returns the broker's settings with its dynamic configs applied.
	Settings      func() *config.Settings
	Replicas      *replication.ReplicaManager
	Groups        *group.Coordinator
	Decompression *batch.MemoryLimit
	Logger        *zap.Logger
	// Call sends a PeerRequest to another broker's HandlePeerRequest.
	Call func(ctx context.Context, node metadata.NodeID, request, reply any) error
	// CreateTopic creates a topic with the default partitions and replicas.
	CreateTopic func(ctx context.Context, name string, configs map[string]string) error
}

// Manager holds the share sessions and share partitions of one broker. It is safe for concurrent use.
type Manager struct {
	options  Options
	settings dynconfig.Groups
	// ctx ends when Close is called, and goroutines counts those of all groups.
	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	mu       sync.Mutex
	groups   map[string]*shareGroup
	sessions map[sessionKey]*session
	// sessionPartitions counts the partitions of all sessions.
	sessionPartitions int
}

// NewManager returns a Manager without sessions.
func NewManager(options Options) *Manager {
	m := &Manager{options: options, groups: map[string]*shareGroup{}, sessions: map[sessionKey]*session{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Close stops the Manager's goroutines and waits for them.
func (m *Manager) Close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.goroutines.Wait()
}

// settingsOf returns the settings that are in force for a group.
func (m *Manager) settingsOf(id string) *config.ShareGroup {
	return &m.settings.For(m.options.Settings(), m.options.Image(), id).Share
}

// groupOrNew returns a group, and starts it if it is new. The caller holds mu.
func (m *Manager) groupOrNew(id string) *shareGroup {
	g := m.groups[id]
	if g == nil {
		g = newShareGroup(m, id)
		m.groups[id] = g
		m.goroutines.Go(g.run)
	}
	return g
}

// removeIfIdle forgets a group that no session uses and that has nothing left to write.
func (m *Manager) removeIfIdle(g *shareGroup) (removed bool) {
	if g.users.Load() > 0 {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.users.Load() > 0 || len(g.dirty) > 0 || g.archiverRuns {
		return false
	}
	delete(m.groups, g.id)
	return true
}
