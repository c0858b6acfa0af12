//go:build !linux

package zerocopy

import "net"

// sendRange copies the records, since only Linux's sendfile is used.
func sendRange(conn net.Conn, header []byte, records Records) error {
	return copyRange(conn, header, records, 0)
}
