package zerocopy

import (
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// sendRange writes header and then records, with sendfile if both ends are real descriptors.
func (m *Message) sendRange(conn net.Conn, header []byte, records Records) error {
	socket, isSocket := conn.(*net.TCPConn)
	if !isSocket {
		return m.copyRange(conn, header, records, 0)
	}
	file, position, isFile := records.Descriptor()
	if !isFile {
		return m.copyRange(conn, header, records, 0)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	t := transfer{message: m, header: header, file: file, position: position, left: records.Len()}
	if err := raw.Write(t.resume); err != nil || t.err == nil {
		return err
	}
	// The error's number does not say which end failed: a network file system reports a timeout or a
	// lost connection just as a socket does. A copy tells them apart, since it reads and writes in turn.
	if err := m.copyRange(conn, t.header, records, records.Len()-t.left); err != nil {
		return err
	}
	records.OnSendfileError(t.err)
	return nil
}

// transfer is the progress of one sendRange, kept between the times that the socket is writable.
type transfer struct {
	message  *Message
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
		t.message.reportProgress()
	}
	return true
}

func (t *transfer) step(socket int) error {
	if len(t.header) > 0 {
		// MSG_MORE lets the header share a packet with the records.
		n, err := unix.SendmsgN(socket, t.header, nil, nil, unix.MSG_MORE|unix.MSG_NOSIGNAL)
		t.header = t.header[max(n, 0):]
		return err
	}
	n, err := unix.Sendfile(socket, t.file, &t.position, t.left)
	if err != nil {
		return err
	}
	if n == 0 {
		return io.ErrUnexpectedEOF // The file has become shorter.
	}
	t.left -= n
	return nil
}
