package broker

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/storage"
)

// A stop takes at most the sum of these, apart from the final flushes. The first limits the transfer of
// leaderships, and the second the responses to requests in flight.
const (
	controlledShutdownTimeout = 4 * time.Second
	drainTimeout              = time.Second
)

// shutdownTimePerReplica is added to controlledShutdownTimeout. It matters only from some ten thousand replicas on.
const shutdownTimePerReplica = 50 * time.Microsecond

// followersTimeout is the part of controlledShutdownTimeout in which the followers catch up before the
// controller is asked. If there is no controller, or it runs an older release, they get no other chance.
const followersTimeout = time.Second

// run starts an opened server, waits until it must stop, and closes it. It returns nil after a
// requested stop or a kill, and otherwise the cause.
func (s *server) run() error {
	// A request of the start may be the first to find that the broker has been removed, which is no failure.
	if err := s.start(s.ctx); err != nil && s.ctx.Err() == nil && s.node.Lifecycle.CheckRegistration() == nil {
		s.fail(err)
	}
	<-s.ctx.Done()
	s.broker.setUnready("stopping")
	cause := context.Cause(s.ctx)
	clean := errors.Is(cause, errStopRequested)
	if clean && s.joined.Load() != nil {
		s.log.Info("stopping")
		s.audit.Flush(context.Background())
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

// controlledShutdown moves this broker's leaderships to other brokers.
func (s *server) controlledShutdown() {
	replicas := time.Duration(s.node.Image().Load(s.services.self.ID).Replicas)
	ctx, cancel := context.WithTimeout(context.Background(), controlledShutdownTimeout+replicas*shutdownTimePerReplica)
	defer cancel()
	catchingUp, cancel := context.WithTimeout(ctx, followersTimeout)
	defer cancel()
	// A disk that has only just begun to hang can keep the call from returning in time.
	s.services.background.Go(func() {
		defer cancel()
		s.services.replicas.PrepareControlledShutdown(catchingUp)
	})
	<-catchingUp.Done()
	s.node.Lifecycle.ControlledShutdown(ctx)
}

// start joins the cluster, lets clients in, and returns once the broker is ready.
func (s *server) start(ctx context.Context) error {
	s.broker.setWaiting("joining the cluster", s.node.Obstacle)
	if err := s.join(ctx); err != nil {
		return err
	}
	s.broker.setWaiting("waiting for the controller and the other founders", s.node.Obstacle)
	if err := s.services.producerIDs.Reserve(ctx); err != nil {
		return err
	}
	if err := s.createFirstUser(ctx); err != nil {
		return err
	}
	if err := s.node.Lifecycle.Unfence(ctx); err != nil {
		return err
	}
	s.dirGuard.EndStart()
	if err := s.serveClients(s.services.handlers, s.services.metrics); err != nil {
		return err
	}
	s.services.background.Go(func() { s.releaseStuckClients(s.services) })
	s.services.background.Go(func() { s.services.links.Run(s.services.ctx) })
	s.services.background.Go(func() { s.services.remote.Run(s.services.ctx, s.services.replicas) })
	s.services.background.Go(func() { s.services.backups.Run(s.services.ctx) })
	s.attachHTTP()
	s.log.Info("serving clients", zap.Int32("broker", s.services.self.ID), zap.String("address", s.broker.Addr()), zap.String("cluster", s.node.Image().Cluster().ID))
	s.services.backups.AwaitClaim(ctx, func() { s.broker.setUnready("waiting for the object store to be claimed") })
	return s.awaitReady(ctx)
}

// enableJournal lets the logs use a journal as soon as the stored cluster level keeps older binaries out.
// It then flushes the logs from before that level, after which the controller may count on them.
func (s *server) enableJournal(v *services) {
	if s.node.StoredLevel() >= version.LevelJournal {
		s.logs.EnableJournal()
		if !s.node.Lifecycle.OlderLogsUnflushed() {
			return
		}
	}
	v.background.Go(func() {
		if s.node.AwaitStoredLevel(v.ctx, version.LevelJournal) != nil {
			return
		}
		s.logs.EnableJournal()
		select {
		case <-s.hasJoined: // The logs that a power cut took have then been created again.
		case <-v.ctx.Done():
			return
		}
		// A log that is being deleted fails alone, and a directory reports its own failure.
		if _ = storage.FlushAll(s.logs.Logs()); v.ctx.Err() == nil {
			if err := s.node.Lifecycle.RecordOlderLogsFlushed(); err != nil {
				s.fail(err)
			}
		}
	})
}

// join registers the broker and starts its services. No log is changed before the registration has
// been applied, because only then is the broker's metadata known to be current.
func (s *server) join(ctx context.Context) error {
	self, err := s.node.Lifecycle.Register(ctx, s.registration())
	if err != nil {
		return err
	}
	if err := s.settleLogDirs(self); err != nil {
		return err
	}
	s.watchLogDirs()
	if err := s.logs.Start(); err != nil {
		return err
	}
	if err := s.reportLogsAfterRecovery(ctx, self); err != nil {
		return err
	}
	if s.services, err = s.startServices(ctx, self); err != nil {
		return err
	}
	if s.onRegistered != nil {
		s.onRegistered(s.services)
	}
	s.enableJournal(s.services)
	if err := s.followMetadata(s.services); err != nil {
		return err
	}
	s.startup.stored.Store(nil)
	return nil
}
