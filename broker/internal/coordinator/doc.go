// Package coordinator is the runtime that the group and transaction coordinators share.
//
// A coordinator keeps its state in a compacted internal topic (see package internaltopic). Each key,
// such as a group ID, hashes to one partition of that topic, and the broker that leads the
// partition is the key's coordinator.
//
// # Types
//
// A [Runtime] serves one internal topic. For each partition that this broker leads it runs a
// [Shard], which lasts for one leader epoch. The Shard owns the partition's [Log], a lock, a timer
// and the background goroutines. The state itself is in a [Machine], which the coordinator supplies.
//
// # Life of a shard
//
// On election, the shard's goroutine replays the whole log into a new Machine. Requests wait
// briefly for that, and then get COORDINATOR_LOAD_IN_PROGRESS. On resignation the Machine is
// discarded, and waiting requests get NOT_COORDINATOR.
//
// A request runs on its caller's goroutine, in three steps:
//
//  1. [Runtime.For] finds the loaded Machine for the key.
//  2. [Shard.Update] takes the shard's lock. Under it, the Machine decides and appends its records,
//     so the log has the changes in the order in which they were made.
//  3. [Shard.AwaitCommitted] waits, with no lock held, until the high watermark has passed what the
//     answer depends on. No client is shown state that a later coordinator could lack.
//
// A failed append leaves the log unchanged, so the Machine discards that one change and the shard
// stays loaded. An append that succeeded can be lost only through a change of leader, and that
// unloads the shard.
//
// # Locks
//
// Runtime.mu guards only the map of shards, and no other lock is taken under it. Shard.mu comes
// before the locks of the partition in package replication. The append is the only I/O under
// Shard.mu: followers are served, and the log is synced, by other goroutines.
//
// # Adding a coordinator
//
// Add its topic to package internaltopic, implement Machine, and subscribe its Runtime to
// leadership changes in package broker.
package coordinator
