// Package controller runs the cluster's controller on whichever broker leads the Raft metadata log,
// much as Kafka's quorum controller does (KIP-631). It has three parts:
//
//   - Package decide holds the decisions: pure functions from an Image and a request to records.
//   - Package client sends requests to the controller, and defines the operations.
//   - This package is the runtime, which does the waiting and the network calls.
//
// Every broker has a [Controller]. When its node wins a Raft election, the Controller creates an
// activeController, which holds all the state of that term and is discarded when the term ends.
// Nothing but the metadata and a hint about overdue heartbeats passes to the next controller.
//
// A request is decoded, any facts that its decision needs from other brokers are collected, and the
// decision is queued for the writer. The writer runs the queued decisions one after another on one
// draft, proposes their records as a single Raft entry, and answers once that is applied. It is the
// only source of records and never waits for a broker.
//
// The active controller also runs these tasks, which queue decisions in the same way:
//
//   - heartbeat.go fences and unfences brokers according to the heartbeatTracker.
//   - unreachable.go ends the session of a late broker whose machine no other broker can reach.
//   - quorum.go adds, promotes, demotes and removes Raft members.
//   - unclean_recovery.go elects leaders for partitions that have no live replica in the ISR or ELR.
//   - reassignments.go completes reassignments once their new replicas are in sync.
//   - impaired.go moves leaders away from full and slow disks.
//   - periodic.go drains brokers, repairs and rebalances, and elects preferred leaders.
//
// The only lock is activeController.mu. It is never held during a network call or a Raft proposal.
package controller
