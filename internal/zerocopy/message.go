// Package zerocopy assembles a reply from bytes in memory and stretches of log files, and sends
// the large stretches without bringing them into the process.
package zerocopy

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ikada-io/ikada/storage"
)

const (
	// Below this size a pread and one write cost less than a sendfile of its own.
	sendfileFrom = 64 << 10
	// maxInMemory bounds what a reply of many small stretches, or a stalled reader, holds.
	maxInMemory = 512 << 10
	// A reply may copy records up to its allowance. What all replies copy beyond theirs is bounded
	// by maxCopied, so that many stalled readers hold places in files instead.
	allowance, maxCopied = 32 << 10, 32 << 20
	// maxPiece bounds what a stalled reader holds of a stretch that has to be copied, as under TLS.
	maxPiece = 120 << 10
)

var copied atomic.Int64

// Message is a reply being built. Append to Bytes, and call AppendRecords in between.
type Message struct {
	Bytes     []byte
	stretches []stretch
	onDisk    int
	charged   int64 // its part of copied
}

type stretch struct {
	after   int // how much of Bytes precedes it
	records storage.Slice
}

var messages = sync.Pool{New: func() any { return new(Message) }}

// New returns an empty Message. The caller must Release it.
func New() *Message { return messages.Get().(*Message) }

// Len is the size on the wire.
func (m *Message) Len() int { return len(m.Bytes) + m.onDisk }

// AppendRecords takes over records, even if it fails.
func (m *Message) AppendRecords(records storage.Slice) error {
	size, at := records.Len(), len(m.Bytes)
	if size > 0 && !m.mayCopy(size) {
		m.stretches = append(m.stretches, stretch{at, records})
		m.onDisk += size
		return nil
	}
	defer records.Release()
	if size == 0 {
		return nil
	}
	m.Bytes = slices.Grow(m.Bytes, size)[:at+size]
	return records.ReadInto(m.Bytes[at:])
}

func (m *Message) mayCopy(size int) bool {
	switch total := len(m.Bytes) + size; {
	case size >= sendfileFrom || total > maxInMemory:
		return false
	case total <= allowance:
		return true
	case copied.Add(int64(size)) > maxCopied:
		copied.Add(-int64(size))
		return false
	}
	m.charged += int64(size)
	return true
}

// Send writes the whole message, once.
func (m *Message) Send(conn net.Conn) error {
	sent := 0
	for i, s := range m.stretches {
		if err := sendStretch(conn, m.Bytes[sent:s.after], s.records); err != nil {
			return err
		}
		// Sending keeps a file open, and one reply may span more files than the process can open.
		s.records.Release()
		sent, m.stretches[i].records = s.after, storage.Slice{}
	}
	if sent == len(m.Bytes) {
		return nil
	}
	_, err := conn.Write(m.Bytes[sent:])
	return err
}

// Release unpins the message's files and recycles it.
func (m *Message) Release() {
	for _, s := range m.stretches {
		s.records.Release()
	}
	if m.charged > 0 {
		copied.Add(-m.charged)
	}
	if cap(m.Bytes) > 2*maxInMemory {
		return
	}
	clear(m.stretches)
	*m = Message{Bytes: m.Bytes[:0], stretches: m.stretches[:0]}
	messages.Put(m)
}

// copyStretch serves connections and files that the kernel cannot join, a piece at a time.
func copyStretch(conn net.Conn, header []byte, records storage.Slice) error {
	scratch := New()
	defer scratch.Release()
	scratch.Bytes = append(scratch.Bytes, header...)
	for sent := 0; sent < records.Len(); scratch.Bytes = scratch.Bytes[:0] {
		at, size := len(scratch.Bytes), min(records.Len()-sent, maxPiece)
		scratch.Bytes = slices.Grow(scratch.Bytes, size)[:at+size]
		if err := records.ReadPart(scratch.Bytes[at:], sent); err != nil {
			return err
		}
		if _, err := conn.Write(scratch.Bytes); err != nil {
			return err
		}
		sent += size
	}
	return nil
}
