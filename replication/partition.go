package replication

import (
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/throttle"
	"github.com/ikada-io/ikada/storage"
)

// Partition is this broker's replica of a partition. It is the leader, or a follower, or has no role,
// as when the partition is offline. It serves reads in either role.
type Partition struct {
	manager *ReplicaManager
	key     metadata.TopicIDPartition
	topic   string
	// unloaded means that the log was there when the broker started, but could not be loaded.
	unloaded bool
	// These are set once, before anyone but the partition's jobs can find it.
	log     *storage.Log
	workers *logDirWorkers

	// corruptionReported means that the controller has been told of the corruption that the log has.
	corruptionReported atomic.Bool
	// settled means that checkISR has found nothing that time alone could change in the ISR.
	settled       atomic.Bool
	repeatedReads atomic.Pointer[repeatedReads] // nil until a consumer has read
	throttle      atomic.Pointer[throttle.Limits]

	// nextUpdate is what the partition's queued update job will apply, or nil if none is queued.
	nextUpdate atomic.Pointer[partitionUpdate]
	// listenersMu keeps the calls of the leadership listeners in order.
	listenersMu sync.Mutex

	// mu guards the state of the roles. It is held across every append, so that an append belongs to
	// exactly one role.
	mu       sync.Mutex
	watchers map[watcher]struct{}

	// The rest is changed only by the partition's jobs, and under mu. So a job may read it without mu.

	settings atomic.Pointer[config.Topic]
	// state is the partition's metadata. It is nil before the first Apply, and after stop.
	state *metadata.Partition
	// At most one of the two roles is set.
	leader   atomic.Pointer[Leader]
	follower atomic.Pointer[follower]
	// suspended keeps the partition without a role until the controller knows that its log is corrupt.
	suspended bool
	// logOutOfReach means that the log is, or may be, in a directory that is offline. Only jobs use it.
	logOutOfReach bool
}

// KeyOf returns the partition that a log belongs to.
func KeyOf(id storage.ID) metadata.TopicIDPartition {
	return metadata.TopicIDPartition{Topic: id.TopicID, Partition: id.Partition}
}

// setLog gives the partition its log, and lets requests find it.
func (p *Partition) setLog(log *storage.Log) {
	p.log, p.workers = log, p.manager.workersOf(log.LogDir())
	p.corruptionReported.Store(p.isCorrupt())
	p.manager.partitions.Store(p.key, p)
}

func (p *Partition) logger() *zap.Logger {
	return p.manager.log.With(zap.String("topic", p.topic), zap.Int32("partition", p.key.Partition))
}

// isElectable reports whether a broker is in the ISR or among the eligible leader replicas
// (KIP-966), so that the controller counts on it to have every committed record.
func isElectable(state *metadata.Partition, broker int32) bool {
	return slices.Contains(state.ISR, broker) || slices.Contains(state.ELR, broker)
}

// mustFlushBeforeAck reports whether the log's end counts only once it has been flushed. A transaction
// marker is flushed whatever the topic's settings: if it were lost, the producer's next marker would
// decide the transaction instead. So is a gap in a mirror, at which even a killed process would lose the
// rest of the log. The caller holds p.mu.
func (p *Partition) mustFlushBeforeAck() bool {
	settings := p.settings.Load()
	return settings.FlushMessages == 1 || p.log.FlushDue() || p.log.MarkerUnflushed() || settings.Mirror && p.log.GapUnflushed()
}

// configure puts a topic's settings in force. It is called by a job.
//
// With flush.messages=1, the log records on disk that all it has acknowledged is flushed, which lets
// the replica stay electable after a crash. That must never be recorded while it is untrue, so the
// partition starts flushing before the log is told, and stops only after.
func (p *Partition) configure(settings *config.Topic) error {
	if current := p.settings.Load(); current != nil && *current == *settings {
		return nil
	}
	store := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.settings.Store(settings)
	}
	if settings.FlushMessages == 1 {
		store()
	}
	if err := p.log.Configure(logConfig(p.topic, settings)); err != nil {
		return err
	}
	store()
	return nil
}

func logConfig(topic string, c *config.Topic) storage.Config {
	return storage.Config{
		SegmentBytes: c.SegmentBytes, SegmentMs: c.SegmentMs, SegmentJitterMs: c.SegmentJitterMs,
		IndexIntervalBytes: c.IndexIntervalBytes,
		// A mirror follows its source's log start instead, since retention here could delete what the source keeps. A
		// tiered log's leader applies retention to the whole partition, of which compaction would see only the end.
		Delete: c.Delete && !c.Mirror && !c.Tiered, RetentionMs: c.RetentionMs, RetentionBytes: c.RetentionBytes,
		Compact: c.Compact && !c.Tiered, DeleteRetentionMs: c.DeleteRetentionMs, MinDirtyRatio: c.MinDirtyRatio,
		MinCompactionLagMs: c.MinCompactionLagMs, MaxCompactionLagMs: c.MaxCompactionLagMs,
		FlushMessages: c.FlushMessages, FlushMs: c.FlushMs,
		UsesReserve: internaltopic.HasCoordinator(topic), Mirror: c.Mirror,
	}
}

// setThrottle is called by a job, before applyState. A follower may be waiting under the old rate.
func (p *Partition) setThrottle(limits *throttle.Limits) {
	before := p.throttle.Swap(limits)
	if f := p.follower.Load(); f != nil && before.FetchRate() != limits.FetchRate() {
		f.fetching.Refetch()
	}
}

// stop ends the partition's role. It is called by a job, or once no job can run any more.
func (p *Partition) stop() {
	_ = p.applyState(nil) // Only taking a role can fail.
}

// applyState takes the role that state gives this broker, or none for nil. It is called by a job.
func (p *Partition) applyState(state *metadata.Partition) (err error) {
	m, before := p.manager, p.leader.Load()
	if needsRole := p.keepOrEndRole(state); needsRole && state.Leader == m.self.Broker {
		err = p.makeLeader(before)
	} else if needsRole {
		err = p.makeFollower()
	}
	after := p.leader.Load()
	if after != before {
		p.listenersMu.Lock()
		p.tellListeners(after)
		p.listenersMu.Unlock()
	}
	if after != nil {
		m.fetchServer.PartitionChanged(p.key)
	}
	return err
}

// keepOrEndRole stores state, and ends the role unless its epoch goes on. A follower's also ends if it
// must move to another fetcher. It reports whether the partition needs a new role.
func (p *Partition) keepOrEndRole(state *metadata.Partition) (needsRole bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
	online := state != nil && state.Leader != metadata.NoBroker && !p.suspended
	if l := p.leader.Load(); l != nil {
		if online && l.epoch == state.LeaderEpoch {
			l.update(state)
			return false
		}
		l.resign()
	}
	if f := p.follower.Load(); f != nil {
		if online && f.epoch == state.LeaderEpoch && !f.fetching.Misplaced() {
			return false
		}
		f.stop()
	}
	return online
}
