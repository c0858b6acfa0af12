package replication

import (
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// Partition is this broker's copy of a partition. It has at most one role at a time.
type Partition struct {
	manager *ReplicaManager
	key     metadata.TopicIDPartition
	log     *storage.Log

	// mu is held across every write to the log, so a write belongs to exactly one role. The
	// next five fields change under both Manager.roles and mu; either suffices to read them.
	mu       sync.Mutex
	settings atomic.Pointer[config.Topic]
	state    *metadata.Partition // nil before the first Apply and once retired
	leader   atomic.Pointer[Leader]
	follower *follower
	watchers map[watcher]struct{}
	// suspended replicas have no role until the controller knows that their log is unsound.
	suspended bool
	// corruptionReported says that the controller has been told of the damage that the log has.
	corruptionReported atomic.Bool
	// throttle is nil unless catching up is limited.
	throttle atomic.Pointer[throttle]
}

func keyOf(log *storage.Log) metadata.TopicIDPartition {
	id := log.ID()
	return metadata.TopicIDPartition{Topic: id.TopicID, Partition: id.Partition}
}

func (m *ReplicaManager) addPartition(log *storage.Log) *Partition {
	r := &Partition{manager: m, key: keyOf(log), log: log}
	m.partitions.Store(r.key, r)
	return r
}

func (r *Partition) logger() *zap.Logger {
	return r.manager.log.With(zap.String("topic", r.log.ID().Topic), zap.Int32("partition", r.key.Partition))
}

// currentState is the partition as last applied, and empty for a retired replica.
func (r *Partition) currentState() *metadata.Partition {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == nil {
		return &metadata.Partition{}
	}
	return r.state
}

// flushesBeforeAck reports whether only a flushed log end counts. It is read under mu, where
// it agrees with what the log has stored about itself. An abort marker is flushed on every topic:
// were it lost, the producer's next commit would reveal the aborted records.
func (r *Partition) flushesBeforeAck() bool {
	return r.settings.Load().FlushMessages == 1 || r.log.AbortUnflushed()
}

// isElectable reports whether the controller counts on a broker to hold every committed record.
func isElectable(p *metadata.Partition, broker int32) bool {
	return slices.Contains(p.ISR, broker) || slices.Contains(p.ELR, broker)
}

func (m *ReplicaManager) isElectable(p *metadata.Partition) bool {
	return isElectable(p, m.self.Broker)
}

func (r *Partition) configure(settings *config.Topic, topic *metadata.Topic) error {
	if current := r.settings.Load(); current != nil && *current == *settings {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settings.Store(settings)
	return r.log.Configure(logConfig(settings, topic))
}

func (r *Partition) stop() {
	_ = r.applyState(nil) // only taking a role can fail
}

// applyState takes the role that partition gives this broker, or none for nil. The caller holds
// Manager.roles.
func (r *Partition) applyState(partition *metadata.Partition) error {
	before := r.leader.Load()
	r.mu.Lock()
	r.state = partition
	err := r.switchRole()
	r.mu.Unlock()
	if after := r.leader.Load(); after != before {
		for _, listener := range r.manager.listeners {
			listener(r.log.ID().Topic, r.key.Partition, after)
		}
	}
	return err
}

func (r *Partition) switchRole() error {
	p := r.state
	active := p != nil && p.Leader != metadata.NoBroker && !r.suspended
	if leader := r.leader.Load(); leader != nil {
		if active && leader.epoch == p.LeaderEpoch {
			leader.update(p)
			return nil
		}
		leader.resign()
	}
	if r.follower != nil {
		if active && r.follower.epoch == p.LeaderEpoch {
			return nil
		}
		r.manager.unfollow(r.follower)
		r.follower = nil
	}
	switch {
	case !active:
		return nil
	case p.Leader == r.manager.self.Broker:
		return r.makeLeader()
	default:
		r.follower = r.manager.makeFollower(r)
		return nil
	}
}

// LogEnds tells the controller how long this broker's logs are, for partitions that it knows
// to be leaderless: only then do the logs stand still.
func (m *ReplicaManager) LogEnds(keys []metadata.TopicIDPartition) []metadata.LogEnd {
	var ends []metadata.LogEnd
	for _, key := range keys {
		r := m.partition(key)
		if r == nil {
			continue
		}
		r.mu.Lock()
		if p := r.state; p != nil && p.Leader == metadata.NoBroker && !r.suspended {
			ends = append(ends, r.logEnd())
		}
		r.mu.Unlock()
	}
	return ends
}
