package partitions

import "slices"

// LeaderNotAnswering is a name by which to select those of the Unknown partitions that cannot be used at all.
const LeaderNotAnswering = "leader-not-answering"

// Matches reports whether the partition is in the named state, which may also be LeaderNotAnswering.
func (p Partition) Matches(state string) bool {
	if state == LeaderNotAnswering {
		return p.Leader != nil && slices.ContainsFunc(p.Replicas, func(r Replica) bool { return r.Broker == *p.Leader && r.Role == NotAnswering })
	}
	return p.Is(State(state))
}
