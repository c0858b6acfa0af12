package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/internal/version"
)

// The lists are the keys that a binary of level 2 accepts as overrides, so they never change.
func TestOnlyWhatLevel2KnowsIsStoredAtLevel2(t *testing.T) {
	for scope, known := range map[Scope]string{
		OfBroker: `
			auto.leader.rebalance.enable cluster.balance.bytes.per.second cluster.balance.dead.broker.ms cluster.balance.enable
			cluster.balance.interval.ms compression.type follower.replication.throttled.rate leader.imbalance.check.interval.seconds
			leader.replication.throttled.rate log.cleaner.delete.retention.ms log.cleaner.max.compaction.lag.ms
			log.cleaner.min.cleanable.ratio log.cleaner.min.compaction.lag.ms log.cleanup.policy log.flush.interval.messages
			log.flush.interval.ms log.index.interval.bytes log.message.timestamp.after.max.ms log.message.timestamp.before.max.ms
			log.message.timestamp.type log.retention.bytes log.retention.hours log.retention.minutes log.retention.ms log.roll.hours
			log.roll.jitter.hours log.roll.jitter.ms log.roll.ms log.segment.bytes message.max.bytes min.insync.replicas
			replica.alter.log.dirs.io.max.bytes.per.second unclean.leader.election.enable`,
		OfTopic: `
			cleanup.policy compression.gzip.level compression.lz4.level compression.type compression.zstd.level delete.retention.ms
			file.delete.delay.ms flush.messages flush.ms follower.replication.throttled.replicas index.interval.bytes
			leader.replication.throttled.replicas local.retention.bytes local.retention.ms max.compaction.lag.ms max.message.bytes
			message.timestamp.after.max.ms message.timestamp.before.max.ms message.timestamp.type min.cleanable.dirty.ratio
			min.compaction.lag.ms min.insync.replicas preallocate remote.log.copy.disable remote.log.delete.on.disable
			remote.storage.enable retention.bytes retention.ms segment.bytes segment.index.bytes segment.jitter.ms segment.ms
			unclean.leader.election.enable`,
		OfGroup: "",
	} {
		var stored []string
		for key, row := range scope.rows() {
			overridable := scope != OfBroker || row.dynamic() && row != CordonedLogDirs.setting // That has a level of its own.
			value := row.fallback
			if row.unset {
				value = "1"
			}
			if overridable && CheckLevel(scope, map[string]string{key: value}, version.LevelAddedSettings-1) == nil {
				stored = append(stored, key)
			}
		}
		assert.ElementsMatch(t, strings.Fields(known), stored)
	}
}
