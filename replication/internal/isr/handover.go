package isr

import "slices"

// A write with acks=1 is normally acknowledged once the leader has it, so a change of leader can
// lose it. During a handover it is acknowledged only when every replica that the controller could
// elect has it too.

// AppendedForLeaderAck notes that the last append asked only for the leader's acknowledgement.
func (t *Tracker) AppendedForLeaderAck() { t.leaderAckEnd = t.end }

// BeginHandover is safe to repeat. What the log already holds may still be acknowledged at once.
func (t *Tracker) BeginHandover() {
	if !t.handingOver {
		t.handingOver, t.released = true, t.end
	}
}

// EndHandover goes back to acknowledging what the leader alone has.
func (t *Tracker) EndHandover() { t.handingOver = false }

// LeaderAckLimit is the offset up to which writes with acks=1 may be acknowledged.
func (t *Tracker) LeaderAckLimit() int64 {
	if t.handingOver {
		return min(t.counted, t.released)
	}
	return t.counted
}

// Lacks reports, during a handover, whether a replica may lack an acknowledged record. A member of
// the ISR must also have reached the start of the epoch, since it may have been behind when the
// previous leader handed over.
func (t *Tracker) Lacks(broker int32) bool {
	f := t.follower(broker)
	if f == nil {
		return false
	}
	return t.holds(f) < t.required() || t.Counts(broker) && t.holds(f) < t.epochStart
}

// holds is how far a follower's log is known to reach whenever it can be elected.
func (t *Tracker) holds(f *follower) int64 { return max(f.end, t.highWatermark) }

// required is what a follower must have, beyond the high watermark, to lose nothing as leader.
func (t *Tracker) required() int64 {
	if !t.handingOver {
		return 0
	}
	return min(t.leaderAckEnd, t.released)
}

// release raises released to the lowest log end of the replicas that can be elected. Unlike the
// high watermark, it does not wait for the ISR to meet the minimum.
func (t *Tracker) release() {
	lowest := t.end
	for i := range t.followers {
		if f := &t.followers[i]; t.Counts(f.id) || slices.Contains(t.partition.Eligible, f.id) {
			lowest = min(lowest, t.holds(f))
		}
	}
	t.released = max(t.released, lowest)
}
