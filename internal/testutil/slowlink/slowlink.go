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
	return DistantPipe(bytesPerSecond, bufferBytes, 0)
}

// DistantPipe is a Pipe in which nothing arrives sooner than delay after it was written.
func DistantPipe(bytesPerSecond, bufferBytes int, delay time.Duration) (a, b net.Conn) {
	a, innerA := net.Pipe()
	b, innerB := net.Pipe()
	go carry(innerA, innerB, bytesPerSecond, bufferBytes, delay)
	go carry(innerB, innerA, bytesPerSecond, bufferBytes, delay)
	return a, b
}

type packet struct {
	data []byte
	due  time.Time
}

func carry(from, to net.Conn, bytesPerSecond, bufferBytes int, delay time.Duration) {
	packets := make(chan packet, bufferBytes/packetBytes)
	go func() {
		defer close(packets)
		for buffer := make([]byte, packetBytes); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
		}
	}()
	defer func() { _ = to.Close() }()
	for packet := range packets {
		time.Sleep(max(0, time.Until(packet.due)) + time.Duration(len(packet.data))*time.Second/time.Duration(bytesPerSecond))
		if _, err := to.Write(packet.data); err != nil {
			_ = from.Close()
		}
	}
}
