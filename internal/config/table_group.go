package config

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// DeadLetterTopicKey is the group setting that names a share group's dead-letter topic.
const DeadLetterTopicKey = "errors.deadletterqueue.topic.name"

// DeadLetterCopyKey is the group setting that has the keys and values of records copied to that topic.
const DeadLetterCopyKey = "errors.deadletterqueue.copy.record.enable"

// These are the brokers' settings for the names of dead-letter topics, and for creating them.
const (
	DeadLetterPrefixKey     = "errors.deadletterqueue.topic.name.prefix"
	DeadLetterAutoCreateKey = "errors.deadletterqueue.auto.create.topics.enable"
)

// groupOnly adds a setting that groups override, and whose default no broker can change.
func groupOnly[T any](groupName string, k kind[T], fallback string, assign func(*Group, T), doc string) Key[T] {
	return register(groupRow(groupName, nil, fallback, assign, doc), k)
}

// perGroup adds a setting that groups override under groupName, with a broker-level default under
// "group." and that name.
func perGroup[T any](groupName string, k kind[T], fallback string, assign func(*Group, T), doc string) Key[T] {
	return register(groupRow(groupName, []name{{key: "group." + groupName}}, fallback, assign, doc), k)
}

func groupRow[T any](groupName string, names []name, fallback string, assign func(*Group, T), doc string) *setting {
	row := &setting{section: sectionGroup, groupName: groupName, names: names, fallback: fallback, doc: doc}
	if assign != nil {
		row.assignGroup = func(g *Group, value any) { assign(g, value.(T)) }
	}
	return row
}

// ignoredForGroups adds a Kafka group setting that tunes Kafka's internals and changes nothing a client can see.
func ignoredForGroups[T any](groupName string, k kind[T], fallback, cause string) Key[T] {
	return register(&setting{section: sectionGroupIgnored, groupName: groupName, fallback: fallback, doc: cause}, k)
}

// fixedForGroups adds a Kafka group setting that is accepted only with the value that describes what Ikada does.
func fixedForGroups[T any](groupName string, k kind[T], only, cause string) Key[T] {
	return register(&setting{section: sectionGroupFixed, groupName: groupName, fallback: only, doc: cause}, k)
}

// atLeast adds the broker's setting that bounds a group's value from below.
func (k Key[T]) atLeast(key, fallback string) Key[T] {
	k.least = k.bound(key, fallback, "The least "+k.groupName+" that a group may set.")
	return k
}

// atMost adds the broker's setting that bounds a group's value from above.
func (k Key[T]) atMost(key, fallback string) Key[T] {
	k.most = k.bound(key, fallback, "The greatest "+k.groupName+" that a group may set.")
	return k
}

// bound adds a setting that takes the same kind of value as k.
func (k Key[T]) bound(key, fallback, doc string) *setting {
	same := kind[T]{k.wireType, k.allowed, func(text string) (T, string, bool) {
		value, normal, ok := k.parse(text)
		return value.(T), normal, ok
	}}
	return define(sectionGroupBounds, key, same, fallback, doc).setting
}

// membershipKeys are the settings that every type of group but the classic one has.
type membershipKeys struct{ sessionTimeout, heartbeatInterval Key[time.Duration] }

// membership adds the settings of a Membership for one type of group.
func membership(groupType string, of func(*Group) *Membership) (keys membershipKeys) {
	bounded := func(key string, lowest int64, fallback, least, most string, assign func(*Membership, time.Duration), doc string) Key[time.Duration] {
		return perGroup(groupType+"."+key, millis(lowest), fallback, func(g *Group, v time.Duration) { assign(of(g), v) }, doc).
			atLeast("group."+groupType+".min."+key, least).atMost("group."+groupType+".max."+key, most)
	}
	keys.sessionTimeout = bounded("session.timeout.ms", 1, "45000", "45000", "60000",
		func(m *Membership, v time.Duration) { m.SessionTimeout = v },
		"How long a member may send no heartbeat before it is removed.")
	keys.heartbeatInterval = bounded("heartbeat.interval.ms", 1, "5000", "5000", "15000",
		func(m *Membership, v time.Duration) { m.HeartbeatInterval = v },
		"How often a member sends a heartbeat.")
	bounded("assignment.interval.ms", 0, "0", "0", "15000",
		func(m *Membership, v time.Duration) { m.AssignmentInterval = v },
		"The least time between two computations of the group's assignment.")
	ignoredForGroups(groupType+".assignor.offload.enable", boolean, "false", "Ikada always computes an assignment within the heartbeat that needs it")
	return keys
}

// memberships is in the order of the fields of Group.
var memberships = [...]membershipKeys{
	membership("consumer", func(g *Group) *Membership { return &g.Consumer }),
	membership("share", func(g *Group) *Membership { return &g.Share.Membership }),
	membership("streams", func(g *Group) *Membership { return &g.Streams.Membership }),
}

// Share groups.
var (
	_ = perGroup("share.record.lock.duration.ms", millis(1000), "30000",
		func(g *Group, v time.Duration) { g.Share.RecordLockDuration = v },
		"How long a member has to acknowledge a record before it is delivered again.").
		atLeast("group.share.min.record.lock.duration.ms", "15000").atMost("group.share.max.record.lock.duration.ms", "60000")
	_ = perGroup("share.delivery.count.limit", whole[int32](kmsg.ConfigTypeInt, 2, 25), "5",
		func(g *Group, v int32) { g.Share.DeliveryCountLimit = v },
		"How many times a record is delivered before the group gives it up.").
		atLeast("group.share.min.delivery.count.limit", "2").atMost("group.share.max.delivery.count.limit", "10")
	_ = perGroup("share.partition.max.record.locks", whole[int32](kmsg.ConfigTypeInt, 100, 10_000), "2000",
		func(g *Group, v int32) { g.Share.MaxRecordLocks = v },
		"How many records of one partition may be in flight.").
		atLeast("group.share.min.partition.max.record.locks", "100").atMost("group.share.max.partition.max.record.locks", "4000")
	_ = groupOnly("share.auto.offset.reset", offsetReset, "latest",
		func(g *Group, v OffsetReset) { g.Share.AutoOffsetReset = v },
		"Where the group starts in a partition that it has not read before.")
	_ = groupOnly("share.isolation.level", oneOf("read_uncommitted", "read_committed"), "read_uncommitted",
		func(g *Group, v string) { g.Share.ReadCommitted = v == "read_committed" },
		"Whether the records of open and aborted transactions are delivered.")
	_ = groupOnly("share.renew.acknowledge.enable", boolean, "true",
		func(g *Group, v bool) { g.Share.RenewEnabled = v },
		"Whether a member may renew its lock on a record.")
	_ = groupOnly(DeadLetterTopicKey, anyText, "",
		func(g *Group, v string) { g.Share.DeadLetterTopic = v },
		"The topic that gets a record for each one that a share group rejects or gives up. Its name cannot start with two underscores.").describedEmpty()
	_ = groupOnly(DeadLetterCopyKey, boolean, "false",
		func(g *Group, v bool) { g.Share.DeadLetterCopy = v },
		"Whether that record has the original's key and value, besides the headers that say where the original is.")

	ShareGroupMaxSize = define(sectionGroups, "group.share.max.size", integer(1), "200",
		"The maximum number of members of a share group.")
	MaxShareSessions = define(sectionGroups, "group.share.max.share.sessions", integer(1), "2000",
		"The maximum number of share sessions on this broker. A share consumer has one on each broker that it reads from.")
	DeadLetterTopicPrefix = define(sectionGroups, DeadLetterPrefixKey, anyText, "dlq.",
		"What the name of a dead-letter topic must start with. If it is empty, any name will do.").changesLive()
	DeadLetterAutoCreate = define(sectionGroups, DeadLetterAutoCreateKey, boolean, "false",
		"Whether a dead-letter topic that does not exist is created.").changesLive()
)

// Streams groups.
var (
	_ = perGroup("streams.num.standby.replicas", integer(0), "0",
		func(g *Group, v int32) { g.Streams.StandbyReplicas = v },
		"How many standby tasks each stateful task has.").atMost("group.streams.max.standby.replicas", "2")
	_ = perGroup("streams.initial.rebalance.delay.ms", millis(0), "3000",
		func(g *Group, v time.Duration) { g.Streams.InitialRebalanceDelay = v },
		"How long an empty group waits for more members before its first assignment.")
	_ = perGroup("streams.task.offset.interval.ms", millis(1), "60000",
		func(g *Group, v time.Duration) { g.Streams.TaskOffsetInterval = v },
		"How often a member reports how far it has restored its tasks.").atLeast("group.streams.min.task.offset.interval.ms", "15000")
	_ = perGroup("streams.acceptable.recovery.lag", long(0), "10000",
		func(g *Group, v int64) { g.Streams.AcceptableRecoveryLag = v },
		"The lag in records up to which a member counts a warm-up task as caught up. It is only passed on to the members.")
	_ = perGroup("streams.num.warmup.replicas", integer(0), "2", nil,
		"The most warm-up tasks that a group may have. It has no effect: like Kafka 4.4, Ikada assigns none.").
		atMost("group.streams.max.warmup.replicas", "20")
	_ = perGroup("streams.rack.aware.assignment.tags", listOf(anyText), "",
		func(g *Group, v []string) { g.Streams.RackAwareTags = v },
		"The client tags across whose values standby tasks are spread. The first five count, which is as many as a client can have.")
	_ = fixedForGroups("streams.assignor.name", anyText, "sticky", "Ikada has one task assignor")

	StreamsGroupMaxSize = define(sectionGroups, "group.streams.max.size", integer(1), "2147483647",
		"The maximum number of members of a Streams group.")
)
