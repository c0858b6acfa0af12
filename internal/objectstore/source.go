package objectstore

import (
	"errors"
	"fmt"
	"io"
	"sync"
)

// blockBytes is how much of an object is read or written at a time.
const blockBytes = 256 << 10

var blocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

var errReturned = errors.New("the call has returned")

// loan guards what a caller has lent to a call, against the goroutines that may outlast that call. It is a channel and
// no mutex, so that the simulation's clock can advance while someone waits for it.
type loan chan struct{}

func newLoan() loan {
	l := make(loan, 1)
	l <- struct{}{}
	return l
}

// use runs f, unless the loan has ended.
func (l loan) use(f func()) error {
	if _, open := <-l; !open {
		return errReturned
	}
	defer func() { l <- struct{}{} }()
	f()
	return nil
}

// end waits for a use that is under way. It must be called once.
func (l loan) end() {
	<-l
	close(l)
}

// source is the body of a Put. It gives exactly the stated number of bytes or fails before the last of them, so that a
// store never takes a failed body for a whole one. Its fields may be read once the loan has ended.
type source struct {
	loan
	body io.Reader
	// copies, unless it is nil, is given all that is read.
	copies     io.Writer
	size, read int64
	err        error
}

func newSource(size int64, body io.Reader) *source {
	return &source{loan: newLoan(), body: body, size: size}
}

func (s *source) Read(dst []byte) (n int, err error) {
	if ended := s.use(func() { n, err = s.next(dst) }); ended != nil {
		return 0, ended
	}
	return n, err
}

func (s *source) next(dst []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	if s.read == s.size {
		return 0, io.EOF
	}
	n, err := s.body.Read(dst[:min(int64(len(dst)), s.size-s.read)])
	switch s.read += int64(n); {
	case err == io.EOF && s.read < s.size:
		s.err = fmt.Errorf("its content has %d bytes of %d: %w", s.read, s.size, io.ErrUnexpectedEOF)
	case err != nil && err != io.EOF:
		s.err = fmt.Errorf("its content cannot be read: %w", err)
	default:
		if s.copies != nil {
			_, _ = s.copies.Write(dst[:n]) // A hash never fails.
		}
		return n, nil
	}
	return 0, s.err
}
