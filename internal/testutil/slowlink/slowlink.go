// Package slowlink makes connections in memory that carry a limited number of bytes a second, for
// tests under testing/synctest.
package slowlink

import (
	"net"
	"time"
)

// packetBytes is how much arrives at a time.
const packetBytes = 16 << 10

// Pipe returns the two ends of a link. Like a socket, each takes up to bufferBytes before a write
// waits, and the other end sees a close once it has read what came before.
func Pipe(bytesPerSecond, bufferBytes int) (a, b net.Conn) {
	a, innerA := net.Pipe()
	b, innerB := net.Pipe()
	go carry(innerA, innerB, bytesPerSecond, bufferBytes)
	go carry(innerB, innerA, bytesPerSecond, bufferBytes)
	return a, b
}

func carry(from, to net.Conn, bytesPerSecond, bufferBytes int) {
	packets := make(chan []byte, bufferBytes/packetBytes)
	go func() {
		defer close(packets)
		for buffer := make([]byte, packetBytes); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- append([]byte(nil), buffer[:n]...)
		}
	}()
	defer func() { _ = to.Close() }()
	for packet := range packets {
		time.Sleep(time.Duration(len(packet)) * time.Second / time.Duration(bytesPerSecond))
		if _, err := to.Write(packet); err != nil {
			_ = from.Close()
		}
	}
}
