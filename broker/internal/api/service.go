package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/backup"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/diagnostics"
	"github.com/ikada-io/ikada/broker/internal/fetchsession"
	"github.com/ikada-io/ikada/broker/internal/laghistory"
	"github.com/ikada-io/ikada/broker/internal/link"
	"github.com/ikada-io/ikada/broker/internal/loglevel"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/repair"
	"github.com/ikada-io/ikada/broker/internal/share"
	"github.com/ikada-io/ikada/broker/internal/status"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// Options are the parts of a running broker that requests use. All are required.
type Options struct {
	Self   *metadata.Broker
	Access *AccessControl

	// Image returns the newest metadata that this broker has.
	Image func() *metadata.Image
	// Changed returns a channel that is closed when the Image or the controller may next have changed.
	Changed func() <-chan struct{}
	// Settings returns the broker's settings with its dynamic configs applied.
	Settings func() *config.Settings
	// ControllerID returns the active controller's broker ID, or metadata.NoBroker.
	ControllerID func() int32
	// View returns the state of the cluster as this broker knows it.
	View func() status.View
	// Unready returns why the broker is not ready, or "" once it is.
	Unready func() string

	Controller    *client.Client
	Logs          *storage.LogManager
	Replicas      *replication.ReplicaManager
	Groups        *group.Coordinator
	LagHistory    *laghistory.Service
	Shares        *share.Manager
	Transactions  *txn.Coordinator
	Repairs       *repair.Service
	Trail         *auditlog.Trail
	Links         *link.Service
	Backups       *backup.Service
	Quotas        *quota.Manager
	Decompression *batch.MemoryLimit
	Metrics       *metrics.Registry
	Rand          *env.Rand
	Logger        *zap.Logger
	LogLevels     *loglevel.Levels
	Diagnostics   *diagnostics.Reporter
}

// Service opens the handlers of a broker's connections. It is safe for concurrent use.
type Service struct {
	routes  map[kmsg.Key]route
	produce *produceHandler

	autoTopics *autoTopicCreator

	access        *AccessControl
	metrics       *metrics.Registry
	quotas        *quota.Manager
	pacer         *connectionPacer
	fetchSessions *fetchsession.Slots
	shares        *share.Manager
	// tunnelListener is the listener whose addresses the console shows.
	tunnelListener string
}

// New returns a Service that is ready for connections.
func New(o Options) *Service {
	self := o.Self.ID
	autoTopics := &autoTopicCreator{image: o.Image, settings: o.Settings, controller: o.Controller}
	return &Service{
		routes: routesTo(handlers{
			fetch: &fetchHandler{self: self, rack: o.Self.Rack, image: o.Image, settings: o.Settings, replicas: o.Replicas, quotas: o.Quotas},
			metadata: &metadataHandler{
				self: self, image: o.Image, settings: o.Settings, activeController: o.ControllerID, autoTopics: autoTopics, versions: Versions(),
			},
			logs:   &logHandler{image: o.Image, replicas: o.Replicas, logs: o.Logs, logger: o.Logger},
			groups: &groupHandler{groups: o.Groups, controller: o.Controller},
			shares: &shareHandler{self: self, image: o.Image, settings: o.Settings, shares: o.Shares, groups: o.Groups, quotas: o.Quotas},
			transactions: &txnHandler{
				image: o.Image, transactions: o.Transactions, groups: o.Groups, replicas: o.Replicas, autoTopics: autoTopics, logger: o.Logger,
			},
			topics:   &topicHandler{image: o.Image, settings: o.Settings, controller: o.Controller},
			configs:  &configHandler{self: self, image: o.Image, settings: o.Settings, controller: o.Controller, replicas: o.Replicas, logLevels: o.LogLevels},
			cluster:  &clusterHandler{image: o.Image, settings: o.Settings, controller: o.Controller},
			security: &securityHandler{image: o.Image, controller: o.Controller},
			admin: &adminHandler{
				image: o.Image, changed: o.Changed, view: o.View, unready: o.Unready, controller: o.Controller, logs: o.Logs, metrics: o.Metrics,
				repairs: o.Repairs, links: o.Links, shares: o.Shares, trail: o.Trail, backups: o.Backups, diagnostics: o.Diagnostics,
				groups: o.Groups, transactions: o.Transactions, lag: o.LagHistory,
			},
		}),
		autoTopics: autoTopics,
		pacer:      &connectionPacer{image: o.Image, buckets: quota.NewManager(o.Settings().QuotaBurst(), o.Settings().QuotaWindow()), metrics: o.Metrics},
		produce: &produceHandler{
			self: self, image: o.Image, settings: o.Settings, replicas: o.Replicas, transactions: o.Transactions,
			quotas: o.Quotas, decompression: o.Decompression, logger: o.Logger,
		},
		access: o.Access, metrics: o.Metrics, quotas: o.Quotas, shares: o.Shares, tunnelListener: o.Self.Endpoints[0].Listener,
		fetchSessions: fetchsession.NewSlots(func() int32 { return config.FetchSessionSlots.Get(o.Settings()) }, o.Rand),
	}
}

// Open returns the handler of a client's new connection. It fails if the client's certificate maps to
// no principal.
func (s *Service) Open(remote wire.Client) (wire.Handler, error) {
	d := s.newDispatcher(s.access.newCaller(remote.Address), remote.Listener)
	d.conn.metrics, d.conn.producer.received, d.conn.disconnect = s.metrics, remote.Received, remote.Disconnect
	d.conn.throttling, d.conn.credentialsChecked = throttleState{quotas: s.quotas, metrics: s.metrics}, remote.CredentialsChecked
	if err := d.conn.identify(remote.Certificate); err != nil {
		d.conn.recordFailedLogin(unknownUser, err)
		return nil, err
	}
	s.metrics.Connections.Add(1)
	return d, nil
}

func (s *Service) newDispatcher(c caller, listener string) *dispatcher {
	c.listener = listener
	return &dispatcher{service: s, conn: connection{caller: c, fetchSessions: s.fetchSessions.NewCache()}}
}
