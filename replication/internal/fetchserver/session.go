package fetchserver

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ikada-io/ikada/internal/inbuf"
	"github.com/ikada-io/ikada/internal/nonblock"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/ready"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/replication/internal/throttle"
)

// Session is a follower's fetch session, which lasts as long as its connection.
type Session struct {
	server      *Server
	conn        net.Conn
	nonblocking nonblock.Writer
	version     stream.Version
	hello       stream.Hello

	// dropped is set by Drop.
	dropped atomic.Bool

	// Only the reader uses these. quickBytes is the size up to which it sends a response itself.
	reader      *inbuf.Reader
	quickBytes  int
	recordFetch func(now time.Time)

	// credit is how many responses may be sent before another fetch arrives, counting one that is being sent.
	credit atomic.Int32
	// parked means that there is credit, and that nobody is using it. The goroutine that clears it must
	// send a response, or set it again. So responses are built and sent one at a time.
	parked atomic.Bool
	// congested means that no response may be built until the next fetch, even if there is credit.
	congested atomic.Bool
	// owesResponse means that the next fetch is answered at once, with pieces or to measure the latency.
	owesResponse atomic.Bool
	// These three are the reasons to unpark a fetch. Each is set before parked is looked at, and
	// looked at again after parked is set, so none can be missed.
	ready       ready.Queue[*Follower]
	interrupted atomic.Bool // the follower wants a response now, even an empty one
	recheck     atomic.Bool // changed has keys, or a throttle may have ended

	changedMu sync.Mutex
	changed   []metadata.TopicIDPartition // given to PartitionChanged since the last recheck

	wake   chan struct{}          // has a token when the responder may have work
	unsent chan unsentResponse    // has room for one
	large  chan *zerocopy.Message // takes the responses that the reader does not send itself
	done   chan struct{}          // closed by close

	// mu guards the rest, and the state of each Follower. It is never held while the socket is used.
	mu        sync.Mutex
	closed    bool
	followers map[metadata.TopicIDPartition]*Follower
	// awaitingEpoch holds the requests for which this broker's metadata is behind the follower's, or
	// ahead of it. They get no error: they wait until one of the two has caught up.
	awaitingEpoch map[metadata.TopicIDPartition]stream.FetchPartition
	// pendingHighWatermark lists the followers that have records which they do not know to be
	// committed. Unless they have readers, that is not worth a round trip, so they are told at the next interrupt.
	pendingHighWatermark []*Follower
	// throttled lists, oldest first, the followers whose records wait until throttleTimer fires.
	throttled     []*Follower
	throttleTimer throttle.Timer
	tailReads     []partitionRead // memory that buildTailResponse reuses
	pace          pace
	splitReads    []*splitRead
	pipeline      pipeline
}

// unsentResponse is a response of which an appender could write only the first bytes.
type unsentResponse struct {
	message *zerocopy.Message
	written int
}

func newSession(server *Server, conn net.Conn, reader *inbuf.Reader, version stream.Version, hello stream.Hello) *Session {
	return &Session{
		server: server, conn: conn, nonblocking: nonblock.For(conn), reader: reader, version: version, hello: hello,
		pace: newPace(int(hello.ResponseMaxBytes)), large: make(chan *zerocopy.Message),
		wake: make(chan struct{}, 1), unsent: make(chan unsentResponse, 1), done: make(chan struct{}),
		pipeline: pipeline{window: 1}, recordFetch: server.Fetches.Recorder(hello.Follower.Broker),
		followers: map[metadata.TopicIDPartition]*Follower{},
	}
}

// update passes one partition of a fetch to its leader, or keeps it until there is a leader of that
// epoch. The caller holds s.mu.
func (s *Session) update(request stream.FetchPartition, now time.Time) {
	if s.closed {
		return
	}
	key, forget := request.Key, request.Flags&stream.Forget != 0
	f := s.followers[key]
	s.dropSplitRead(f)
	if f != nil && (forget || f.leader.Epoch() != request.LeaderEpoch) {
		f.detach()
		delete(s.followers, key)
		f = nil
	}
	if f == nil {
		if delete(s.awaitingEpoch, key); len(s.awaitingEpoch) == 0 {
			s.awaitingEpoch = nil // A map never shrinks, and after a start it has held every partition.
		}
		if forget {
			return
		}
		if f = s.attach(key, request.LeaderEpoch); f == nil {
			if s.awaitingEpoch == nil {
				s.awaitingEpoch = map[metadata.TopicIDPartition]stream.FetchPartition{}
			}
			s.awaitingEpoch[key] = request
			return
		}
		s.followers[key] = f
	}
	f.update(request, now)
	if !f.highWatermarkPending && f.sentHighWatermark < request.FetchOffset {
		f.highWatermarkPending, s.pendingHighWatermark = true, append(s.pendingHighWatermark, f)
	}
}

// attach returns nil unless this broker leads the epoch, and knows the follower as a replica.
func (s *Session) attach(key metadata.TopicIDPartition, leaderEpoch int32) *Follower {
	leader := s.server.options.Leader(key)
	if leader == nil || leader.Epoch() != leaderEpoch {
		return nil
	}
	f := &Follower{session: s, leader: leader, sentHighWatermark: -1}
	if !leader.Attach(f) {
		return nil
	}
	return f
}

// requestRecheck has the session look again at what waits for metadata or for a throttle.
func (s *Session) requestRecheck() {
	s.recheck.Store(true)
	s.Wake()
}

// recheckWaiting is the answer to requestRecheck. The caller holds s.mu.
func (s *Session) recheckWaiting() {
	for _, f := range s.throttled {
		f.throttled = false
		f.MarkReady()
	}
	s.throttled = nil
	s.changedMu.Lock()
	changed := s.changed
	s.changed = nil
	s.changedMu.Unlock()
	for _, key := range changed {
		if request, waiting := s.awaitingEpoch[key]; waiting {
			s.update(request, time.Now())
		}
	}
}

func (s *Session) unpark() bool { return s.parked.CompareAndSwap(true, false) }

func (s *Session) hasWork() bool {
	return !s.congested.Load() && (!s.ready.IsEmpty() || s.interrupted.Load() || s.recheck.Load() || s.owesResponse.Load())
}

// Wake has the session's own goroutine answer a parked fetch. It may be called under any lock.
func (s *Session) Wake() {
	if s.parked.Load() {
		notify.Poke(s.wake)
	}
}

// TryRespond answers a parked fetch on the calling goroutine, as far as that takes no waiting, and
// leaves the rest to the session's own.
func (s *Session) TryRespond() {
	if !s.unpark() {
		return
	}
	response := s.buildTailResponse()
	if response == nil {
		s.park()
		return
	}
	written, sent := s.nonblocking.TryWrite(response.Bytes)
	if sent {
		s.finishSending(response, nil)
		return
	}
	s.unsent <- unsentResponse{response, written}
	notify.Poke(s.wake)
}

// park leaves whatever there is to send to the session's own goroutine.
func (s *Session) park() {
	s.parked.Store(true)
	if s.hasWork() {
		s.Wake()
	}
}

// runResponder does what other goroutines hand over, until the session is closed.
func (s *Session) runResponder() {
	for {
		select {
		case <-s.done:
			return
		case response := <-s.large:
			s.send(response)
			continue
		case <-s.wake:
		}
		select {
		case rest := <-s.unsent:
			_, err := s.conn.Write(rest.message.Bytes[rest.written:])
			s.finishSending(rest.message, err)
		default:
		}
		if s.unpark() {
			s.respondOrPark(s.send)
		}
	}
}

// respondOrPark answers the fetch if there is anything to send. Since it may wait for the disk and
// the socket, only the session's own goroutines call it.
func (s *Session) respondOrPark(send func(*zerocopy.Message)) {
	for {
		if response := s.buildResponse(); response != nil {
			send(response)
			return
		}
		s.parked.Store(true)
		// Whoever brought work just now found no parked fetch, and has left it to this goroutine.
		if !s.hasWork() || !s.unpark() {
			return
		}
	}
}

func (s *Session) send(response *zerocopy.Message) { s.finishSending(response, response.Send(s.conn)) }

// finishSending must follow each response that has been built.
func (s *Session) finishSending(response *zerocopy.Message, err error) {
	response.Release()
	if err != nil {
		_ = s.conn.Close()
	} else if s.credit.Add(-1) > 0 {
		s.park()
	}
}

// close ends the session, and makes the leaders forget the follower's progress. It is safe to repeat.
func (s *Session) close() {
	_ = s.conn.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	close(s.done)
	s.throttleTimer.Stop()
	for _, f := range s.followers {
		s.dropSplitRead(f)
		f.detach()
	}
	s.followers, s.awaitingEpoch = nil, nil
}
