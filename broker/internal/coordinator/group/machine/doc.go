// Package machine is the group coordinator's state machine for one partition of __consumer_offsets.
// It does no I/O, starts no goroutine and reads no clock, so tests can drive it from a seed.
//
// # Using it
//
// The owner replays the log through [Machine.Apply] and calls [Machine.Start]. From then on, each
// request and each timer is one [Step], which concerns one group. The owner calls [Machine.Begin],
// calls one request method or [Step.Wake], appends [Step.Records] to the log, reports that with
// [Step.Appended], and calls [Step.Finish].
//
// A group keeps the last stored value of each of its record keys beside its live state. If the log
// rejects a step's records, the step is undone by rebuilding the group from those values, exactly as
// a new coordinator would build it.
//
// # Group types
//
// A classic group (classic*.go) rebalances through JoinGroup and SyncGroup, and one of its members
// computes the assignment. In the other types the coordinator computes the assignment, and members
// follow it through heartbeats. They share their epochs and reconciliation (modern*.go and
// reconcile.go), and differ in what they assign:
//
//   - A consumer group (consumer*.go, KIP-848) gives each partition to one member.
//   - A share group (share.go, KIP-932) gives each partition to one or more members.
//   - A Streams group (streams*.go, KIP-1071) gives out the active and standby tasks of a topology.
//
// A group changes between classic and consumer while it runs (migrate.go), and between classic and
// Streams while it is empty. Offsets (offsets*.go and transactions.go) work the same way for these three.
package machine
