package replication

import (
	"github.com/ikada-io/ikada/internal/zerocopy"
)

// replyBuilder fills one reply to a follower, for the holder of session.mu.
type replyBuilder struct {
	session *replicaFetchSession
	message *zerocopy.Message
	count   uint32
	err     error
}

func (b *replyBuilder) add(f *followerState, maxBytes int, always bool) {
	if f.answered || b.err != nil {
		return
	}
	if b.err = f.answer(b.message, maxBytes, always); f.answered {
		b.count++
	}
}

func (b *replyBuilder) addNews(news []*Cursor[*followerState], inSync bool, limit int) {
	for _, cursor := range news {
		f := cursor.Owner
		switch room := limit - b.message.Len(); {
		case f.inSync != inSync:
		case room <= 0 && b.count > 0:
			cursor.queue()
		case inSync:
			b.add(f, max(1, min(room, int(b.session.hello.PartitionMaxBytes))), false)
		default:
			b.addCatchingUp(f, max(1, min(room, int(b.session.hello.PartitionMaxBytes))))
		}
	}
}

func (b *replyBuilder) addOwed() {
	s := b.session
	still := s.owed[:0]
	for _, f := range s.owed {
		leader := f.cursor.leader
		if f.position.FetchOffset == leader.LogEndOffset() && leader.HighWatermark() > f.toldCommitted {
			b.add(f, 1, true)
		}
		// An answered feed is listed again, if need be, by its next position.
		if f.owed = !f.answered && leader.IsCurrent() && f.toldCommitted < f.position.FetchOffset; f.owed {
			still = append(still, f)
		}
	}
	clear(s.owed[len(still):])
	s.owed = still
}
