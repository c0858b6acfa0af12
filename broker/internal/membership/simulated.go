//go:build sim

package membership

// PeekLeaderTerm is that of raftfsm.Log, for test/sim.
func (c MetadataCache) PeekLeaderTerm() uint64 { return c.log.PeekLeaderTerm() }
