package simulation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"syscall"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/dynconfig"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

const (
	simDataDir  = "/data"
	simDiskSize = 1 << 40
)

// machine is the part of a broker that survives a restart: its ID, its node ID and its disk.
type machine struct {
	*sim
	id      int32
	node    metadata.NodeID
	disk    *memfs.FS
	process *simProcess // nil while it is down
	// lostUnnoticed says that the machine has lost data, and that the controller may not know yet.
	lostUnnoticed bool
}

// simProcess is one run of a broker. It has a real LogManager and a real ReplicaManager, which it starts
// and stops in the same order as package broker does.
type simProcess struct {
	*machine
	incarnation string
	ctx         context.Context
	cancel      context.CancelFunc
	tasks       sync.WaitGroup

	logManager *storage.LogManager
	self       *metadata.Broker
	manager    *replication.ReplicaManager
	logs       map[metadata.TopicIDPartition]*storage.Log

	image     atomic.Pointer[metadata.Image]
	contact   atomic.Pointer[time.Time]
	unapplied metadata.Delta
	calls     []*simCall

	following, applying, joined, wantsLive bool
	// unfinished counts the changes of metadata that the replicas are still applying.
	unfinished int
	// logsChanged is set when the step may create or remove a log.
	logsChanged bool
	// doomed is set when the process dies in the middle of a step. Its goroutines run on to the end of the
	// step, but whatever they do is discarded.
	doomed atomic.Bool
	// silent is set when the machine loses power, so that the process does not even close its connections.
	silent bool

	leadersMu sync.Mutex
	leaders   map[string]*replication.Leader // by directory name
}

func (m *machine) replaceDisk() {
	m.node, m.disk = metadata.NodeID(fmt.Sprintf("node-%d-%d", m.id, len(m.nodes))), memfs.New(simDiskSize)
	m.nodes[m.node] = m
}

func (m *machine) boot() {
	if m.process != nil {
		return
	}
	m.note("broker %d starts", m.id)
	p := &simProcess{machine: m, incarnation: fmt.Sprint(m.serial), leaders: map[string]*replication.Leader{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.image.Store(metadata.NewImage())
	p.contact.Store(&time.Time{})
	m.process = p
	var err error
	p.logManager, err = storage.Open(storage.Options{
		Dirs: []string{simDataDir}, FS: m.disk, Rand: env.SeededRand(0), Logger: p.logger(), OnFailure: p.diskFailed, OnCorruption: p.onCorruption,
		// The odd nanoseconds keep these timers apart.
		CleanerBackoff: 900*time.Millisecond + 1, RetentionCheckInterval: 1700*time.Millisecond + 37,
		CleanerMemory: 1 << 16, ScrubBytesPerSecond: oneOf(m.clock, int64(0), 1<<60),
	})
	m.require(err == nil, "broker %d cannot open its store: %v", m.id, err)
	p.followLog()
	p.beat()
	p.every(500*time.Millisecond, p.beat)
	p.register()
}

func (p *simProcess) logger() *zap.Logger { return p.log.With(zap.Int32("broker", p.id)) }

func (p *simProcess) alive() bool { return p.process == p }

// ask is clock.post for an action that is dropped if the process has ended by then.
func (p *simProcess) ask(task string, run func()) {
	p.post(fmt.Sprint(p.id, " ", task), func() {
		if p.alive() {
			run()
		}
	})
}

// soon runs an action of the process after a while, unless it has ended by then.
func (p *simProcess) soon(run func()) {
	p.after(p.latency(), func() {
		p.when(func() bool { return !p.paused[p.id] }, func() {
			if p.alive() {
				run()
			}
		})
	})
}

func (p *simProcess) Image() *metadata.Image { return p.image.Load() }

func (p *simProcess) ControllerContact() time.Time { return *p.contact.Load() }

func (p *simProcess) register() {
	request := decide.RegisterRequest{Registration: decide.Registration{
		Broker:      metadata.Broker{ID: p.id, Node: p.node, Incarnation: p.incarnation, MinLevel: 1, MaxLevel: version.MaxLevel},
		LogsVersion: math.MaxUint64, // so a log that was never made counts as lost
		CleanEpoch:  p.logManager.CleanShutdownEpoch(),
	}}
	for _, log := range p.logManager.Logs() {
		if log.FlushedAllAcknowledged() {
			request.Registration.FlushedAll = append(request.Registration.FlushedAll, keyOfLog(log))
		}
	}
	request.Registration = request.Registration.ForLevel(p.Image().Cluster().Level)
	request.Replaces = decide.ReplacedEpoch(p.Image(), request.Registration.Broker)
	p.request(p.ctx, decisionOf(decide.Register, request), func(err error) {
		if p.self = p.Image().BrokerByNode(p.node); err != nil || p.self == nil || p.self.Incarnation != p.incarnation {
			p.after(300*time.Millisecond, func() { p.soon(p.register) })
		} else if p.logManager.Start() == nil {
			if p.journaled {
				p.logManager.EnableJournal()
			}
			p.soon(func() { p.tasks.Go(p.startReplication) })
		}
	})
}

func keyOfLog(log *storage.Log) metadata.TopicIDPartition {
	return metadata.TopicIDPartition{Topic: log.ID().TopicID, Partition: log.ID().Partition}
}

func (p *simProcess) startReplication() {
	var err error
	p.manager, err = replication.Start(p.ctx, replication.Options{
		Self: p.self, Logs: p.logManager, Cluster: p, Controller: p, Settings: p.settings, Logger: p.logger(),
		DynamicSettings: dynconfig.New(p.settings, p.id).For, SimulationYield: p.awaitTurn,
	})
	p.ask("started", func() {
		p.soon(func() {
			if err != nil {
				p.exit(err)
				return
			}
			p.manager.SubscribeLeadership(p.onLeadershipChange)
			p.unapplied.All = true
			p.apply()
		})
	})
}

func (p *simProcess) scheduleApply() {
	if p.joined && !p.applying {
		p.applying = true
		p.soon(p.apply)
	}
}

func (p *simProcess) apply() {
	change := p.unapplied
	p.unapplied, p.applying = metadata.Delta{}, false
	if p.Image().Broker(p.id).Epoch != p.self.Epoch {
		p.failing[p] = true
		p.exit(errors.New("the delayed registration of a dead node has taken its ID"))
		return
	}
	image := p.Image()
	p.unfinished++
	p.manager.Apply(image, change)
	p.tasks.Go(func() {
		err := p.manager.AwaitApplied(p.ctx, image.Version())
		p.ask(fmt.Sprint("applied ", image.Version()), func() { p.soon(func() { p.finishApply(image, err) }) })
	})
}

func (p *simProcess) finishApply(image *metadata.Image, err error) {
	if err != nil {
		p.exit(err)
		return
	}
	if p.unfinished--; !p.joined {
		p.joined, p.wantsLive, p.lostUnnoticed, p.logsChanged = true, true, false, true
		p.beat()
		if p.Image() != image {
			p.scheduleApply()
		}
	}
}

// refreshLogs brings p.logs up to date after a step.
func (p *simProcess) refreshLogs() {
	if !p.logsChanged {
		return
	}
	p.logsChanged = false
	p.logs = map[metadata.TopicIDPartition]*storage.Log{}
	for _, log := range p.logManager.Logs() {
		p.logs[keyOfLog(log)] = log
	}
}

func (p *simProcess) awaitTurn(task string, key metadata.TopicIDPartition) {
	turn := make(chan struct{})
	p.ask(fmt.Sprint(task, key), func() {
		p.soon(func() {
			p.logsChanged = p.logsChanged || task == "apply" || task == "remove"
			close(turn)
		})
	})
	select {
	case <-turn:
	case <-p.ctx.Done():
	}
}

func (p *simProcess) onLeadershipChange(topic string, partition int32, leader *replication.Leader) {
	p.leadersMu.Lock()
	defer p.leadersMu.Unlock()
	p.leaders[dirName(topic, partition)] = leader
}

func dirName(topic string, partition int32) string { return fmt.Sprint(topic, "-", partition) }

// leaderOf is nil unless the process believes that it leads the partition.
func (p *simProcess) leaderOf(l *partitionModel) *replication.Leader {
	if !p.joined || p.doomed.Load() || p.logs[l.key] == nil {
		return nil
	}
	p.leadersMu.Lock()
	defer p.leadersMu.Unlock()
	return p.leaders[l.dir]
}

func (p *simProcess) onCorruption(log *storage.Log) {
	p.ask("corruption in "+log.Dir(), func() {
		if p.joined {
			p.soon(func() { p.manager.OnCorruption(log) })
		}
	})
}

func (p *simProcess) diskFailed(_ *storage.LogDir, err error) {
	p.ask("failure", func() { p.soon(func() { p.exit(err) }) })
}

// exit ends a process that has met a fatal error, and restarts it later. Only an injected fault may cause one.
func (p *simProcess) exit(cause error) {
	p.require(p.failing[p], "broker %d exits: %v", p.id, cause)
	// The cause stays out of the history, because it names whichever of several parallel writes failed first.
	p.note("broker %d exits", p.id)
	p.kill()
	p.after(p.upTo(3*time.Second), p.boot)
}

// kill simulates kill -9: the page cache survives, and the connections close.
func (p *simProcess) kill() {
	p.doomed.Store(true)
	running := p.disk
	p.disk = running.Kill()
	running.SetHook(func(memfs.Op, string) error { return syscall.EIO })
	p.end(0)
}

// stop simulates SIGTERM, and so a controlled shutdown.
func (p *simProcess) stop() {
	if !p.joined {
		p.kill()
		return
	}
	p.wantsLive = false
	finish := func() {
		if p.alive() {
			p.note("broker %d has stopped", p.id)
			p.end(p.self.Epoch)
			p.disk = p.disk.Kill()
		}
	}
	p.manager.PrepareControlledShutdown(withoutWaiting)
	decision := decisionOf(decide.ControlledShutdown, decide.ControlledShutdownRequest(decide.IDAndEpochOf(p.self)))
	p.message(route{p.id, quorumHost}, func() {
		p.quorum.prepareTransfers(decision, func() {
			if p.alive() {
				p.request(p.ctx, decision, func(error) { finish() })
			}
		})
	})
	p.after(4*time.Second, finish)
}

func (p *simProcess) end(cleanEpoch int64) {
	p.process = nil
	if manager := p.manager; manager != nil {
		p.tasks.Go(manager.Close)
		synctest.Wait()
	}
	p.cancel()
	p.tasks.Wait()
	_ = p.logManager.Close(cleanEpoch) // it leaves no marker if it fails
	if !p.silent {
		p.quorum.noticeRefusal(p.machine)
	}
}
