//go:build !linux

package zerocopy

import "net"

// sendRange copies the records, since only Linux's sendfile is used.
func (m *Message) sendRange(conn net.Conn, header []byte, records Records) error {
	return m.copyRange(conn, header, records, 0)
}
