package peer

import (
	"container/list"
	"net"
	"sync"
)

// maxWaiting bounds the descriptors that strangers can hold. A log that cannot open a file stops the broker.
const maxWaiting = 512

// lobby holds the callers that have not greeted yet. When it is full the one that has waited longest
// is hung up on, so silent callers cannot keep a member out.
type lobby struct {
	mu      sync.Mutex
	waiting list.List
}

func (l *lobby) enter(caller net.Conn) (leave func(), evicted net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() >= maxWaiting {
		evicted = l.waiting.Remove(l.waiting.Front()).(net.Conn)
		_ = evicted.Close()
	}
	place := l.waiting.PushBack(caller)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(place)
	}, evicted
}
