package raftfsm

import "github.com/ikada-io/ikada/metadata"

var nodeStateKey = []byte("ikada.node")

// NodeState is what a node remembers from one process to the next. A binary that predates it
// never reads its key, so it is stored at every cluster level.
type NodeState struct {
	Starts metadata.StartHistory `cbor:"1,keyasint"`
	// AddressClaimed says that the last process stopped because another cluster has a member at
	// its address.
	AddressClaimed bool `cbor:"2,keyasint,omitempty"`
	// ClusterEpochUnconfirmed says that the node took its generation from a seed, or from the enrolment
	// of a store that was missing, and may change it until it has a log.
	ClusterEpochUnconfirmed bool `cbor:"3,keyasint,omitempty"`
	// LogsVersion is a version of the metadata for all of whose partitions the logs have been made.
	LogsVersion uint64 `cbor:"4,keyasint,omitempty"`
}

// NodeState is the state as last stored.
func (s *Store) NodeState() NodeState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nodeState
}

// UpdateNodeState changes the state, durably.
func (s *Store) UpdateNodeState(change func(*NodeState)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.nodeState
	change(&next)
	if err := s.set(nodeStateKey, next); err != nil {
		return err
	}
	s.nodeState = next
	return nil
}
