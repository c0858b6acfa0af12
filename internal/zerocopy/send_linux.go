package zerocopy

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// sendRange writes header and then records, with sendfile if both ends are real descriptors.
func sendRange(conn net.Conn, header []byte, records Records) error {
	socket, isSocket := conn.(*net.TCPConn)
	file, position, isFile := records.Descriptor()
	if !isSocket || !isFile {
		return copyRange(conn, header, records)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	t := transfer{header: header, file: file, position: position, left: records.Len()}
	return cmp.Or(raw.Write(t.resume), t.err)
}

// transfer is the progress of one sendRange, kept between the times that the socket is writable.
type transfer struct {
	header   []byte
	file     int
	position int64
	left     int
	err      error
}

// resume sends until the socket is full, and reports whether the transfer is over.
func (t *transfer) resume(socket uintptr) bool {
	for t.left > 0 {
		switch err := t.step(int(socket)); {
		case errors.Is(err, unix.EAGAIN):
			return false
		case err != nil && !errors.Is(err, unix.EINTR):
			t.err = os.NewSyscallError("sendfile", err)
			return true
		}
	}
	return true
}

func (t *transfer) step(socket int) error {
	if len(t.header) > 0 {
		// MSG_MORE lets the header share a packet with the records.
		n, err := unix.SendmsgN(socket, t.header, nil, nil, unix.MSG_MORE|unix.MSG_NOSIGNAL)
		t.header = t.header[n:]
		return err
	}
	n, err := unix.Sendfile(socket, t.file, &t.position, t.left)
	if err != nil {
		return err
	}
	if n == 0 {
		return io.ErrUnexpectedEOF // the log was truncated meanwhile
	}
	t.left -= n
	return nil
}
