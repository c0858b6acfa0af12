package journal

import "slices"

// A change of leader gives each idle log an entry of the kind Epochs, and nothing else. If each such log had to take
// a checkpoint before its file could be freed, a failover of many partitions would make the busy ones wait. So the
// journal writes that entry again instead, which touches none of the log's files.

// epochsRun describes the entries of the kind Epochs with which a stream ends.
type epochsRun struct {
	// first is the sequence of the oldest, and payload is that of the newest.
	first   uint64
	payload []byte
}

// firstCovered returns the sequence of the oldest entry that e stands for.
func (e *Entry) firstCovered() uint64 {
	if e.Kind == Epochs {
		return e.Sequence - uint64(e.End.Offset)
	}
	return e.Sequence
}

// addEpochs queues an entry of the kind Epochs, and keeps the payload. The caller holds journal.mu.
func (s *Stream) addEpochs(payload []byte) {
	sequence := s.latest.Sequence + 1
	if s.epochs == nil {
		s.epochs = &epochsRun{first: sequence}
	}
	s.epochs.payload = append(s.epochs.payload[:0], payload...)
	s.add(Entry{Kind: Epochs, End: End{Offset: int64(sequence - s.epochs.first)}}, payload)
	if s.needsOnlyEpochs() {
		groups := s.journal.queue.groups
		groups[len(groups)-1].progress[s.group.index].replaced = sequence - 1
	}
}

func (s *Stream) needsOnlyEpochs() bool { return s.epochs != nil && s.checkpointed+1 >= s.epochs.first }

func (q *queue) isRenewing() bool {
	return slices.ContainsFunc(q.groups, func(g *group) bool { return g.renews })
}

// renewOrList renews the entries behind the pins where it can, and returns the other pins that still hold.
func (j *Journal) renewOrList(pins []pin) (others []pin) {
	for _, p := range pins {
		j.mu.Lock()
		switch s, q := p.stream, &j.queue; {
		case !p.holds():
		case !s.needsOnlyEpochs() || q.isFull():
			others = append(others, p)
		default:
			s.addEpochs(s.epochs.payload)
			q.groups[len(q.groups)-1].renews = true
		}
		j.mu.Unlock()
	}
	return others
}
