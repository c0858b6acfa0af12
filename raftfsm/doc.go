// Package raftfsm replicates the metadata Image with hashicorp/raft. It decides nothing: the
// leader proposes records, and every node applies them.
//
// A node's ID is both its Raft server ID and its Raft address, so a node may move, and one that
// lost its disk is a stranger rather than a voter that forgot its votes.
package raftfsm

import "errors"

var (
	// ErrStale is a proposal that was not applied, because the term or the Image had changed.
	ErrStale = errors.New("the proposal was based on outdated metadata")

	errClosed        = errors.New("the metadata log is closed")
	errUnknownRecord = errors.New("it holds a record of no known type")
)
