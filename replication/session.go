package replication

import (
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/inbuf"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

const (
	// silenceLimit ends a connection on which a live peer would have spoken many times.
	silenceLimit = 15 * time.Second
	// With one fetch outstanding the socket's buffer is empty, so a reply of this size is
	// written without blocking the producer that completes it.
	inlineReplyBytes = 32 << 10
)

// replicaFetchSession is the leader's end of one follower's connection.
type replicaFetchSession struct {
	manager *ReplicaManager
	conn    net.Conn
	hello   stream.Hello
	watch   *Watch[*followerState]

	// parked says that a fetch awaits news. Whoever clears it owes the reply.
	parked atomic.Bool
	// interrupted asks for the reply now, and stale for another look at unplaced.
	interrupted, stale atomic.Bool

	mu       sync.Mutex
	closed   bool
	writers  sync.WaitGroup
	feeds    map[metadata.TopicIDPartition]*followerState
	unplaced map[metadata.TopicIDPartition]stream.FetchPartition // for epochs that this broker does not lead
	// owed lists feeds whose followers hold records that they do not know to be committed.
	// That alone is not worth a round trip, so it waits for an interrupt.
	owed []*followerState
	// held lists, oldest first, the feeds with news that wait for a throttle, and alarm ends the wait.
	held  []*followerState
	alarm alarm
}

// ServeFollower answers the fetches on conn until either side closes it.
func (m *ReplicaManager) ServeFollower(conn net.Conn) {
	reader := inbuf.NewReader(conn)
	defer reader.Release()
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(silenceLimit))
	hello, err := reader.Next(stream.HelloSize)
	if err != nil {
		return
	}
	s := &replicaFetchSession{
		manager: m, conn: conn, hello: stream.ReadHello(hello), watch: NewWatch[*followerState](),
		feeds:    map[metadata.TopicIDPartition]*followerState{},
		unplaced: map[metadata.TopicIDPartition]stream.FetchPartition{},
	}
	heard, admitted := m.followers.admit(s)
	if !admitted {
		return
	}
	defer m.followers.dismiss(s)
	for err == nil {
		err = s.serve(reader, heard)
	}
	m.log.Debug("a follower's connection ended", zap.Int32("follower", s.hello.Follower.Broker), zap.Error(err))
}

func (s *replicaFetchSession) serve(reader *inbuf.Reader, heard *atomic.Int64) error {
	head, err := reader.Next(stream.CountSize)
	if err != nil {
		return err
	}
	now := time.Now()
	heard.Store(int64(now.Sub(processStart)))
	_ = s.conn.SetDeadline(now.Add(silenceLimit))
	count := int32(binary.BigEndian.Uint32(head))
	s.interrupted.Store(count == stream.Interrupt)
	if count == stream.Interrupt {
		s.offer()
		return nil
	}
	if count < 0 {
		return fmt.Errorf("a fetch has the unknown count %d", count)
	}
	for range count {
		data, err := reader.Next(stream.FetchPartitionSize)
		if err != nil {
			return err
		}
		position := stream.ReadFetchPartition(data)
		if position.Flags&^stream.KnownFlags != 0 {
			return fmt.Errorf("a fetch has the unknown flags %#x", position.Flags)
		}
		s.mu.Lock()
		s.place(position, now)
		s.mu.Unlock()
	}
	if reply := s.replyOrPark(); reply != nil {
		s.send(reply)
	}
	return nil
}

// place gives a position to its partition's leader, or keeps it until there is one.
func (s *replicaFetchSession) place(position stream.FetchPartition, now time.Time) {
	key, leaving := position.Key, position.Flags&stream.Forget != 0
	if s.closed {
		return
	}
	f := s.feeds[key]
	if f != nil && (leaving || f.cursor.leader.epoch != position.LeaderEpoch) {
		f.detach()
		delete(s.feeds, key)
		f = nil
	}
	if f == nil {
		delete(s.unplaced, key)
		if leaving {
			return
		}
		if leader := s.manager.currentLeader(key); leader != nil && leader.epoch == position.LeaderEpoch {
			f = leader.attach(s)
		}
		if f == nil {
			s.unplaced[key] = position
			return
		}
		s.feeds[key] = f
	}
	f.report(position, now)
	if !f.owed && f.toldCommitted < position.FetchOffset {
		f.owed, s.owed = true, append(s.owed, f)
	}
}

// placeWaiting places the positions whose epochs this broker now leads.
func (s *replicaFetchSession) placeWaiting() {
	var due []metadata.TopicIDPartition
	for key, position := range s.unplaced {
		if leader := s.manager.currentLeader(key); leader != nil && leader.epoch == position.LeaderEpoch {
			due = append(due, key)
		}
	}
	slices.SortFunc(due, metadata.TopicIDPartition.Compare) // so that a simulation repeats
	for _, key := range due {
		s.place(s.unplaced[key], time.Now())
	}
}

// offer completes a parked fetch, if there is one and it has news.
func (s *replicaFetchSession) offer() {
	if !s.parked.CompareAndSwap(true, false) {
		return
	}
	switch reply := s.replyOrPark(); {
	case reply == nil:
	case reply.Len() <= inlineReplyBytes:
		s.send(reply)
	case !s.spawn(func() { s.send(reply) }):
		reply.Release()
	}
}

func (s *replicaFetchSession) spawn(task func()) (started bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.writers.Go(task)
	}
	return !s.closed
}

// replyOrPark is for the goroutine that owes the reply. After nil it no longer does.
func (s *replicaFetchSession) replyOrPark() *zerocopy.Message {
	for {
		if reply := s.gather(); reply != nil {
			return reply
		}
		s.parked.Store(true)
		// News that came during the gathering found nothing parked.
		missed := s.watch.hasNews() || s.interrupted.Load() || s.stale.Load()
		if !missed || !s.parked.CompareAndSwap(true, false) {
			return nil
		}
	}
}

func (s *replicaFetchSession) gather() *zerocopy.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stale.Swap(false) {
		s.releaseHeld()
		s.placeWaiting()
	}
	news, interrupted := s.watch.Take(), s.interrupted.Swap(false)
	if s.closed || len(news) == 0 && !interrupted {
		return nil
	}
	b := replyBuilder{session: s, message: zerocopy.New()}
	b.message.Bytes = append(b.message.Bytes, make([]byte, stream.CountSize)...)
	limit := int(s.hello.ResponseMaxBytes)
	b.addNews(news, true, limit)
	if b.count > 0 {
		// Replicas that are catching up yield, but get enough not to starve.
		limit = min(limit, b.message.Len()+int(s.hello.PartitionMaxBytes))
	}
	b.addNews(news, false, limit)
	if interrupted {
		b.addOwed()
	}
	if b.err != nil {
		s.manager.log.Warn("could not read for a follower", zap.Error(b.err))
		_ = s.conn.Close()
	}
	if b.err != nil || b.count == 0 && !interrupted {
		b.message.Release()
		return nil
	}
	binary.BigEndian.PutUint32(b.message.Bytes, b.count)
	return b.message
}

func (s *replicaFetchSession) send(reply *zerocopy.Message) {
	defer reply.Release()
	if err := reply.Send(s.conn); err != nil {
		_ = s.conn.Close()
	}
}

// close forgets the follower's progress. It is safe to repeat.
func (s *replicaFetchSession) close() {
	_ = s.conn.Close()
	s.mu.Lock()
	s.closed = true
	s.alarm.stop()
	for _, f := range s.feeds {
		f.detach()
	}
	s.feeds, s.unplaced = nil, nil
	s.mu.Unlock()
	s.writers.Wait()
}
