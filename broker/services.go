package broker

import (
	"context"
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/backup"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/diagnostics"
	"github.com/ikada-io/ikada/broker/internal/dynconfig"
	"github.com/ikada-io/ikada/broker/internal/laghistory"
	"github.com/ikada-io/ikada/broker/internal/link"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/broker/internal/repair"
	"github.com/ikada-io/ikada/broker/internal/share"
	"github.com/ikada-io/ikada/broker/internal/status"
	"github.com/ikada-io/ikada/broker/internal/web"
	"github.com/ikada-io/ikada/broker/internal/websession"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// services are the parts of a broker that need its registration. Every field is set.
type services struct {
	self         *metadata.Broker
	settings     *dynconfig.Settings
	replicas     *replication.ReplicaManager
	groups       *group.Coordinator
	lagHistory   *laghistory.Service
	shares       *share.Manager
	transactions *txn.Coordinator
	producerIDs  *txn.ProducerIDManager
	repairs      *repair.Service
	trail        *auditlog.Trail
	links        *link.Service
	remote       *remote.Service
	backups      *backup.Service
	metrics      *metrics.Registry
	sessions     *websession.Store
	handlers     *api.Service
	// web is what the console and the metrics read.
	web web.Broker

	// ctx ends when close is called, and background holds the goroutines that end with it. They
	// outlive the server's own context, because a controlled shutdown still needs new metadata.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// startServices builds the services in the order of their dependencies. They hold no partitions
// until followMetadata applies the first metadata.
func (s *server) startServices(ctx context.Context, self *metadata.Broker) (*services, error) {
	dynamic := dynconfig.New(s.settings, self.ID)
	remoteLogs := remote.New(remote.Options{
		Self: self, Image: s.node.Image, Controller: s.node.Controller(), Settings: s.settings, Open: s.openStore,
		Rand: s.env.Rand, Decompression: s.decompression, Logger: s.log.Named("remote"),
	})
	replicas, err := replication.Start(ctx, replication.Options{
		Self: self, Logs: s.logs, Cluster: s.node, Controller: s.node.Controller(), Remote: remoteLogs,
		Settings: s.settings, DynamicSettings: dynamic.For, Logger: s.log.Named("replication"),
		SoundBatches: repair.Peers{Image: s.node.Image, Call: s.callReplica}.SoundBatches,
	})
	if err != nil {
		return nil, err
	}
	v := &services{self: self, settings: dynamic, replicas: replicas, remote: remoteLogs, metrics: metrics.New(maps.Keys(api.Versions()))}
	v.ctx, v.cancel = context.WithCancel(context.Background())
	v.repairs = repair.New(repair.Options{Self: self.ID, Image: s.node.Image, Replicas: replicas})
	s.startCoordinators(v)
	settings := func() *config.Settings { return dynamic.For(s.node.Image()) }
	v.shares = share.NewManager(share.Options{
		Self: self.ID, Image: s.node.Image, Settings: settings, Replicas: replicas, Groups: v.groups,
		Decompression: s.decompression, Logger: s.log.Named("share"), Call: s.shareCalls.Call, CreateTopic: s.createTopic,
	})
	v.links = link.New(link.Options{
		Self: self, Cluster: s.node, Controller: s.node.Controller(), Replicas: replicas, Groups: v.groups, Call: s.callLinks, Env: s.env,
		Descriptors: s.descriptors, Secrets: s.secrets, Settings: s.settings, Decompression: s.decompression, Logger: s.log.Named("link"),
		CreateOffsetsTopic: func(ctx context.Context) error { return v.handlers.CreateInternalTopic(ctx, internaltopic.Offsets) },
	})
	v.backups = backup.New(backup.Options{
		Self: self, Cluster: s.node, Controller: s.node.Controller(), Remote: remoteLogs, Groups: v.groups, Transactions: v.transactions, Call: s.callBackups, Env: s.env,
		Secrets: s.secrets, Settings: s.settings, Logger: s.log.Named("backup"), CreateOffsetsTopic: v.links.CreateOffsetsTopic, Open: s.openStoreBriefly,
	})
	replicas.SubscribeLeadership(v.links.OnLeadershipChange)
	replicas.SubscribeLeadership(v.remote.OnLeadershipChange)
	s.startLagHistory(v)
	s.startAudit(v)
	s.startSessions(v)
	s.buildHandlers(v, settings)
	v.background.Go(func() {
		v.metrics.KeepHistory(v.ctx, func(topic string) bool { return s.node.Image().TopicNamed(topic) != nil })
	})
	return v, nil
}

// startCoordinators creates the group and transaction coordinators, and tells them whenever this
// broker starts or ceases to lead a partition of their topics.
func (s *server) startCoordinators(v *services) {
	v.groups = group.New(group.Options{
		Settings: s.settings, Logger: s.log.Named("group"), Image: s.node.Image, Authorizer: s.authorizer(), Rand: s.env.Rand,
	})
	v.producerIDs = txn.NewProducerIDManager(
		func(ctx context.Context) (int64, int32, error) {
			return s.node.Controller().AllocateProducerIDs(ctx, v.self.ID, v.self.Epoch)
		},
		func() bool { return s.node.ControllerID() != metadata.NoBroker },
		func() int64 { return s.node.Image().Cluster().LowestProducerID() },
	)
	markers := txn.MarkerWriter{Image: s.node.Image, Replicas: v.replicas, Groups: v.groups}
	v.transactions = txn.New(txn.Options{
		Self: v.self.ID, Settings: s.settings, Logger: s.log.Named("txn"), Image: s.node.Image,
		NewProducerID: v.producerIDs.Next, AppendMarker: markers.Append, Call: s.transactionCalls.Call,
	})
	v.replicas.SubscribeLeadership(v.groups.OnLeadershipChange)
	v.replicas.SubscribeLeadership(v.transactions.OnLeadershipChange)
}

// startLagHistory begins to sample the lag of the groups that this broker coordinates.
func (s *server) startLagHistory(v *services) {
	v.lagHistory = laghistory.New(laghistory.Options{
		Self: v.self.ID, Image: s.node.Image, Positions: v.groups.AllPositions, Call: s.callLagHistory,
		Answer: func(ctx context.Context, request laghistory.PeerRequest) laghistory.PeerReply {
			return laghistory.Answer(ctx, v.replicas, request)
		},
	})
	if !s.withoutLagSamples {
		v.background.Go(func() { v.lagHistory.Run(v.ctx) })
	}
}

// createTopic creates a topic with the default partitions and replicas.
func (s *server) createTopic(ctx context.Context, name string, configs map[string]string) error {
	results, err := s.node.Controller().CreateTopics(ctx, []decide.NewTopic{{Name: name, Partitions: -1, ReplicationFactor: -1, Configs: configs}}, false)
	if err == nil && results[0].Refusal != nil {
		return results[0].Refusal
	}
	return err
}

// buildHandlers makes the handlers of Kafka requests, and gathers what the HTTP port shows. settings
// returns the settings in force, with the overrides from the metadata.
func (s *server) buildHandlers(v *services, settings func() *config.Settings) {
	logger := s.log.Named("api")
	view := func() status.View {
		return status.View{
			Image: s.node.Image(), Settings: settings(), Self: v.self.ID, Controller: s.node.ControllerID(), Term: s.node.Term(),
			Voters: s.node.Controller().Voters(), Splits: s.node.Splits(), OtherClusters: s.node.OtherClusters(),
			LogDirs: replication.LogDirsOf(s.logs), SlowMetadataDir: v.replicas.SlowMetadataDir(),
		}
	}
	access := api.NewAccessControl(api.AccessOptions{
		Audit: s.audit, Self: v.self.ID,
		Metrics: v.metrics, Image: s.node.Image, Settings: settings, Authorizer: s.authorizer(), Logger: logger, Tokens: s.tokens.byListener,
	})
	if s.settings.RequiresLogin() {
		v.background.Go(func() { access.EndSessions(v.ctx) })
	}
	v.handlers = api.New(api.Options{
		Self: v.self, Access: access, Image: s.node.Image, Changed: s.node.Changed, Settings: settings,
		ControllerID: s.node.ControllerID, View: view, Unready: s.broker.unreadyReason,
		Controller: s.node.Controller(), Logs: s.logs, Replicas: v.replicas, Groups: v.groups, Shares: v.shares, Transactions: v.transactions,
		Repairs: v.repairs, Quotas: quota.NewManager(s.settings.QuotaBurst(), s.settings.QuotaWindow()), Decompression: s.decompression, Metrics: v.metrics, Rand: s.env.Rand, Logger: logger,
		LogLevels: s.logLevels, Links: v.links, Backups: v.backups, Trail: v.trail, LagHistory: v.lagHistory,
		Diagnostics: diagnostics.NewReporter(s.recentLog, func() prometheus.Gatherer { return web.Gatherer(s.ctx, v.web, s.settings) }),
	})
	v.web = web.Broker{
		Self: v.self, Access: access, Node: s.node, Logs: s.logs, Groups: v.groups, Metrics: v.metrics,
		Decompression: s.decompression, View: view, Unready: s.broker.unreadyReason, Links: v.links, Backups: v.backups, Audit: s.audit,
	}
}

// close stops the services. The replicas go before the coordinators, which ends every wait for a
// coordinator's write.
func (v *services) close() {
	v.cancel()
	v.background.Wait()
	v.repairs.Close()
	v.remote.Close()
	v.replicas.Close()
	v.shares.Close()
	v.groups.Close()
	v.transactions.Close()
}
