// Package broker runs an Ikada broker, in the ikada command or inside another program.
package broker

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/preflight"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/raftfsm"
)

// Config says where a broker's settings come from. The zero value gives the defaults.
type Config struct {
	// File is the path of a server.properties file.
	File string
	// Environment holds NAME=value entries, as from os.Environ. The IKADA_* ones override the
	// KAFKA_* ones, and both override File.
	Environment []string
	// Settings override both, by the names that the file uses.
	Settings map[string]string
	// Logger gets the broker's log. Nil discards it.
	Logger *zap.Logger
}

// Broker is one running broker.
type Broker struct {
	addr atomic.Pointer[string]
	// stop ends the broker's life, with the cause errStopRequested.
	stop context.CancelCauseFunc
	done chan struct{}
	err  error // set before done is closed

	mu        sync.Mutex
	unready   string
	readiness notify.Signal
}

var (
	errStopRequested = errors.New("the broker was stopped")
	errKilled        = errors.New("the broker was killed")
)

// Start checks the settings, locks and recovers the data directories and binds the ports. The
// broker then finds its cluster in the background, and refuses clients' connections until it has.
// WaitReady waits for that.
func Start(c Config) (*Broker, error) {
	log := c.Logger
	if log == nil {
		log = zap.NewNop()
	}
	settings, err := config.Load(config.Sources{File: c.File, Environment: c.Environment, Overrides: c.Settings})
	if err != nil {
		return nil, err
	}
	for _, notice := range settings.Notices() {
		if notice.Warning {
			log.Warn(notice.Text)
		} else {
			log.Info(notice.Text)
		}
	}
	if err := preflight.Check(preflight.Options{Env: env.OS(), RaftBackend: raftfsm.BoltBackend(), Settings: settings, Environment: c.Environment}); err != nil {
		return nil, err
	}
	life, stop := context.WithCancelCause(context.Background())
	b := &Broker{stop: stop, done: make(chan struct{})}
	p, err := b.open(life, settings, log)
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(b.done)
		for b.err = p.run(); errors.Is(b.err, membership.ErrSuperseded); b.err = p.run() {
			if p, b.err = b.open(life, settings, log); b.err != nil {
				return
			}
		}
	}()
	return b, nil
}

func (b *Broker) open(life context.Context, settings *config.Settings, log *zap.Logger) (*server, error) {
	b.setUnready("recovering the logs")
	p := &server{broker: b, settings: settings, log: log, env: env.OS(), raftBackend: raftfsm.BoltBackend(), joined: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancelCause(life)
	if err := p.open(); err != nil {
		p.cancel(err)
		_ = p.close(false) // the first error is the one that explains
		return nil, err
	}
	p.makeDataPrivate()
	return p, nil
}

// Addr is the address that the broker advertises for its first listener.
func (b *Broker) Addr() string { return *b.addr.Load() }

// WaitReady returns once the broker serves clients, is current in Raft, the voter set is
// complete and its replicas are in sync. From then on it is safe to restart the next broker.
// It fails for a broker that has stopped.
func (b *Broker) WaitReady(ctx context.Context) error {
	for {
		changed := b.readiness.Next()
		select {
		case <-b.done:
			return cmp.Or(b.err, errStopRequested)
		default:
		}
		if b.unreadyReason() == "" {
			return nil
		}
		select {
		case <-changed:
		case <-b.done:
		case <-ctx.Done():
			return errors.Join(errors.New("not ready: "+b.unreadyReason()), ctx.Err())
		}
	}
}

// Stop hands the broker's partitions and the controller's role to others, answers the requests
// in flight, flushes and returns. It is safe to repeat.
func (b *Broker) Stop() error {
	b.stop(errStopRequested)
	<-b.done
	return b.err
}

// Kill stops the broker as a crash would: it hands nothing over, drops the requests in flight,
// and recovers its logs at the next start. It returns once the ports and directories are free.
func (b *Broker) Kill() {
	b.stop(errKilled)
	<-b.done
}

// Done is closed when the broker has stopped, on request, because it failed, or because it was
// removed from the cluster, which is a clean stop.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Err is why the broker failed. It is nil while it runs, and after a clean stop or Kill.
func (b *Broker) Err() error {
	select {
	case <-b.done:
		return b.err
	default:
		return nil
	}
}
