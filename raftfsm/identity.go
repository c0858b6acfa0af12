package raftfsm

import (
	"fmt"

	"github.com/ikada-io/ikada/metadata"
)

// The keys of the values that a Store keeps beside Raft's own.
var (
	identityKey  = []byte("ikada.identity")
	nodeStateKey = []byte("ikada.node")
	addressesKey = []byte("ikada.addresses")
)

// Identity says which node, cluster and broker a data directory belongs to. It is in the same file as
// the Raft log and vote, so that none of them can be lost without the others.
type Identity struct {
	Node metadata.NodeID `cbor:"1,keyasint"`
	// Cluster is the cluster ID, and Level the cluster level. Both are zero until the node founds or
	// joins a cluster.
	Cluster string `cbor:"2,keyasint,omitempty"`
	Level   int32  `cbor:"3,keyasint,omitempty"`
	// InitialBrokers is the first value of metadata.Cluster.InitialBrokers on the node that founded
	// the cluster, and 0 on every other.
	InitialBrokers int32 `cbor:"4,keyasint,omitempty"`
	// Broker is the broker ID, or metadata.NoBroker until the first registration.
	Broker       int32                 `cbor:"5,keyasint"`
	ClusterEpoch metadata.ClusterEpoch `cbor:"6,keyasint,omitzero"`
}

// NodeState is what a node remembers from one process to the next, apart from its Identity. It may be
// stored at any cluster level, because a binary that does not know it never reads its key.
type NodeState struct {
	// Starts records the processes that have run on this directory, to detect an older copy of it.
	Starts metadata.StartHistory `cbor:"1,keyasint"`
	// AddressClaimed says that the last process stopped because another cluster expects one of its own
	// members at this node's address.
	AddressClaimed bool `cbor:"2,keyasint,omitempty"`
	// ClusterEpochUnconfirmed says that the node took its cluster epoch from a seed, or from the identity
	// file after its store went missing. Until it has a log, it may still move to another epoch.
	ClusterEpochUnconfirmed bool `cbor:"3,keyasint,omitempty"`
	// LogsVersion is the newest metadata version whose new logs the broker has created. A log of an
	// older partition that is missing counts as lost.
	LogsVersion uint64 `cbor:"4,keyasint,omitempty"`
	// OlderLogsUnflushed says that the stored level has reached version.LevelLastKnownELR, and that the logs from
	// before it have not all been flushed since. A power cut can take such a log away whole.
	OlderLogsUnflushed bool `cbor:"5,keyasint,omitempty"`
}

// Identity returns the identity as last stored.
func (s *Store) Identity() Identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity
}

// UpdateIdentity changes the identity durably.
func (s *Store) UpdateIdentity(change func(*Identity)) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	next := s.identity
	change(&next)
	if next == s.identity {
		return nil
	}
	if err := s.set(identityKey, next); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identity = next
	return nil
}

// NodeState returns the state as last stored.
func (s *Store) NodeState() NodeState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nodeState
}

// UpdateNodeState changes the state durably.
func (s *Store) UpdateNodeState(change func(*NodeState)) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	next := s.nodeState
	change(&next)
	if err := s.set(nodeStateKey, next); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodeState = next
	return nil
}

// Addresses returns what SaveAddresses last stored.
func (s *Store) Addresses() (map[metadata.NodeID]string, error) {
	var addresses map[metadata.NodeID]string
	if err := s.get(addressesKey, &addresses); err != nil {
		return nil, fmt.Errorf("cannot read the saved addresses in %s: %w", s.options.Dir, err)
	}
	return addresses, nil
}

// SaveAddresses stores the nodes' cluster addresses for the next start.
func (s *Store) SaveAddresses(addresses map[metadata.NodeID]string) error {
	return s.set(addressesKey, addresses)
}
