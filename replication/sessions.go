package replication

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// processStart turns monotonic times into numbers that an atomic can hold.
var processStart = time.Now()

// fetcherID is one of the connections between a follower and a leader, named by the far broker.
type fetcherID struct{ broker, index int32 }

// followerSessions admits one session a lane.
type followerSessions struct {
	heard sync.Map // broker ID to *atomic.Int64: its last message, since processStart

	mu      sync.Mutex
	closed  bool
	current map[fetcherID]*replicaFetchSession
}

func (s *replicaFetchSession) lane() fetcherID {
	return fetcherID{s.hello.Follower.Broker, s.hello.FetcherIndex}
}

// admit ends the session that s supersedes, or refuses s if it is itself superseded.
func (all *followerSessions) admit(s *replicaFetchSession) (heard *atomic.Int64, admitted bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.closed {
		return nil, false
	}
	if other := all.current[s.lane()]; other != nil {
		a, b := s.hello, other.hello
		if cmp.Or(cmp.Compare(a.Follower.BrokerEpoch, b.Follower.BrokerEpoch), cmp.Compare(a.Serial, b.Serial)) <= 0 {
			return nil, false
		}
		other.close()
	}
	if all.current == nil {
		all.current = map[fetcherID]*replicaFetchSession{}
	}
	all.current[s.lane()] = s
	clock, _ := all.heard.LoadOrStore(s.hello.Follower.Broker, new(atomic.Int64))
	return clock.(*atomic.Int64), true
}

func (all *followerSessions) dismiss(s *replicaFetchSession) {
	s.close()
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.current[s.lane()] == s {
		delete(all.current, s.lane())
	}
}

func (all *followerSessions) closeAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.closed = true
	for _, s := range all.current {
		s.close()
	}
}

// metadataMoved has each session look again at the positions that it could not place.
func (all *followerSessions) metadataMoved() {
	all.mu.Lock()
	sessions := slices.Collect(maps.Values(all.current))
	all.mu.Unlock()
	for _, s := range sessions {
		s.lookAgain()
	}
}

func (all *followerSessions) heardWithin(broker int32, d time.Duration) bool {
	clock, ok := all.heard.Load(broker)
	return ok && time.Since(processStart)-time.Duration(clock.(*atomic.Int64).Load()) <= d
}
