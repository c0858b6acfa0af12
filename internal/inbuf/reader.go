// Package inbuf reads frames from a connection into pooled buffers, and hands out the bytes without
// copying them. One system call can bring in many small frames, and an idle connection holds no buffer.
//
// A Reader serves one connection. A Budget bounds the buffers of many Readers together
// (queued.max.request.bytes), and evicts a Reader that stalls while others wait for its memory.
package inbuf

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

const (
	// readAhead bounds how much one read takes in beyond the frame that is needed.
	readAhead = 256 << 10
	// lookPast is how far beyond a large frame a read goes, to get the next frame's length in the same call.
	lookPast = 512
)

// errNeedsReservation means that a frame has filled its buffer, and the shared half of the budget is used up.
var errNeedsReservation = errors.New("the frame needs a reservation")

// Reader buffers one connection. It belongs to one goroutine, which calls Release when it is done.
type Reader struct {
	conn net.Conn
	raw  syscall.RawConn // nil if conn is not a socket

	buffer      *[]byte
	start, end  int
	consumed    int64
	typical     int // a decaying maximum of recent frame sizes
	noReadAhead bool
	usage       usage
	first       [1]byte
	onProgress  func()

	// The raw read's callback, argument and results live here so that a read allocates nothing.
	attempt func(fd uintptr) bool
	need    int
	err     error
}

// NewReader returns a Reader without a budget. Nothing else may read from conn.
func NewReader(conn net.Conn) *Reader {
	r := &Reader{conn: conn}
	r.attempt = r.readSocket
	if socket, ok := conn.(syscall.Conn); ok {
		r.raw, _ = socket.SyscallConn() // fails only on a closed socket, which Read then reports
	}
	return r
}

// OnProgress has report called whenever bytes have arrived, so that a deadline can follow the progress
// of a large frame.
func (r *Reader) OnProgress(report func()) { r.onProgress = report }

// Buffered is the number of bytes that Peek and Next can return without reading.
func (r *Reader) Buffered() int { return r.end - r.start }

// Consumed is the position in the stream of the next byte.
func (r *Reader) Consumed() int64 { return r.consumed }

// Peek returns the next n bytes, which are valid until the next call, without consuming them.
func (r *Reader) Peek(n int) ([]byte, error) {
	if n == 0 {
		return nil, nil
	}
	for r.Buffered() < n {
		if err := r.fill(n); err != nil {
			return nil, err
		}
	}
	return (*r.buffer)[r.start : r.start+n : r.start+n], nil
}

// Next consumes the next n bytes. The caller may change them, and keep them until the next call.
func (r *Reader) Next(n int) ([]byte, error) {
	bytes, err := r.Peek(n)
	if err == nil {
		r.start += n
		r.consumed += int64(n)
		r.typical = max(n, r.typical-r.typical/8)
	}
	return bytes, err
}

// Release returns the buffer to the pool, and discards any bytes in it.
func (r *Reader) Release() {
	if r.buffer != nil {
		putBuffer(r.buffer)
	}
	r.buffer, r.start, r.end = nil, 0, 0
	r.usage.resize(0)
	r.usage.endReservation()
}

// Trim gives up a large buffer if little or nothing is left in it. Call it after finishing with the bytes of
// the last Next, before waiting for anything other than this Reader.
func (r *Reader) Trim() {
	switch held := r.Buffered(); {
	case r.capacity() <= freeBufferBytes || held > lookPast:
	case held == 0:
		r.Release()
	default:
		r.moveTo(held)
		r.usage.endReservation()
	}
}

// StopReadingAhead makes the Reader keep to one frame at a time from now on. It is for a throttled connection,
// which is often left unread and must not hold the budget's memory meanwhile.
func (r *Reader) StopReadingAhead() {
	r.noReadAhead = true
	if r.Trim(); r.capacity() > max(freeBufferBytes, capacityFor(r.Buffered())) {
		r.moveTo(r.Buffered())
	}
}

// fill makes one attempt to get nearer to need buffered bytes, by reading or by waiting for a reservation.
func (r *Reader) fill(need int) error {
	if reserved := r.usage.reservation; reserved != nil && reserved.frame != r.consumed {
		r.Trim()
	}
	held := r.Buffered()
	err := r.read(need)
	if errors.Is(err, errNeedsReservation) {
		return r.usage.reserve(r.consumed, capacityFor(need+lookPast))
	}
	if reserved := r.usage.reservation; reserved != nil {
		reserved.received.Add(int64(r.Buffered() - held))
	}
	if r.onProgress != nil && r.Buffered() > held {
		r.onProgress()
	}
	return err
}

func (r *Reader) read(need int) error {
	if r.Buffered() > 0 && r.usage.watchRead() { // With nothing buffered, a waiting read holds no memory.
		defer r.usage.endRead()
	}
	if r.raw == nil {
		return r.readStream(need)
	}
	r.need, r.err = need, nil
	if err := r.raw.Read(r.attempt); err != nil {
		return err
	}
	return r.err
}

// readStream reads from a connection that is not a socket, such as TLS. It cannot ask whether input is ready,
// so between frames it releases the buffer and waits for a single byte.
func (r *Reader) readStream(need int) error {
	if r.Buffered() == 0 {
		r.Release()
		if _, err := io.ReadFull(r.conn, r.first[:]); err != nil {
			return err
		}
		r.end += copy(r.room(need), r.first[:])
		return nil
	}
	room := r.room(need)
	if len(room) == 0 {
		return errNeedsReservation
	}
	n, err := r.conn.Read(room)
	if r.end += n; n > 0 {
		return nil
	}
	return err
}

// readSocket is the callback of a raw read. It takes a buffer only for as long as there is input.
func (r *Reader) readSocket(fd uintptr) (done bool) {
	room := r.room(r.need)
	if len(room) == 0 {
		r.err = errNeedsReservation
		return true
	}
	n, err := syscall.Read(int(fd), room)
	switch {
	case errors.Is(err, syscall.EAGAIN):
		if r.Buffered() == 0 {
			r.Release()
		}
		return false
	case errors.Is(err, syscall.EINTR):
	case err != nil:
		r.err = os.NewSyscallError("read", err)
	case n == 0:
		r.err = io.EOF
	default:
		r.end += n
	}
	return true
}

// room returns the space to read into, which is empty if the frame needs a reservation. The buffer grows with
// the bytes that have arrived, in this frame or recent ones, and never with what a length field merely claims.
func (r *Reader) room(need int) []byte {
	held := r.Buffered()
	if held == 0 {
		r.start, r.end = 0, 0
	}
	size, reach := min(need, 4*held)+lookPast, need+lookPast
	if r.usage.reservation == nil && !r.noReadAhead { // A reservation covers only one frame.
		size = max(size, min(8*r.typical, readAhead), r.typical+r.typical/2)
		reach = max(reach, readAhead)
	}
	switch {
	case r.start+need <= r.capacity():
	case size > r.capacity() && r.moveTo(size):
	case size > r.capacity() && r.capacity() < freeBufferBytes:
		r.moveTo(freeBufferBytes)
	case r.start > 0:
		copy(*r.buffer, (*r.buffer)[r.start:r.end])
		r.start, r.end = 0, held
	}
	return (*r.buffer)[r.end:min(r.capacity(), r.start+reach)]
}

func (r *Reader) capacity() int {
	if r.buffer == nil {
		return 0
	}
	return len(*r.buffer)
}

// moveTo moves the buffered bytes to a buffer of at least size bytes, and reports whether the budget allowed
// that.
func (r *Reader) moveTo(size int) bool {
	if !r.usage.resize(capacityFor(size)) {
		return false
	}
	next, held := getBuffer(size), r.Buffered()
	if r.buffer != nil {
		copy(*next, (*r.buffer)[r.start:r.end])
		putBuffer(r.buffer)
	}
	r.buffer, r.start, r.end = next, 0, held
	return true
}
