// Package replication runs a broker's replicas. It makes each the leader or the follower that the
// metadata says it is, copies logs from leaders, advances the high watermark and keeps the ISR true.
//
// It is not part of Ikada's promised Go API, and may change in any release. Only the packages broker
// and broker/brokertest are promised.
//
// # Main types
//
// The [ReplicaManager] holds a [Partition] for each log of the broker. Its role is an object that
// lasts for one leader epoch: a [Leader], or a follower, which consumers read with a [FollowerReader].
// A [Watch] works in either role. Once the epoch is over, every call on the role fails, so work that
// began in one epoch can never take effect in another.
//
// The machinery is in internal packages. Package isr decides on the high watermark and the ISR.
// Package stream is the wire format between brokers, fetchserver the leader's end of it, and fetcher
// the follower's.
//
// # The path of a write
//
// [Leader.Append] writes a batch to the log and wakes the followers' waiting fetches. Each follower
// appends the batch and fetches again. Meanwhile the leader and the followers flush it, if the topic
// asks for that, and each follower acknowledges it when its flush has finished. When every replica in
// the ISR has it, the high watermark rises, [Leader.Await] returns, and each Watch of the partition is
// notified. An [AppendBurst] lets many appends share one flush, and one response to each follower.
//
// # Metadata
//
// [ReplicaManager.Apply] turns a change of metadata into one job for each partition that it affects,
// and returns at once. The jobs of one partition run in order, and only they change its role, its
// settings, or the length of its log other than by appending. They run on a few workers for each log
// directory, so a slow disk delays only its own partitions.
//
// # Bad disks
//
// The broker reports its replicas on full and slow disks, and the controller moves their work elsewhere
// (impaired.go). hung_disks.go keeps an operation that never returns from holding up other partitions.
//
// # Locks
//
// No lock that partitions share is held while waiting for a disk or a socket, except the two that
// belong to one replication connection, for which only that connection's goroutines wait.
// Partition.mu is held across an append, but never across a flush. An append itself syncs only when
// it rolls a log's first segment. Locks are taken in this order:
//
//  1. A caller's own lock, such as that of a coordinator's shard; or one of the connection locks,
//     fetchserver's Session.mu (which appenders only try) and fetcher's conn.writeMu.
//  2. Partition.mu, of one partition at a time.
//  3. The locks of package storage; or fetcher's Manager.mu and then fetcher.mu; or fetchserver's
//     Server.mu; or applyProgress.mu.
//  4. The locks of queues and counters, under which no other is taken: those of packages ready,
//     workqueue and throttle, fetchserver's Session.changedMu, batchQueue.mu, logDirWorkers.mu,
//     offlineReplicas.mu and ReplicaManager.workersMu.
//
// Leadership listeners, and callbacks from storage, are called with none of these locks held. The
// listeners run under Partition.listenersMu.
package replication
