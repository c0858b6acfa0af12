// Package raftfsm replicates the cluster's metadata with hashicorp/raft. It corresponds to KRaft's
// metadata log (KIP-595) and snapshots (KIP-630), though not in their formats. It makes no decisions:
// the controller, which runs on the Raft leader, proposes records, and every node applies them to
// its metadata.Image.
//
// This package is not part of Ikada's promised Go API, and may change in any release. Only packages
// broker and broker/brokertest are promised.
//
// # Main types
//
// [Store] is a node's metadata directory: its [Identity], its peers' addresses, and Raft's log, vote
// and snapshot. A [Backend] holds the bytes. [Log] runs Raft on a Store, over a [Network].
// [Subscription] delivers each new Image. [OfflineState] and [Backup] are the metadata without a
// running Log, for backups and quorum recovery.
//
// # The path of a change
//
// [Log.Propose] appends one entry with the records, the term and the Image version on which they were
// decided (entry.go). Once it is committed, the state machine on each node (fsm.go) applies it, unless
// that term or version is no longer current, and wakes the subscriptions.
//
// # Node IDs
//
// A node's ID is both its Raft server ID and its Raft address, and the Network resolves it. So a node
// may change its address. The ID is kept with the log and the vote, so a node that has lost its disk
// returns as a new node, and never as a voter that has forgotten its vote.
//
// # Additions to the library
//
// transport.go and election.go make failover faster, and work around faults of hashicorp/raft.
// install_snapshot.go lets a follower go on with any leader after a snapshot.
// applied.go protects committed entries from a quorum that was restored from older copies. While a node's
// disk hangs, announced_leader.go finds the leader, and ahead.go keeps the Image current. compact.go bounds
// the size of the log.
package raftfsm
