// Package storage keeps a broker's partitions on disk, each as a segmented log in Kafka's directory
// layout and file formats. It knows nothing of replicas or of the cluster.
//
// The package is not part of Ikada's promised Go API, and may change in any release. Only the
// packages broker and broker/brokertest are promised.
//
// # Main types
//
// A [LogManager] opens the broker's log directories, and creates and deletes logs in them. It holds
// what the settings promise for the whole broker: the limit on open files, the memory and the rate
// of compaction, and the scrubber's rate.
//
// A [LogDir] is one entry of log.dirs. It owns the directory's lock file, clean-shutdown marker,
// disk-space guard and failure state, the sync queue that flushes its logs, and the background work
// on them: the checkpointer, retention, the log cleaner, scrubbing and the removal of deleted logs. The
// cleaners of all directories take turns.
//
// A [Log] is one partition's records. It does the locking and reports failures, and leaves the rest
// to the parts that localLog lists: the offsets, the segments, the leader epochs, the producers'
// state, and what is not yet on the disk. The loader builds those parts from a directory.
//
// new_log.go has the rule by which loading tells a new log from one that has lost its checkpoint.
//
// [LogManager.Move] moves a Log to another LogDir while it stays in use. A futureLog is the copy in the
// making, and move_swap.go has the steps by which it becomes the log.
//
// An [OfflineLog] reads a partition's directory without a broker, for the command-line tools.
//
// # Durability
//
// An append writes to the page cache. With flush.messages=1 it is also added to the directory's journal,
// whose syncs all logs share, and a flush only waits for that. Otherwise, and after a large append, a
// flush syncs the log's segments. Package journal has the details.
//
// A checkpoint syncs the segments, and then replaces the file log.state, which lists them with the
// offsets, leader epochs and producers' state as of their end. That end is the recovery point: loading
// a log replays the journal and reads the batches after that point, and cuts off a torn tail. Replacing
// log.state is also what commits a truncation, a deletion of records or a compaction, and loading
// completes one that a crash interrupted.
//
// # Errors
//
// A failed write or sync fails the whole [LogDir], which is never written again, and so does a
// broken invariant. Corruption that a read finds marks only that log, which replication then repairs
// from another replica. A nearly full disk refuses appends and new logs, and is no failure. Neither is a
// log that cannot be created or loaded: the caller tries again later.
//
// # Locks
//
// Everything is safe for concurrent use. A Log has three locks, taken in the order checkpointMu,
// layoutMu, mu. They may be held across I/O on that log's files, so a slow log holds up only its own
// callers. The locks that logs share (those of LogManager, LogDir, the checkpointer, the work queues
// and the disk guard) come after them, and are never held across I/O. No callback runs under any lock.
//
// Timestamps are Unix milliseconds throughout.
package storage
