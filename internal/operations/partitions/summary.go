package partitions

// Counts has the number of partitions in each state. A partition counts for every state that it is in.
type Counts struct {
	Offline         int `json:"offline"`
	Unknown         int `json:"unknown" doc:"Partitions that may be worse off than the other counts say."`
	UnderMinISR     int `json:"under_min_isr"`
	UnderReplicated int `json:"under_replicated"`
	Reassigning     int `json:"reassigning"`
	NotPreferred    int `json:"not_preferred"`
}

// Summary describes several partitions together, such as those of a topic.
type Summary struct {
	// State is the most serious one.
	State  State
	Counts Counts
	// Bytes is the size of one replica of each partition, and StoredBytes that of all replicas. Each is nil
	// unless all of its parts are known.
	Bytes, StoredBytes *int64
}

// Summarize adds partitions up.
func Summarize(partitions []Partition) Summary {
	s := Summary{State: Healthy, Bytes: new(int64), StoredBytes: new(int64)}
	counters := map[State]*int{
		Offline: &s.Counts.Offline, Unknown: &s.Counts.Unknown, UnderMinISR: &s.Counts.UnderMinISR, UnderReplicated: &s.Counts.UnderReplicated,
		Reassigning: &s.Counts.Reassigning, NotPreferred: &s.Counts.NotPreferred, Healthy: new(int),
	}
	for _, p := range partitions {
		if p.State.Severity() > s.State.Severity() {
			s.State = p.State
		}
		for _, state := range p.Conditions {
			*counters[state]++
		}
		s.Bytes = plus(s.Bytes, p.Bytes)
		for _, r := range p.Replicas {
			if r.Bytes != nil || r.Role != Adding { // A new replica's log may not exist yet.
				s.StoredBytes = plus(s.StoredBytes, r.Bytes)
			}
		}
	}
	return s
}

// plus adds to a sum in place, or returns nil if either is unknown.
func plus(sum, more *int64) *int64 {
	if sum == nil || more == nil {
		return nil
	}
	*sum += *more
	return sum
}
