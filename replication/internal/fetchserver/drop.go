package fetchserver

// DropSessions closes every follower's connection, without waiting for the sessions to end. It is for when
// one may be waiting for a hung disk, and so holds up its other partitions. The followers connect again at
// once, and their new sessions take the partitions over.
func (srv *Server) DropSessions() {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	for id, s := range srv.sessions {
		s.Drop()
		delete(srv.sessions, id)
	}
}

// Drop closes the session's connection, without waiting for the session to end.
func (s *Session) Drop() {
	if !s.dropped.Swap(true) {
		s.server.options.Routines.Go(s.close)
	}
}

// Dropped reports whether Drop has given the session up. It must attach no partition after that, or
// it would displace its successor.
func (s *Session) Dropped() bool { return s.dropped.Load() }
