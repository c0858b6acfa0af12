package fetchserver

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/inbuf"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/replication/internal/throttle"
	"github.com/ikada-io/ikada/storage"
)

// Leader is one leader epoch of one partition, as the Server needs it. The methods of the first
// group must take no lock, because an appender to another partition may be calling them.
type Leader interface {
	Epoch() int32
	// EpochStartOffset is the log end offset at which the epoch began.
	EpochStartOffset() int64
	// IsCurrent reports whether the epoch still lasts. What was read from Log counts only if it does
	// afterwards, since a former leader's log may be truncated.
	IsCurrent() bool
	HighWatermark() int64
	Log() *storage.Log
	// FlushesAll reports whether the partition has flush.messages=1.
	FlushesAll() bool
	// SendRate is the throttle for a follower that is out of sync, or config.Unthrottled.
	SendRate(broker int32) int64

	// Attach makes f the broker's only Follower, which the leader from then on marks ready after each
	// append. It fails if the broker is not a replica, or if a later process of it is attached.
	Attach(f *Follower) bool
	// Detach makes the leader forget the progress of f, if that is still attached.
	Detach(f *Follower)
	// IsAttached reports whether f is attached and the epoch still lasts.
	IsAttached(f *Follower) bool
	// RecordFetch tells the leader where the log of f stands. It fails unless IsAttached.
	RecordFetch(f *Follower, progress Progress, now time.Time) (status Status, ok bool)
	// InMaximalISR reports whether the high watermark waits for a broker.
	InMaximalISR(broker int32) bool
}

// Progress is what a fetch or an acknowledgement says about a follower's log.
type Progress struct {
	LogStartOffset, FetchOffset int64
	// DurableOffset is how much of the log counts, and is the same as the leader's. It is at most
	// FetchOffset, and stream.NoOffset if none does.
	DurableOffset int64
	// HasReaders means that the leader must mark the Follower ready whenever the high watermark rises.
	HasReaders bool
}

// Status is what the leader knows about a follower.
type Status struct {
	InMaximalISR bool
	// Electable means that the follower is in the ISR or the ELR.
	Electable bool
}

// Options configure a Server. Every field is required.
type Options struct {
	// Leader returns the partition's leader if this broker leads it, and otherwise nil.
	Leader func(key metadata.TopicIDPartition) Leader
	// Routines is given every goroutine that the Server starts. They end after Close.
	Routines *sync.WaitGroup
	Logger   *zap.Logger
}

// Server answers the fetches of all of a broker's followers.
type Server struct {
	ctx     context.Context
	options Options
	buckets throttle.Buckets

	// Followers says when each follower last sent anything, and Fetches when that was last a fetch.
	Followers, Fetches *stream.Contacts

	mu       sync.Mutex
	closed   bool
	sessions map[fetcherID]*Session
}

// fetcherID names one of the num.replica.fetchers connections of a follower.
type fetcherID struct{ broker, index int32 }

// New returns a Server. The caller ends ctx and then calls Close.
func New(ctx context.Context, options Options) *Server {
	return &Server{ctx: ctx, options: options, Followers: stream.NewContacts(), Fetches: stream.NewContacts(), sessions: map[fetcherID]*Session{}}
}

// Serve answers the fetches on conn until either side closes it.
func (srv *Server) Serve(conn net.Conn, version stream.Version) {
	reader := inbuf.NewReader(conn)
	defer reader.Release()
	defer func() { _ = conn.Close() }()
	deadline := stream.Deadline{Conn: conn}
	deadline.Extend(time.Now())
	hello, err := reader.Next(stream.HelloSize)
	if err != nil {
		return
	}
	s := newSession(srv, conn, reader, version, stream.ReadHello(hello))
	if !srv.register(s) {
		return
	}
	defer srv.unregister(s)
	recordContact := srv.Followers.Recorder(s.hello.Follower.Broker)
	// A follower interrupts for as long as it is receiving, so this also keeps a long write alive.
	onProgress := func() {
		now := time.Now()
		recordContact(now)
		deadline.Extend(now)
	}
	onProgress()
	reader.OnProgress(onProgress)
	for err == nil {
		err = s.serveNext()
	}
	srv.options.Logger.Debug("a follower's connection ended", zap.Int32("follower", s.hello.Follower.Broker), zap.Error(err))
}

// register makes s its fetcher's session and closes the one before it, so that a delayed fetch on an
// old connection cannot pass for progress. It fails if s is itself the older of the two.
func (srv *Server) register(s *Session) bool {
	// Whoever closes s in turn must wait until the session before it is closed too.
	s.mu.Lock()
	defer s.mu.Unlock()
	srv.mu.Lock()
	previous := srv.sessions[s.fetcherID()]
	accepted := !srv.closed && (previous == nil || s.supersedes(previous))
	if accepted {
		srv.sessions[s.fetcherID()] = s
		srv.options.Routines.Go(s.runResponder)
	}
	srv.mu.Unlock()
	if accepted && previous != nil {
		previous.close()
	}
	return accepted
}

func (s *Session) fetcherID() fetcherID {
	return fetcherID{s.hello.Follower.Broker, s.hello.FetcherIndex}
}

func (s *Session) supersedes(other *Session) bool {
	a, b := s.hello, other.hello
	return cmp.Or(cmp.Compare(a.Follower.BrokerEpoch, b.Follower.BrokerEpoch), cmp.Compare(a.Serial, b.Serial)) > 0
}

func (srv *Server) unregister(s *Session) {
	s.close()
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if srv.sessions[s.fetcherID()] == s {
		delete(srv.sessions, s.fetcherID())
	}
}

// Close ends every session, and refuses new ones.
func (srv *Server) Close() {
	srv.mu.Lock()
	srv.closed = true
	sessions := slices.Collect(maps.Values(srv.sessions))
	srv.mu.Unlock()
	for _, s := range sessions {
		s.close()
	}
}

// PartitionChanged says that a partition which this broker leads has a new epoch, replicas, ISR or
// throttle. Fetches that were waiting for that are then answered. It does not block.
func (srv *Server) PartitionChanged(key metadata.TopicIDPartition) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	for _, s := range srv.sessions {
		s.changedMu.Lock()
		s.changed = append(s.changed, key)
		s.changedMu.Unlock()
		s.requestRecheck()
	}
}

// HeardWithin reports whether a follower has sent anything in the last period.
func (srv *Server) HeardWithin(broker int32, period time.Duration) bool {
	return time.Since(srv.Followers.LastHeard(broker)) <= period
}
