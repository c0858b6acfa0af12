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
	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// parts are a broker's components, in the order in which they start. Any may still be nil.
type parts struct {
	broker   *Broker
	settings *config.Settings
	log      *zap.Logger
	env      env.Env
	// life ends when the broker is asked to stop, or by end.
	life   context.Context
	end    context.CancelCauseFunc
	failed atomic.Bool

	http      *http.Server
	store     *storage.Store
	listeners []clientListener
	endpoints []metadata.Endpoint
	node      *membership.Node
	calls     *peer.Pool

	// joined is closed once self and replicas are set, for those who call back from below.
	joined       chan struct{}
	self         *metadata.Broker
	groups       *group.Coordinator
	transactions *txn.Coordinator
	service      *api.Service
	replicas     *replication.Manager
	server       *wire.Server

	stopApplying context.CancelFunc
	applier      sync.WaitGroup
	httpServer   sync.WaitGroup
	// visits is read-locked by each request that uses the site.
	visits sync.RWMutex
	site   http.Handler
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
func (p *parts) open() (err error) {
	node := p.settings.Node()
	if err := metaprops.CheckLevel(node.LogDirs); err != nil {
		return err
	}
	// The health port answers during recovery, but a directory in use is the likelier reason
	// for a port in use, and so is reported first.
	httpErr := p.serveHTTP(node.HTTPListen)
	p.store, err = storage.Open(storage.Options{
		Dirs: node.LogDirs, Logger: p.log.Named("storage"), OnFailure: p.fail, OnDamage: p.damaged,
		RetentionCheckInterval: config.RetentionCheckInterval.Get(p.settings),
		CleanerBackoff:         config.CleanerBackoff.Get(p.settings),
		CleanerBytesPerSecond:  config.CleanerBytesPerSecond.Get(p.settings),
		CleanerMemory:          config.CleanerMemory.Get(p.settings),
		ProducerExpiry:         config.ProducerIDExpiration.Get(p.settings),
		ScrubBytesPerSecond:    config.ScrubBytesPerSecond.Get(p.settings),
		DiskReserveBytes:       config.DiskReserveBytes.Get(p.settings),
	})
	if err := cmp.Or(err, httpErr); err != nil {
		return err
	}
	for _, listener := range node.Listeners {
		if err := p.bind(listener); err != nil {
			return err
		}
	}
	first := p.endpoints[0]
	p.broker.addr.Store(new(net.JoinHostPort(first.Host, strconv.Itoa(int(first.Port)))))
	p.loadAccessRules()
	p.node, err = membership.Start(membership.Options{
		Settings: p.settings, Logger: p.log, Build: version.Build(), OnFailure: p.leave,
		ServeFollower: p.serveFollower, LogEnds: p.logEnds, LogSizes: p.logSizes, Serve: p.serveStreams,
	})
	p.view.node.Store(p.node)
	return err
}

func (p *parts) bind(listener config.Listener) error {
	currentTLS, err := p.listenerTLS(listener.Name)
	var reserved env.Port
	if err == nil {
		reserved, err = p.env.Network.Reserve(listener.Bind)
	}
	if err != nil {
		return fmt.Errorf("listener %s: %w", listener.Name, err)
	}
	p.listeners = append(p.listeners, clientListener{wire.Listener{Name: listener.Name, TLS: currentTLS}, reserved})
	port := cmp.Or(listener.AdvertisedPort, int32(reserved.Number()))
	p.endpoints = append(p.endpoints, metadata.Endpoint{Listener: listener.Name, Host: listener.AdvertisedHost, Port: port})
	return nil
}

// fail stops the broker without a handover or a clean-stop marker.
func (p *parts) fail(err error) {
	if !p.failed.Swap(true) {
		p.log.Error("the broker cannot go on", zap.Error(err))
	}
	p.end(err)
}

// leave is fail, except that removal from the cluster is a clean end, and its recovery a new start.
func (p *parts) leave(err error) {
	switch {
	case errors.Is(err, membership.ErrRemoved):
		p.log.Info("this broker has been decommissioned or removed, and is no longer part of the cluster; its data directories can be deleted")
		p.end(errStopRequested)
	case errors.Is(err, membership.ErrSuperseded):
		p.log.Warn("setting this broker's metadata aside, and starting again to rejoin", zap.NamedError("reason", err))
		p.end(err)
	default:
		p.fail(err)
	}
}

func (p *parts) hasJoined() bool {
	select {
	case <-p.joined:
		return true
	default:
		return false
	}
}

// damaged may drop a report before the broker has joined, since joining looks at every log.
func (p *parts) damaged(log *storage.Log) {
	if p.hasJoined() {
		p.replicas.Damaged(log)
	}
}

// close stops what has started, last first. Clients' requests in flight have been answered.
func (p *parts) close(clean bool) error {
	p.closeSite()
	for _, listener := range p.listeners {
		listener.port.Release()
	}
	if p.stopApplying != nil {
		p.stopApplying()
		p.applier.Wait()
	}
	if p.replicas != nil {
		p.replicas.Close()
	}
	if p.groups != nil {
		p.groups.Close()
		p.transactions.Close()
	}
	var err error
	if p.node != nil {
		p.calls.Close()
		err = p.node.Close()
	}
	if p.store != nil {
		// Until it has joined, a process may not have told the controller of logs that are lost.
		var cleanEpoch int64
		if clean && p.hasJoined() && !p.failed.Load() {
			cleanEpoch = p.self.Epoch
		}
		err = errors.Join(err, p.store.Close(cleanEpoch))
	}
	if p.http != nil {
		_ = p.http.Close()
		p.httpServer.Wait()
	}
	return err
}

func keyOf(log *storage.Log) metadata.PartitionKey {
	return metadata.PartitionKey{Topic: log.ID().TopicID, Index: log.ID().Partition}
}
