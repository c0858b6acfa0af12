package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// Together these bound a stop, apart from the final flush.
const (
	handOverTimeout = 4 * time.Second
	answerTimeout   = time.Second
)

// followersTimeout is the part of handOverTimeout in which the followers catch up before the
// controller is told. That is all they get if there is none, or if it is of an older release.
const followersTimeout = time.Second

// run is the broker's life after its ports are reserved.
func (p *parts) run() error {
	if err := p.start(p.life); err != nil && p.life.Err() == nil {
		p.fail(err)
	}
	<-p.life.Done()
	p.broker.setUnready("stopping")
	cause := context.Cause(p.life)
	clean := errors.Is(cause, errStopRequested)
	if clean && p.hasJoined() {
		p.log.Info("stopping")
		p.handOver()
	}
	if p.server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
		if !clean {
			cancel()
		}
		p.server.Shutdown(ctx)
		cancel()
	}
	err := p.close(clean)
	if errors.Is(cause, errKilled) {
		return nil
	} else if !clean {
		return cause
	}
	p.log.Info("stopped", zap.Error(err))
	return err
}

func (p *parts) handOver() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	catchingUp, cancel := context.WithTimeout(ctx, followersTimeout)
	defer cancel()
	p.replicas.PrepareToStop(catchingUp)
	p.node.HandOver(ctx)
}

func (p *parts) start(ctx context.Context) error {
	p.broker.setUnready("joining the cluster")
	if err := p.join(ctx); err != nil {
		return err
	}
	p.broker.setUnready("waiting for the controller and the other founders")
	if err := p.service.ReserveProducerIDs(ctx); err != nil {
		return err
	}
	if err := p.createFirstUser(ctx); err != nil {
		return err
	}
	if err := p.node.GoLive(ctx); err != nil {
		return err
	}
	p.server = wire.NewServer(wire.Options{
		Versions: api.Versions(), Open: p.service.Open, Logger: p.log.Named("api"),
		MaxRequestBytes: int(config.SocketRequestMaxBytes.Get(p.settings)),
		MaxQueuedBytes:  config.QueuedMaxRequestBytes.Get(p.settings),
		MaxConnections:  int(config.MaxConnections.Get(p.settings)),
		MaxFromAddress:  p.connectionLimit,
		LoginTimeout:    config.LoginTimeout.Get(p.settings),
		LoginMaxBytes:   int(config.LoginMaxBytes.Get(p.settings)),
		IdleTimeout:     config.ConnectionsMaxIdle.Get(p.settings),
	})
	for _, listener := range p.listeners {
		var err error
		if listener.Listener.Listener, err = listener.port.Listen(); err != nil {
			return fmt.Errorf("listener %s: %w", listener.Name, err)
		}
		p.server.Serve(listener.Listener)
	}
	p.openSite()
	p.log.Info("serving clients", zap.Int32("broker", p.self.ID), zap.String("address", p.broker.Addr()), zap.String("cluster", p.node.Image().Cluster().ID))
	return p.awaitReady(ctx)
}

// join registers the broker. Only then is its metadata current, and only then are logs touched.
func (p *parts) join(ctx context.Context) (err error) {
	registration := membership.Registration{Endpoints: p.endpoints, CleanEpoch: p.store.CleanEpoch()}
	for _, log := range p.store.Logs() {
		if log.FlushedAllAcknowledged() {
			registration.FlushedAll = append(registration.FlushedAll, keyOf(log))
		}
	}
	if p.self, err = p.node.Register(ctx, registration); err != nil {
		return err
	}
	if err := p.store.Begin(); err != nil {
		return err
	}
	if err := p.claimLogs(ctx); err != nil {
		return err
	}
	p.groups = group.New(group.Options{Settings: p.settings, Logger: p.log.Named("group"), Image: p.node.Image, Authorizer: p.authorizer()})
	p.service = &api.Service{Self: p.self, Node: p.node, Store: p.store, Groups: p.groups, Authorizer: p.authorizer(), Logger: p.log.Named("api"), Unready: p.broker.unreadyBecause}
	p.service.Meter = metrics.New(maps.Keys(api.Versions()))
	p.service.Quotas = quota.NewLedger(p.settings.QuotaBurst())
	p.transactions = txn.New(txn.Options{
		Self: p.self.ID, Settings: p.settings, Logger: p.log.Named("txn"), Image: p.node.Image,
		NewProducerID: p.service.NewProducerID, Mark: p.service.Mark, Call: p.calls.Call,
	})
	p.replicas, err = replication.Start(ctx, replication.Options{
		Self: p.self, Store: p.store, Cluster: p.node, Controller: p.node.Controller(),
		Settings: p.settings, Logger: p.log.Named("replication"), OnLeadership: p.leadershipMoved,
	})
	if err != nil {
		return err
	}
	p.service.Replicas, p.service.Transactions = p.replicas, p.transactions
	return p.followMetadata()
}

// followMetadata applies the present metadata, and then each change until the broker closes.
func (p *parts) followMetadata() error {
	var ctx context.Context
	ctx, p.stopApplying = context.WithCancel(context.Background())
	changes := p.node.Subscribe()
	applyNext := func() error {
		image, change, err := changes.Next(ctx)
		if err != nil {
			return err
		}
		err = p.replicas.Apply(image, change)
		p.groups.MetadataChanged(image, change)
		if err != nil {
			return err
		}
		return p.node.NoteLogsMade(image, change)
	}
	if err := applyNext(); err != nil {
		changes.Close()
		return err
	}
	close(p.joined)
	p.view.stored.Store(nil)
	p.applier.Go(func() {
		p.service.Meter.KeepHistory(ctx, func(topic string) bool { return p.node.Image().TopicNamed(topic) != nil })
	})
	p.applier.Go(func() {
		defer changes.Close()
		for ctx.Err() == nil {
			if err := applyNext(); err != nil && ctx.Err() == nil {
				p.fail(err)
				return
			}
		}
	})
	return nil
}

func (p *parts) leadershipMoved(topic string, partition int32, leader *replication.Leader) {
	var coordinator interface {
		Lead(int32, coordinator.Log)
		Resign(int32)
	}
	switch topic {
	case metadata.OffsetsTopic:
		coordinator = p.groups
	case metadata.TransactionsTopic:
		coordinator = p.transactions
	default:
		return
	}
	if leader == nil {
		coordinator.Resign(partition)
	} else {
		coordinator.Lead(partition, coordinatorLog{leader})
	}
}
