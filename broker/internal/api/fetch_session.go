package api

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

const (
	firstFetchByID = 13
	// A request's session epoch is one of these, or counts the requests of a session.
	epochCreate, epochNoSession = 0, -1
	// maxFetchSessions is for one connection. A consumer needs one.
	maxFetchSessions = 4
	// maxSessionSlots keeps incremental requests from growing a session without end.
	maxSessionSlots = 200_000
	// maxStrayBytes bounds what a session keeps of partitions that it has never read, which anyone can name.
	maxStrayBytes, slotBytes = 1 << 20, 256
)

// fetchSession is the partitions of a fetch. One with an ID lasts from request to request, and
// costs time only for partitions that have news. It belongs to its connection and ends with
// it, so no lock is shared; a client that reconnects starts another, as after an eviction.
type fetchSession struct {
	id, nextEpoch int32
	byID          bool
	watch         *replication.Watch[*fetchSlot]
	slots         map[slotKey]*fetchSlot
	// active lists the slots that the next read visits, in the order of the response.
	active []*fetchSlot
}

// slotKey names a topic either by name or by ID.
type slotKey struct {
	topic     string
	topicID   metadata.TopicID
	partition int32
}

type fetchSlot struct {
	slotKey
	offset                           int64
	leaderEpoch, lastEpoch, maxBytes int32

	cursor            *replication.Cursor[*fetchSlot]
	active, forgotten bool
	result            fetched
	told              bounds // the last that the client got
}

// openFetch applies a request to its session, or to one of its own. A full fetch is answered
// for all of its partitions.
func (s *connection) openFetch(request *kmsg.FetchRequest) (f *fetchSession, full bool, err error) {
	byID := request.Version >= firstFetchByID
	full = request.Version < 7 || request.SessionEpoch == epochCreate || request.SessionEpoch == epochNoSession
	if full {
		s.closeFetchSession(request.SessionID)
		f = &fetchSession{byID: byID, watch: replication.NewWatch[*fetchSlot](), slots: map[slotKey]*fetchSlot{}}
		if request.Version >= 7 && request.SessionEpoch == epochCreate && len(request.Topics) > 0 {
			s.keepFetchSession(f)
		}
	} else {
		i := s.findFetchSession(request.SessionID)
		if i < 0 {
			return nil, false, kerr.FetchSessionIDNotFound
		}
		switch f = s.fetchSessions[i]; {
		case f.nextEpoch != request.SessionEpoch:
			return nil, false, kerr.InvalidFetchSessionEpoch
		case f.byID != byID:
			return nil, false, kerr.FetchSessionTopicIDError
		case len(f.slots) > maxSessionSlots:
			s.closeFetchSession(f.id)
			return nil, false, kerr.FetchSessionIDNotFound
		}
	}
	f.nextEpoch = f.nextEpoch%math.MaxInt32 + 1
	f.update(request.Topics)
	if !full {
		f.forget(request.ForgottenTopics)
	}
	return f, full, nil
}

// keepFetchSession gives f an ID, unless the broker has its fill of sessions.
func (s *connection) keepFetchSession(f *fetchSession) {
	if len(s.fetchSessions) == maxFetchSessions {
		s.closeFetchSession(s.fetchSessions[0].id)
	}
	if s.openFetchSessions.Add(1) > config.FetchSessionSlots.Get(s.settings()) {
		s.openFetchSessions.Add(-1)
		return
	}
	for f.id == 0 || s.findFetchSession(f.id) >= 0 {
		f.id = rand.Int32()
	}
	s.fetchSessions = append(s.fetchSessions, f)
}

func (s *connection) findFetchSession(id int32) int {
	return slices.IndexFunc(s.fetchSessions, func(f *fetchSession) bool { return f.id == id })
}

func (s *connection) closeFetchSession(id int32) {
	if i := s.findFetchSession(id); i >= 0 {
		s.fetchSessions[i].close()
		s.fetchSessions = slices.Delete(s.fetchSessions, i, i+1)
		s.openFetchSessions.Add(-1)
	}
}

func (f *fetchSession) update(topics []kmsg.FetchRequestTopic) {
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			key := slotKey{topic.Topic, topic.TopicID, p.Partition}
			slot := f.slots[key]
			if slot == nil {
				slot = &fetchSlot{slotKey: key, told: unknownBounds}
				f.slots[key] = slot
			}
			slot.offset, slot.maxBytes = p.FetchOffset, p.PartitionMaxBytes
			slot.leaderEpoch, slot.lastEpoch = p.CurrentLeaderEpoch, p.LastFetchedEpoch
			f.activate(slot)
		}
	}
}

func (f *fetchSession) forget(topics []kmsg.FetchRequestForgottenTopic) {
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			key := slotKey{topic.Topic, topic.TopicID, partition}
			if slot := f.slots[key]; slot != nil {
				slot.forgotten = true
				slot.unwatch()
				delete(f.slots, key)
			}
		}
	}
	f.active = slices.DeleteFunc(f.active, func(slot *fetchSlot) bool { return slot.forgotten })
}

func (f *fetchSession) activate(slot *fetchSlot) {
	if !slot.active && !slot.forgotten {
		slot.active, f.active = true, append(f.active, slot)
	}
}

func (f *fetchSession) takeNews() {
	for _, cursor := range f.watch.Take() {
		f.activate(cursor.Owner)
	}
}

func (f *fetchSession) watchLeader(slot *fetchSlot, leader *replication.Leader) {
	if slot.cursor == nil || slot.cursor.Partition() != leader.Partition() {
		slot.unwatch()
		slot.cursor = f.watch.Add(leader.Partition(), slot)
	}
}

func (slot *fetchSlot) unwatch() {
	if slot.cursor != nil {
		slot.cursor.Close()
		slot.cursor = nil
	}
}

func (f *fetchSession) releaseRecords() {
	for _, slot := range f.active {
		slot.result.records.Release()
		slot.result = fetched{}
	}
}

func (f *fetchSession) recordBytes() (total int) {
	for _, slot := range f.active {
		total += slot.result.records.Len()
	}
	return total
}

// answered lists the slots that belong in the response.
func (f *fetchSession) answered(full bool) []*fetchSlot {
	if full {
		return f.active
	}
	return slices.DeleteFunc(slices.Clone(f.active), func(slot *fetchSlot) bool {
		r := &slot.result
		return r.err == nil && !r.diverged && r.records.Len() == 0 && r.bounds == slot.told
	})
}

// hoardsStrays follows a read. Slots that fail stay active.
func (f *fetchSession) hoardsStrays() bool {
	size := 0
	for _, slot := range f.active {
		if slot.cursor == nil {
			size += slotBytes + len(slot.topic)
		}
	}
	return size > maxStrayBytes
}

// settle follows a response, which has taken over the records. Slots that have more to say stay
// active, and those that were just served go last, so that none starves under the size limit.
func (f *fetchSession) settle() {
	var served []*fetchSlot
	waiting := f.active[:0]
	for _, slot := range f.active {
		r := slot.result
		slot.result, slot.told = fetched{}, r.bounds
		switch {
		case r.records.Len() > 0:
			served = append(served, slot)
		case r.err != nil || r.diverged || slot.offset < r.limit:
			waiting = append(waiting, slot)
		default:
			slot.active = false
		}
	}
	waiting = append(waiting, served...)
	f.active = waiting
}

func (f *fetchSession) close() {
	for _, slot := range f.slots {
		slot.unwatch()
	}
}
