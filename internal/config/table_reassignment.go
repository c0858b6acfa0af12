package config

import (
	"math"
	"time"
)

// Leader election, balancing and replication throttles. All of these can change while a broker runs.
var (
	AutoLeaderRebalance = define(sectionBalance, "auto.leader.rebalance.enable", boolean, "true",
		"Whether preferred leaders are elected at intervals, and soon after a returning broker is back in sync.")
	LeaderImbalanceCheckInterval = define(sectionBalance, "leader.imbalance.check.interval.seconds", duration(long(1), time.Second), "300",
		"How often preferred leaders are elected.")
	BalanceEnable = define(sectionBalance, "cluster.balance.enable", boolean, "false",
		"Whether the controller evens out replicas, leaders and bytes by itself, and replaces the replicas of a broker that stays dead.")
	BalanceInterval = define(sectionBalance, "cluster.balance.interval.ms", longMillis(1), "300000",
		"How often the controller checks the balance.")
	BalanceDeadBroker = define(sectionBalance, "cluster.balance.dead.broker.ms", longMillis(1), "900000",
		"How long a broker must be down before its replicas are reassigned, if cluster.balance.enable is true.")
	BalanceThrottle = define(sectionBalance, "cluster.balance.bytes.per.second", long(0), "52428800",
		"The throttle of the reassignments that the controller starts by itself, including those that follow an UnregisterBroker request. With 0 they are not throttled.")

	LeaderThrottleRate = define(sectionThrottle, "leader.replication.throttled.rate", long(1), noLimit,
		"The bytes per second that a broker sends to followers that are catching up, for its replicas in leader.replication.throttled.replicas.")
	FollowerThrottleRate = define(sectionThrottle, "follower.replication.throttled.rate", long(1), noLimit,
		"The bytes per second that a broker fetches while catching up, for its replicas in follower.replication.throttled.replicas.")
	LogDirMoveRate = define(sectionThrottle, "replica.alter.log.dirs.io.max.bytes.per.second", long(1), noLimit,
		"The bytes per second that a broker copies, in all, to move replicas between its log directories.")

	LeaderThrottledReplicas = throttleList("leader.replication.throttled.replicas",
		"The replicas that are held to leader.replication.throttled.rate while they lead.")
	FollowerThrottledReplicas = throttleList("follower.replication.throttled.replicas",
		"The replicas that are held to follower.replication.throttled.rate while they follow.")
)

// Unthrottled is the rate of a throttle that is not set.
const Unthrottled = math.MaxInt64
