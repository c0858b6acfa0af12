package broker

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/backup"
	"github.com/ikada-io/ikada/broker/internal/diagnostics"
	"github.com/ikada-io/ikada/broker/internal/laghistory"
	"github.com/ikada-io/ikada/broker/internal/link"
	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/broker/internal/loglevel"
	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/broker/internal/repair"
	"github.com/ikada-io/ikada/broker/internal/web"
	"github.com/ikada-io/ikada/broker/internal/websession"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/broker/preflight"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// serverOptions is what a server is made from.
type serverOptions struct {
	settings *config.Settings
	log      *zap.Logger
	// logLevels filters log.
	logLevels *loglevel.Levels
	// recentLog has the latest lines of log. It lacks the audit trail's, which bypass log.
	recentLog *diagnostics.RecentLog
	env       env.Env
	// usesOSFiles means that env.FS is the machine's own file system.
	usesOSFiles bool
	descriptors *fdbudget.Account
	// dirGuard is a layer of env.FS.
	dirGuard *logdirs.Guard
	// raftBackend holds the metadata store, and must keep it on env.FS.
	raftBackend raftfsm.Backend
	tuning
}

// server is one run of a broker, from opening its directories to closing them. A Broker has a
// second server only if a quorum recovery makes it set its metadata aside and start again.
//
// A server starts in three stages. First, open does everything that needs no other broker. Then
// join registers with the controller and starts the services. Last, start lets clients in.
type server struct {
	serverOptions
	broker *Broker
	// ctx ends when the server must stop. Its cause says why.
	ctx    context.Context
	cancel context.CancelCauseFunc
	failed atomic.Bool

	// open sets these. http is nil if the port is switched off.
	http             *web.Server
	startup          startupView
	tokens           tokenVerifiers
	audit            *auditlog.Recorder
	decompression    *batch.MemoryLimit
	layout           *logdirs.Layout
	logs             *storage.LogManager
	dirFailures      <-chan dirFailure
	listeners        []clientListener
	endpoints        []metadata.Endpoint
	node             *membership.Node
	transactionCalls *peer.Pool
	shareCalls       *peer.Pool
	callReplica      repair.Call
	callLinks        link.Call
	callBackups      backup.Call
	callLagHistory   laghistory.Call
	callLogouts      websession.Call
	secrets          secret.Secrets // empty if the cluster has none

	// services is set by join, and used only by the goroutine that starts and stops the server.
	services *services
	// onRegistered, which only a simulation sets, is given the services before they apply any metadata.
	onRegistered func(*services)
	// joined is the same value, published once the first metadata has been applied. Calls from other
	// brokers and from storage can arrive before that, and find nil.
	joined atomic.Pointer[services]
	// hasJoined is closed once joined is set.
	hasJoined chan struct{}
	// dirTasks holds the goroutines that watch the log directories. They end with ctx.
	dirTasks sync.WaitGroup

	// clients and the listeners' addresses in bound are set by start.
	clients *wire.Server
	bound   []web.Listener
}

// open recovers the logs, reserves the ports and starts Raft. It does everything that can fail for
// a local reason, so that Start can return the error.
func (s *server) open() (err error) {
	s.dirGuard.BeginStart()
	node := s.settings.Node()
	if err := metaprops.CheckLevel(s.env.FS, node.LogDirs); err != nil {
		return err
	}
	if err := s.startTokenVerifiers(); err != nil {
		return err
	}
	if _, err := preflight.StoreOptions(s.settings, s.env); err != nil {
		return err
	}
	s.audit = auditlog.NewRecorder(s.logLevels.Unfiltered().Named("audit"), s.env.Rand, config.AuditEnable.Get(s.settings))
	// The HTTP port opens first, so that it answers during recovery. Its error is reported second,
	// because a port is usually taken by another broker that also holds the directory.
	httpErr := s.serveHTTP(node.HTTPListen)
	s.decompression = batch.NewMemoryLimit()
	err = s.openLogDirs(storage.Options{
		FS: s.env.FS, Descriptors: s.descriptors, Rand: s.env.Rand, Logger: s.log.Named("storage"),
		OnCorruption:           s.onCorruption,
		Decompression:          s.decompression,
		RetentionCheckInterval: config.RetentionCheckInterval.Get(s.settings),
		CleanerBackoff:         config.CleanerBackoff.Get(s.settings),
		CleanerBytesPerSecond:  config.CleanerBytesPerSecond.Get(s.settings),
		CleanerMemory:          config.CleanerMemory.Get(s.settings),
		ProducerExpiry:         config.ProducerIDExpiration.Get(s.settings),
		ScrubBytesPerSecond:    config.ScrubBytesPerSecond.Get(s.settings),
		DiskReserveBytes:       config.DiskReserveBytes.Get(s.settings),
		Ballast:                true,
	})
	if err := cmp.Or(err, httpErr); err != nil {
		return err
	}
	s.hasJoined = make(chan struct{})
	s.dirTasks.Go(s.handleDirFailures)
	if err := s.reserveListeners(node.Listeners); err != nil {
		return err
	}
	if node.SecretFile != "" {
		if s.secrets, err = secret.Read(s.env.FS, node.SecretFile); err != nil {
			return err
		}
	}
	s.loadAccessRules()
	s.node, err = membership.Start(membership.Options{
		Env: s.env, RaftBackend: s.raftBackend, Settings: s.settings.WithDirsOf(s.layout.Node()), Logger: s.log, Build: version.Build(),
		OnFailure: s.onMembershipFailure, WriteToLogDirs: s.writeToLogDirs, FoundingLevel: s.foundingLevel, SnapshotEntries: s.snapshotEntries,
		ServeFollower: s.serveFollower, LogEnds: s.logEnds, LogSizes: s.logSizes, Descriptors: s.descriptors, Serve: s.serveStreams,
		LastReplicated: s.lastReplicated,
		MetadataSpace:  func() (int64, error) { return s.logs.SpaceForMetadata(filepath.Dir(s.layout.Node().MetadataDir)) },
	})
	s.startup.node.Store(s.node)
	return err
}

// fail stops the broker without a controlled shutdown, and without writing the clean-shutdown marker.
func (s *server) fail(err error) {
	if !s.failed.Swap(true) {
		s.log.Error("the broker cannot go on", zap.Error(err))
		s.descriptors.StopWaitingIn(shortagePatience)
	}
	s.cancel(err)
}

// onMembershipFailure stops the server. Removal from the cluster counts as a clean stop, a quorum
// recovery on another broker leads to a new start, and anything else is a failure.
func (s *server) onMembershipFailure(err error) {
	switch {
	case errors.Is(err, membership.ErrRemoved):
		s.log.Info("this broker has been decommissioned or removed, and is no longer part of the cluster; its data directories can be deleted")
		s.cancel(errStopRequested)
	case errors.Is(err, membership.ErrSuperseded):
		s.log.Warn("setting this broker's metadata aside, and starting again to rejoin", zap.NamedError("reason", err))
		s.cancel(err)
	default:
		s.fail(err)
	}
}

// onCorruption tells replication that storage has found a corrupt log. A report from before the
// broker has joined can be dropped, because applying the first metadata examines every log.
func (s *server) onCorruption(log *storage.Log) {
	if services := s.joined.Load(); services != nil {
		services.replicas.OnCorruption(log)
	}
}

// close stops whichever parts have started, in the reverse order of their start. The client port
// must be shut down already.
func (s *server) close(clean bool) error {
	if s.http != nil {
		s.http.Detach()
		defer s.http.Close()
	}
	for _, listener := range s.listeners {
		listener.port.Release()
	}
	s.dirTasks.Wait()
	s.tokens.running.Wait()
	if s.services != nil {
		s.services.close()
		if clean {
			s.audit.Close()
		}
	}
	var err error
	if s.node != nil {
		s.transactionCalls.Close()
		s.shareCalls.Close()
		err = s.node.Close()
	}
	if s.logs != nil {
		// A broker that has not joined may not have reported its lost logs, so its stop is never clean.
		var cleanEpoch int64
		if services := s.joined.Load(); clean && services != nil && !s.failed.Load() {
			cleanEpoch = services.self.Epoch
		}
		err = errors.Join(err, s.logs.Close(cleanEpoch))
	}
	return err
}
