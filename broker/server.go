package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/dynconfig"
	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/web"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// server are a broker's components, in the order in which they start. Any may still be nil.
type server struct {
	broker   *Broker
	settings *config.Settings
	log      *zap.Logger
	env      env.Env
	// raftBackend holds the metadata store, and must suit env.FS.
	raftBackend raftfsm.Backend
	// ctx ends when the broker is asked to stop, or by end.
	ctx    context.Context
	cancel context.CancelCauseFunc
	failed atomic.Bool

	http          *http.Server
	decompression *batch.MemoryLimit
	logs          *storage.LogManager
	listeners     []clientListener
	endpoints     []metadata.Endpoint
	node          *membership.Node
	calls         *peer.Pool

	// joined is closed once self and replicas are set, for those who call back from below.
	joined       chan struct{}
	self         *metadata.Broker
	dynamic      *dynconfig.Settings
	groups       *group.Coordinator
	transactions *txn.Coordinator
	producerIDs  *txn.ProducerIDManager
	metrics      *metrics.Registry
	service      *api.Service
	consoleParts web.Broker
	replicas     *replication.ReplicaManager
	clients      *wire.Server

	stopApplying context.CancelFunc
	applier      sync.WaitGroup
	httpServer   sync.WaitGroup
	// consoleMu is read-locked by each request that uses the site.
	consoleMu sync.RWMutex
	console   http.Handler
	// waiting answers in place of the site while the broker starts or stops.
	waiting http.Handler
	view    waitingView
}

// clientListener accepts no connection until the broker serves.
type clientListener struct {
	wire.Listener
	port env.Port
}

// open does all that can fail for a local reason.
func (s *server) open() (err error) {
	node := s.settings.Node()
	if err := metaprops.CheckLevel(s.env.FS, node.LogDirs); err != nil {
		return err
	}
	// The health port answers during recovery, but a directory in use is the likelier reason
	// for a port in use, and so is reported first.
	httpErr := s.serveHTTP(node.HTTPListen)
	s.decompression = batch.NewMemoryLimit()
	s.logs, err = storage.Open(storage.Options{
		Dirs: node.LogDirs, FS: s.env.FS, Rand: s.env.Rand, Logger: s.log.Named("storage"),
		OnFailure: func(_ *storage.LogDir, err error) { s.fail(err) }, OnCorruption: s.onCorruption,
		Decompression:          s.decompression,
		RetentionCheckInterval: config.RetentionCheckInterval.Get(s.settings),
		CleanerBackoff:         config.CleanerBackoff.Get(s.settings),
		CleanerBytesPerSecond:  config.CleanerBytesPerSecond.Get(s.settings),
		CleanerMemory:          config.CleanerMemory.Get(s.settings),
		ProducerExpiry:         config.ProducerIDExpiration.Get(s.settings),
		ScrubBytesPerSecond:    config.ScrubBytesPerSecond.Get(s.settings),
		DiskReserveBytes:       config.DiskReserveBytes.Get(s.settings),
	})
	if err := cmp.Or(err, httpErr); err != nil {
		return err
	}
	for _, listener := range node.Listeners {
		if err := s.bind(listener); err != nil {
			return err
		}
	}
	first := s.endpoints[0]
	s.broker.addr.Store(new(net.JoinHostPort(first.Host, strconv.Itoa(int(first.Port)))))
	s.loadAccessRules()
	s.node, err = membership.Start(membership.Options{
		Env: s.env, RaftBackend: s.raftBackend, Settings: s.settings, Logger: s.log, Build: version.Build(), OnFailure: s.onMembershipFailure,
		ServeFollower: s.serveFollower, LogEnds: s.logEnds, LogSizes: s.logSizes, Serve: s.serveStreams,
	})
	s.view.node.Store(s.node)
	return err
}

func (s *server) bind(listener config.Listener) error {
	currentTLS, err := s.listenerTLS(listener.Name)
	var reserved env.Port
	if err == nil {
		reserved, err = s.env.Network.Reserve(listener.Bind)
	}
	if err != nil {
		return fmt.Errorf("listener %s: %w", listener.Name, err)
	}
	s.listeners = append(s.listeners, clientListener{wire.Listener{Name: listener.Name, TLS: currentTLS}, reserved})
	port := cmp.Or(listener.AdvertisedPort, int32(reserved.Number()))
	s.endpoints = append(s.endpoints, metadata.Endpoint{Listener: listener.Name, Host: listener.AdvertisedHost, Port: port})
	return nil
}

// fail stops the broker without a handover or a clean-stop marker.
func (s *server) fail(err error) {
	if !s.failed.Swap(true) {
		s.log.Error("the broker cannot go on", zap.Error(err))
	}
	s.cancel(err)
}

// onMembershipFailure is fail, except that removal from the cluster is a clean end, and its recovery a new start.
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

func (s *server) hasJoined() bool {
	select {
	case <-s.joined:
		return true
	default:
		return false
	}
}

// onCorruption may drop a report before the broker has joined, since joining looks at every log.
func (s *server) onCorruption(log *storage.Log) {
	if s.hasJoined() {
		s.replicas.OnCorruption(log)
	}
}

// close stops what has started, last first. Clients' requests in flight have been answered.
func (s *server) close(clean bool) error {
	s.closeConsole()
	for _, listener := range s.listeners {
		listener.port.Release()
	}
	if s.stopApplying != nil {
		s.stopApplying()
		s.applier.Wait()
	}
	if s.replicas != nil {
		s.replicas.Close()
	}
	if s.groups != nil {
		s.groups.Close()
		s.transactions.Close()
	}
	var err error
	if s.node != nil {
		s.calls.Close()
		err = s.node.Close()
	}
	if s.logs != nil {
		// Until it has joined, a process may not have told the controller of logs that are lost.
		var cleanEpoch int64
		if clean && s.hasJoined() && !s.failed.Load() {
			cleanEpoch = s.self.Epoch
		}
		err = errors.Join(err, s.logs.Close(cleanEpoch))
	}
	if s.http != nil {
		_ = s.http.Close()
		s.httpServer.Wait()
	}
	return err
}

func keyOf(log *storage.Log) metadata.TopicIDPartition {
	return metadata.TopicIDPartition{Topic: log.ID().TopicID, Partition: log.ID().Partition}
}
