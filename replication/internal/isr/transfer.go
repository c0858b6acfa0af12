package isr

import "slices"

// A write with acks=1 is normally acknowledged once the leader has it, so a change of leader can
// lose it. During a leadership transfer it is acknowledged only when every replica that the
// controller could elect has it too.

// AppendedForLeaderAck notes that the last append asked only for the leader's acknowledgement.
func (t *Tracker) AppendedForLeaderAck() { t.leaderAckEnd = t.end }

// InheritLeaderAcks takes over the writes with acks=1 of the same leader's previous epoch.
func (t *Tracker) InheritLeaderAcks(before *Tracker) {
	t.leaderAckEnd = min(before.leaderAckEnd, t.end)
}

// BeginTransfer starts a leadership transfer, and is safe to repeat. What the log already holds may
// still be acknowledged at once.
func (t *Tracker) BeginTransfer() {
	if !t.transferring {
		t.transferring, t.transferAckLimit = true, t.end
	}
}

// EndTransfer goes back to acknowledging what the leader alone has.
func (t *Tracker) EndTransfer() { t.transferring = false }

// LeaderAckLimit is the offset up to which writes with acks=1 may be acknowledged.
func (t *Tracker) LeaderAckLimit() int64 {
	if t.transferring {
		return min(t.storedEnd, t.transferAckLimit)
	}
	return t.storedEnd
}

// MayLackAcknowledged reports, during a transfer, whether a replica may lack an acknowledged record.
// One that can be elected must also have reached the start of the epoch, because nothing says which
// records of earlier epochs were acknowledged.
func (t *Tracker) MayLackAcknowledged(broker int32) bool {
	f := t.follower(broker)
	if f == nil {
		return false
	}
	return t.knownEnd(f) < t.requiredForTransfer() || t.isElectable(broker) && t.knownEnd(f) < t.epochStartOffset
}

func (t *Tracker) isElectable(broker int32) bool {
	return t.InMaximalISR(broker) || slices.Contains(t.partition.ELR, broker)
}

// knownEnd is how far a follower's log reaches if the follower can be elected at all. An electable
// replica has every committed record, even while it is not connected.
func (t *Tracker) knownEnd(f *follower) int64 { return max(f.end, t.highWatermark) }

// requiredForTransfer is how far a follower's log must reach for it to lose no write with acks=1 if
// it became the leader. It is 0 outside a transfer.
func (t *Tracker) requiredForTransfer() int64 {
	if !t.transferring {
		return 0
	}
	return min(t.leaderAckEnd, t.transferAckLimit)
}

// raiseTransferAckLimit raises the limit to the lowest log end of the replicas that can be elected.
// Unlike the high watermark, it does not wait for the ISR to meet min.insync.replicas.
func (t *Tracker) raiseTransferAckLimit() {
	lowest := t.end
	for i := range t.followers {
		if f := &t.followers[i]; t.isElectable(f.id) {
			lowest = min(lowest, t.knownEnd(f))
		}
	}
	t.transferAckLimit = max(t.transferAckLimit, lowest)
}
