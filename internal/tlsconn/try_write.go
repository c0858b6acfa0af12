package tlsconn

// TryWrite implements nonblock.Writer. A TLS record cannot be taken back once it is encrypted, so
// what the socket has no room for stays in memory until the next Write, which sends it first.
func (c *Conn) TryWrite(data []byte) (n int, sent bool) {
	if !c.writing.TryLock() {
		return 0, false
	}
	defer c.writing.Unlock()
	if c.backlogged || !c.socket.tryStartBuffering() {
		return 0, false
	}
	n, err := c.Conn.Write(data)
	c.backlogged = !c.socket.tryFlush()
	return n, !c.backlogged && err == nil
}

// flushBacklog sends what TryWrite has left. The caller holds c.writing.
func (c *Conn) flushBacklog() error {
	if !c.backlogged {
		return nil
	}
	c.backlogged = false
	err := c.socket.flush()
	if err != nil {
		_ = c.Close() // The peer could not decrypt anything that followed the gap.
	}
	return err
}

// tryStartBuffering fails if the reading goroutine is writing a record, which may take any time.
func (s *bufferedSocket) tryStartBuffering() bool {
	if !s.mu.TryLock() {
		return false
	}
	defer s.mu.Unlock()
	s.buffer = buffers.Get().(*[]byte)
	return true
}

// tryFlush is flush without waiting. If it returns false, buffering goes on until flush is called.
func (s *bufferedSocket) tryFlush() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, sent := s.nonblocking.TryWrite(*s.buffer)
	*s.buffer = append((*s.buffer)[:0], (*s.buffer)[n:]...)
	if sent {
		buffers.Put(s.buffer)
		s.buffer = nil
	}
	return sent
}
