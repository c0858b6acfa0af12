// Package txn is the transaction coordinator (KIP-98). It also hands out producer IDs, and writes
// transaction markers to the partitions that this broker leads.
//
// [Coordinator] keeps the state of each transactional ID in __transaction_state. Package coordinator
// provides the shards, with their loading, locking and timers. Package state has the transitions.
//
// # Life of a transaction
//
//  1. InitProducerID gives the producer its ID and epoch, and fences any earlier producer.
//  2. AddPartitions records each partition before the producer writes to it. The partition's leader
//     checks that with VerifyOrAddPartitions, which in transaction version 2 also does the adding
//     (KIP-890).
//  3. EndTxn stores PrepareCommit or PrepareAbort, and returns once that record is committed.
//  4. A goroutine sends the marker to the leader of every partition until each has committed it, and
//     then stores CompleteCommit or CompleteAbort. After a failover, the next coordinator starts this
//     step again.
//
// Verification and markers travel between brokers as a [PeerRequest] on the cluster port, not as
// Kafka requests. [MarkerWriter] appends a marker once it has reached the partition's leader.
//
// # Locks
//
// The shard's lock is never held while markers are sent or a producer ID is fetched.
// [ProducerIDManager] has a lock of its own, under which no other is taken.
package txn
