package broker

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/diagnostics"
	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/broker/internal/loglevel"
	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/preflight"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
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
	// Logger gets the broker's log. Nil discards it. A level that an operator sets on the running broker, as with
	// 'ikada broker loggers', takes the place of the logger's own.
	Logger *zap.Logger
}

// Broker is one running broker.
type Broker struct {
	addr atomic.Pointer[string]
	// stop cancels the context of the running server, with the cause errStopRequested or errKilled.
	stop context.CancelCauseFunc
	done chan struct{}
	err  error // set before done is closed

	mu      sync.Mutex
	unready string
	// obstacle, unless it is nil, adds the cause to unready. It must not block.
	obstacle  func() error
	readiness notify.Signal
}

var (
	errStopRequested = errors.New("the broker was stopped")
	errKilled        = errors.New("the broker was killed")
)

// Start checks the settings, locks and recovers the data directories and binds the ports. The
// broker then finds its cluster in the background, and refuses clients' connections until it has.
// WaitReady waits for that.
//
// The brokers of one process share its limit on open files, and Start fails if that is too low for one
// more. While the process has no file descriptor to spare, Start waits for one, as a running broker does.
func Start(c Config) (*Broker, error) { return startOn(env.OS(), raftfsm.BoltBackend(), c) }

// startOn is Start on the given file system and network.
func startOn(machine env.Env, raftBackend raftfsm.Backend, c Config) (*Broker, error) {
	return startTuned(machine, raftBackend, tuning{}, c)
}

// tuning is what the simulation may change in a broker, apart from its machine and its settings.
type tuning struct {
	// foundingLevel and snapshotEntries are as in membership.Options.
	foundingLevel   int32
	snapshotEntries uint64
	// tuneStorage may change the options with which the logs are opened.
	tuneStorage func(*storage.Options)
	// onOpen is given each server before it runs.
	onOpen func(*server)
	// simulatedStore takes the place of the object stores' clients.
	simulatedStore func(url string) (objectstore.Store, error)
	// withoutLagSamples leaves out the sampling of groups' lag, whose requests follow the order of maps.
	withoutLagSamples bool
}

func startTuned(machine env.Env, raftBackend raftfsm.Backend, tuned tuning, c Config) (*Broker, error) {
	log, logLevels := loglevel.Wrap(cmp.Or(c.Logger, zap.NewNop()))
	log, recentLog := diagnostics.Record(log)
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
	options := serverOptions{settings: settings, log: log, logLevels: logLevels, recentLog: recentLog, raftBackend: raftBackend, usesOSFiles: onOS(machine), tuning: tuned}
	options.dirGuard = logdirs.NewGuard(machine.FS, settings.Node(), log.Named("storage"))
	machine.FS = options.dirGuard
	if options.descriptors, options.env, err = joinBudget(machine, options.usesOSFiles, settings, log); err != nil {
		return nil, err
	}
	if err := preflight.Check(preflight.Options{Env: options.env, RaftBackend: raftBackend, Settings: settings, Environment: c.Environment}); err != nil {
		options.descriptors.Close()
		return nil, err
	}
	ctx, stop := context.WithCancelCause(context.Background())
	context.AfterFunc(ctx, func() { options.descriptors.StopWaitingIn(shortagePatience) })
	b := &Broker{stop: stop, done: make(chan struct{})}
	s, err := b.openServer(ctx, options)
	if err != nil {
		options.descriptors.Close()
		return nil, err
	}
	go func() {
		defer close(b.done)
		defer options.descriptors.Close()
		for b.err = s.runWatched(); errors.Is(b.err, membership.ErrSuperseded); b.err = s.runWatched() {
			if s, b.err = b.openServer(ctx, options); b.err != nil {
				return
			}
		}
	}()
	return b, nil
}

// openServer returns a server that is ready to run. If it fails, nothing is left open.
func (b *Broker) openServer(ctx context.Context, options serverOptions) (*server, error) {
	b.setUnready("recovering the logs")
	s := &server{serverOptions: options, broker: b}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	if err := s.open(); err != nil {
		s.cancel(err)
		_ = s.close(false) // The first error is the one that explains the failure.
		return nil, err
	}
	s.makeDataPrivate()
	if s.onOpen != nil {
		s.onOpen(s)
	}
	return s, nil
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

// Stop does a controlled shutdown. It transfers the broker's leaderships and the controller's role
// to other brokers, answers the requests in flight, flushes the logs and returns. It is safe to repeat.
// If a disk hangs, it gives up on the flush after five seconds, and returns an error.
func (b *Broker) Stop() error {
	b.stop(errStopRequested)
	<-b.done
	return b.err
}

// Kill stops the broker as a crash would: it transfers no leadership, drops the requests in flight,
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
