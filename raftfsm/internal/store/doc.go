// Package store keeps what Raft must not lose: its log, its term and vote, and its latest snapshot.
//
// A [Backend] provides the raw storage. Package boltstore is the one that brokers run on, and package
// memstore is for tests on an in-memory file system. A [Store] adds to either what hashicorp/raft and
// bbolt lack, because a node that has silently lost a vote or an entry can break Raft's safety:
//
//   - checksums over every entry, value and snapshot header (store.go, snapshots.go);
//   - write marks, which detect a lost write that left a valid file behind (write_marks.go);
//   - a check of everything that Raft will rely on, before it starts (verify.go);
//   - workarounds for the library (raft.go), and a way to stop it after a failure (halt.go).
//
// The lock order is Store.replacingSnapshot, then writeMarksFile.mu.
package store
