//go:build !linux

package zerocopy

import (
	"net"

	"github.com/ikada-io/ikada/storage"
)

func sendStretch(conn net.Conn, header []byte, records storage.Slice) error {
	return copyStretch(conn, header, records)
}
