// Package journal is the write-ahead log that the partitions of one log directory share, so that one
// sync makes the appends of them all durable.
//
// A log writes its batches to its segments as usual, without syncing them, and adds a copy to its
// [Stream]. The [Journal] gathers the entries of all streams into groups. It uses no timer: whatever
// arrives during one sync is the next group. After a crash, [Recovery] gives each log its entries
// back, and the log writes them to its segments again.
//
// A large append bypasses the journal, so that it is not written twice. The log then syncs its
// segment, and adds only a short entry that says so. Either way it is an entry that advances the log's
// flushed offset, so recovery knows exactly how far each log must reach, and can tell a torn tail
// from corruption.
//
// # Files
//
// The journal is a ring of files that are filled with zeros once and then overwritten, because a sync
// that changes no size or block map needs no commit of the file system's own journal. The manifest
// lists the files, and gives each a new generation whenever it is reused. A file is free once every
// log with entries in it has taken a checkpoint. The ring grows with the rate of writes and the number
// of logs, and shrinks again when it is idle.
//
// The entries of a log that cannot be loaded leave the ring for a file of their own. See [Recovery.Hold].
//
// # Goroutines and locks
//
// Three goroutines run on demand: the writer, the one that maintains the ring, and the one that has
// logs checkpointed. An idle journal has none. Journal.mu guards the journal and its streams. It is
// never held across I/O or a callback.
package journal
