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
// computes the assignment. In a consumer group (consumer*.go and reconcile.go, KIP-848) the
// coordinator computes the assignment, and members follow it through ConsumerGroupHeartbeat. A group
// changes between the two types while it runs (migrate.go). Offsets (offset*.go and transactions.go)
// work the same way for both.
package machine
