package broker

import (
	"sync/atomic"

	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/internal/web"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// waitingView is what the HTTP port may read while the broker's parts start or stop.
type waitingView struct {
	node atomic.Pointer[membership.Node]
	// stored is the metadata that the broker had when it last ran, until it has joined. Before that,
	// the node's own may be older, since Raft applies its log only once there is a controller.
	stored atomic.Pointer[metadata.Image]
}

func (s *server) waitingHandler() web.Waiting {
	return web.Waiting{
		Settings: s.settings, Authorizer: s.authorizer(), Logger: s.log.Named("api"),
		Image: func() *metadata.Image {
			if stored := s.view.stored.Load(); stored != nil {
				return stored
			} else if s.hasJoined() {
				return s.node.Image()
			}
			return metadata.NewImage()
		},
		Controller: func() (known, self bool) {
			node := s.view.node.Load()
			if node == nil {
				return false, false
			}
			id := node.ControllerID()
			return id != metadata.NoBroker, s.hasJoined() && id == s.self.ID
		},
	}
}

// loadAccessRules reads the stored users and ACLs if the metrics need them. It comes after the data
// directories are locked, and before the metadata store is opened.
func (s *server) loadAccessRules() {
	if s.http == nil || !s.waitingHandler().RequiresAuthorization() {
		return
	}
	// Opening the store reports what is wrong with it.
	if remains, err := raftfsm.ReadOfflineState(raftfsm.StoreOptions{Dir: s.settings.Node().MetadataDir, Env: s.env, Backend: s.raftBackend}); err == nil {
		s.view.stored.Store(remains.Metadata.Image)
	}
}
