// Package remote copies partitions to an object store, and reads them from there. It is behind backups, restores and
// tiered storage (KIP-405). Package backup adds the metadata and the groups' offsets.
//
// # Objects
//
// A partition's objects are in the directory topics/TOPIC_ID/PARTITION, and are never overwritten. A segment holds
// batches, in chunks that are downloaded one at a time. A manifest lists the newest segments, and the pages that list
// the others. Each name begins with the leader epoch in which the object was written.
//
// The cluster's metadata has one metadata.RemoteLog for each partition, which names its manifest. An upload counts once
// the controller has committed that record, which it does only for the present leader. So the store needs no locks or
// conditional writes, and a broker starts without asking it anything.
//
// # The work of a leader
//
// The Service looks at each partition that the broker leads, at intervals and without a request to the store
// (situation.go). If anything is due, it runs a round (round.go), which uploads new batches, applies retention, copies
// inherited segments, commits the record, and only then deletes local records. Objects that the record no longer needs
// are deleted once a snapshot of the metadata no longer needs them either (garbage.go).
//
// Batches from the last stable offset on go to tail segments, which only a restore reads. They are uploaded again
// when their transactions have been decided, so that every other segment lists all of its aborted transactions.
//
// # Reads
//
// A fetch never waits for the store. It takes what the cache has, or starts a download and is woken at its end.
package remote
