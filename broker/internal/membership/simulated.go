//go:build sim

package membership

// PeekLeaderTerm is that of raftfsm.Log, for test/sim.
func (c MetadataCache) PeekLeaderTerm() uint64 { return c.log.PeekLeaderTerm() }

// LastRaftIndex returns the index of the last entry in the node's Raft log or snapshot, committed or not.
func (n *Node) LastRaftIndex() uint64 { return n.log.LastIndex() }
