package replication

import "github.com/ikada-io/ikada/metadata"

// LogEnds tells the controller how long this broker's logs are, so that it can elect the longest when
// a partition has no electable replica (KIP-966's unclean recovery). It answers only for partitions
// that it knows to be leaderless, because only their logs stand still.
func (m *ReplicaManager) LogEnds(keys []metadata.TopicIDPartition) []metadata.LogEnd {
	var ends []metadata.LogEnd
	for _, key := range keys {
		p := m.Partition(key)
		if p == nil {
			continue
		}
		// Reading a corrupt log may wait for the disk, so the state is compared instead of held.
		if state := p.stateIfLeaderless(); state != nil {
			if end := p.logEnd(state.LeaderEpoch); p.stateIfLeaderless() == state {
				ends = append(ends, end)
			}
		}
	}
	return ends
}

func (p *Partition) stateIfLeaderless() *metadata.Partition {
	if !p.lockUnlessHung() {
		return nil
	}
	defer p.mu.Unlock()
	if p.state == nil || p.state.Leader != metadata.NoBroker || p.suspended {
		return nil
	}
	return p.state
}

// logEnd counts a corrupt log up to its last batch that can be read. Shorter replicas can then fetch
// its tail, before it is repaired from them. It counts at least up to its high watermark, because a
// shorter leader would give committed offsets to other records.
func (p *Partition) logEnd(leaderEpoch int32) metadata.LogEnd {
	end := metadata.LogEnd{Key: p.key, LeaderEpoch: leaderEpoch, LastEpoch: p.log.LatestEpoch(), Offset: p.log.LogEndOffset()}
	if end.CorruptOffset, end.Corrupt = p.log.FirstCorruptOffset(); end.Corrupt && end.CorruptOffset < end.Offset {
		end.Offset = max(p.readableEnd(end.CorruptOffset, end.Offset), p.log.HighWatermark())
		end.LastEpoch = p.log.EpochAt(end.Offset)
	}
	return end
}

// readableEnd returns the end of the last batch that can be read between a corrupt offset and the log
// end, or else the corrupt offset. It looks back from the end in growing steps, so that it reads little.
func (p *Partition) readableEnd(corrupt, end int64) int64 {
	const readBytes = 1 << 20
	for back := int64(1); end-back >= corrupt; back *= 2 {
		reached := end - back
		for more := true; more; {
			batches, _ := p.log.Read(reached, end, readBytes, true) // A read that fails is empty.
			reached, more = max(reached, batches.Next()), batches.Len() > 0
			batches.Release()
		}
		if reached > end-back {
			return reached
		}
	}
	return corrupt
}
