package broker

import (
	"maps"
	"syscall"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/status"
	"github.com/ikada-io/ikada/broker/internal/web"
	"github.com/ikada-io/ikada/internal/config"
)

// buildHandlers makes the handlers of clients' requests, and gathers what the HTTP port shows. The
// replicas and the coordinators must have started.
func (s *server) buildHandlers() {
	logger := s.log.Named("api")
	settings := func() *config.Settings { return s.dynamic.For(s.node.Image()) }
	view := func() status.View {
		return status.View{
			Image: s.node.Image(), Settings: settings(), Self: s.self.ID, Controller: s.node.ControllerID(), Term: s.node.Term(),
			Voters: s.node.Controller().Voters(), Splits: s.node.Splits(),
		}
	}
	access := api.NewAccessControl(api.AccessOptions{Image: s.node.Image, Settings: settings, Authorizer: s.authorizer(), Logger: logger})
	s.metrics = metrics.New(maps.Keys(api.Versions()))
	s.service = api.New(api.Options{
		Self: s.self, Access: access, Image: s.node.Image, Changed: s.node.Changed, Settings: settings,
		ControllerID: s.node.ControllerID, View: view, Unready: s.broker.unreadyReason,
		Controller: s.node.Controller(), Logs: s.logs, Replicas: s.replicas, Groups: s.groups, Transactions: s.transactions,
		Quotas: quota.NewManager(s.settings.QuotaBurst()), Decompression: s.decompression, Metrics: s.metrics, Rand: s.env.Rand, Logger: logger,
	})
	s.consoleParts = web.Broker{
		Self: s.self, Access: access, Node: s.node, Logs: s.logs, Groups: s.groups, Metrics: s.metrics,
		Decompression: s.decompression, View: view, Unready: s.broker.unreadyReason,
	}
}

// maxConnections is max.connections, but at most half of the process's limit on open files. A log that
// cannot open its next segment stops the broker, so clients must never get the last descriptors.
func (s *server) maxConnections() int {
	limit := uint64(config.MaxConnections.Get(s.settings))
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		limit = min(limit, files.Cur/2)
	}
	return int(limit)
}
