// Package decide holds the controller's decisions. A decision is a function that reads a request
// and a [Draft] of the metadata, writes records to the draft, and returns the reply. It plays the
// part of the control managers in Kafka's quorum controller (KIP-631).
//
// The package does no I/O, starts no goroutine, takes no lock and reads neither the clock nor a
// global random source; the linter enforces this. Whatever a decision must know beyond the Image,
// such as the time, expired heartbeat sessions or the log ends of replicas, is collected beforehand
// by package controller and passed in. The same input therefore always gives the same records, and
// decisions are tested with tables.
//
// Any request may arrive twice, because a client cannot always know what became of its first
// attempt. [Once] gives a repeated admin request its first answer. Every decision must still be safe
// to repeat, because a broker's own requests have no ID, and answers are remembered only for a while.
//
// Where to start reading:
//
//   - partition_change.go has the rules for a partition's leader, ISR and ELR (eligible leader
//     replicas, KIP-966). All changes to a partition go through it.
//   - register.go, restart.go, fence.go and controlled_shutdown.go follow a broker process through its life.
//   - leadership_transfer.go makes planned changes of leader safe for acks=1.
//   - impaired.go moves work away from the replicas on full and slow disks.
//   - unclean_recovery.go elects a leader when no replica in the ISR or ELR is left, and crashed_elr.go
//     when only crashed ones are.
//   - reassign.go checks requests for reassignments, and reassigner.go carries them out.
//   - plan.go and automatic.go choose the reassignments that drain, repair and balance the cluster.
//   - quorum.go chooses the Raft voters.
//
// The request and reply types cross the network, so their CBOR keys must never change.
package decide
