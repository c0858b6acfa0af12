// Package compaction removes the records of a log that a later record with the same key supersedes,
// as Kafka's log cleaner does.
//
// A [Policy] decides whether a log is due, and how many of its segments a round covers. The [Round]
// decides what becomes of each batch, and does no I/O. It first maps each key of the dirty part,
// which no earlier round has covered, to its latest offset. Then it filters every batch from the
// start of the log. A [Job] reads the segments for a round, writes the cleaned segments, and hands
// them to the log through the [Log] interface.
//
// A tombstone or a transaction marker is removed in two steps (KIP-534). One round writes a delete
// horizon into its batch, and a round after that time removes it.
package compaction
