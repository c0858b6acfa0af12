package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/dynconfig"
	"github.com/ikada-io/ikada/broker/internal/membership/lifecycle"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/replication"
)

// Together these bound a stop, apart from the final flush.
const (
	controlledShutdownTimeout = 4 * time.Second
	drainTimeout              = time.Second
)

// followersTimeout is the part of handOverTimeout in which the followers catch up before the
// controller is told. That is all they get if there is none, or if it is of an older release.
const followersTimeout = time.Second

// run is the broker's life after its ports are reserved.
func (s *server) run() error {
	if err := s.start(s.ctx); err != nil && s.ctx.Err() == nil {
		s.fail(err)
	}
	<-s.ctx.Done()
	s.broker.setUnready("stopping")
	cause := context.Cause(s.ctx)
	clean := errors.Is(cause, errStopRequested)
	if clean && s.hasJoined() {
		s.log.Info("stopping")
		s.controlledShutdown()
	}
	if s.clients != nil {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		if !clean {
			cancel()
		}
		s.clients.Shutdown(ctx)
		cancel()
	}
	err := s.close(clean)
	if errors.Is(cause, errKilled) {
		return nil
	} else if !clean {
		return cause
	}
	s.log.Info("stopped", zap.Error(err))
	return err
}

func (s *server) controlledShutdown() {
	ctx, cancel := context.WithTimeout(context.Background(), controlledShutdownTimeout)
	defer cancel()
	catchingUp, cancel := context.WithTimeout(ctx, followersTimeout)
	defer cancel()
	s.replicas.PrepareControlledShutdown(catchingUp)
	s.node.Lifecycle.ControlledShutdown(ctx)
}

func (s *server) start(ctx context.Context) error {
	s.broker.setUnready("joining the cluster")
	if err := s.join(ctx); err != nil {
		return err
	}
	s.broker.setUnready("waiting for the controller and the other founders")
	if err := s.producerIDs.Reserve(ctx); err != nil {
		return err
	}
	if err := s.createFirstUser(ctx); err != nil {
		return err
	}
	if err := s.node.Lifecycle.Unfence(ctx); err != nil {
		return err
	}
	s.clients = wire.NewServer(wire.Options{
		Versions: api.Versions(), Open: s.service.Open, Logger: s.log.Named("api"),
		MaxRequestBytes:     int(config.SocketRequestMaxBytes.Get(s.settings)),
		MaxQueuedBytes:      config.QueuedMaxRequestBytes.Get(s.settings),
		MaxConnections:      s.maxConnections(),
		MaxConnectionsPerIP: s.connectionLimit,
		LoginTimeout:        config.LoginTimeout.Get(s.settings),
		LoginMaxBytes:       int(config.LoginMaxBytes.Get(s.settings)),
		IdleTimeout:         config.ConnectionsMaxIdle.Get(s.settings),
	})
	for _, listener := range s.listeners {
		var err error
		if listener.Listener.Listener, err = listener.port.Listen(); err != nil {
			return fmt.Errorf("listener %s: %w", listener.Name, err)
		}
		s.clients.Serve(listener.Listener)
	}
	s.openConsole()
	s.log.Info("serving clients", zap.Int32("broker", s.self.ID), zap.String("address", s.broker.Addr()), zap.String("cluster", s.node.Image().Cluster().ID))
	return s.awaitReady(ctx)
}

// join registers the broker. Only then is its metadata current, and only then are logs touched.
func (s *server) join(ctx context.Context) (err error) {
	registration := lifecycle.Registration{Endpoints: s.endpoints, CleanEpoch: s.logs.CleanShutdownEpoch()}
	for _, log := range s.logs.Logs() {
		if log.FlushedAllAcknowledged() {
			registration.FlushedAll = append(registration.FlushedAll, keyOf(log))
		}
	}
	if s.self, err = s.node.Lifecycle.Register(ctx, registration); err != nil {
		return err
	}
	if err := s.logs.Start(); err != nil {
		return err
	}
	if err := s.reportLogsAfterRecovery(ctx); err != nil {
		return err
	}
	s.dynamic = dynconfig.New(s.settings, s.self.ID)
	s.replicas, err = replication.Start(ctx, replication.Options{
		Self: s.self, Logs: s.logs, Cluster: s.node, Controller: s.node.Controller(),
		Settings: s.settings, DynamicSettings: s.dynamic.For, Logger: s.log.Named("replication"),
	})
	if err != nil {
		return err
	}
	s.startCoordinators()
	s.buildHandlers()
	return s.followMetadata()
}
