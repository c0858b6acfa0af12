// Package zerocopy builds a response from bytes in memory and ranges of log files, and sends the
// large ranges with sendfile, so that their records never enter the process.
//
// A caller takes a Message from New or from a Budget, appends to its Bytes, calls AppendRecords
// wherever records belong, and then calls Send and Release. Where sendfile cannot be used, such as
// under TLS, Send copies each range a piece at a time. It also copies the rest of a range on which
// sendfile fails, so every failure of a file reaches its owner through Records.ReadPart.
package zerocopy

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// minSendfileBytes is the smallest range that is worth a sendfile call. Below it, one pread and a
	// share of one write cost less.
	minSendfileBytes = 64 << 10
	// maxInMemory is the size of Bytes beyond which a Message copies no more records, however small.
	maxInMemory = 512 << 10
	// freeBytes is how much a Message may hold before its copies count against its Budget.
	freeBytes = 32 << 10
	// budgetBytes is how much all the Messages of one Budget may copy beyond their freeBytes.
	budgetBytes = 32 << 20
	// maxPiece is how much of a range is in memory at a time when sendfile cannot be used.
	maxPiece = 120 << 10
)

// Budget bounds the records that unsent Messages have copied into memory. Once it is used up, even
// small ranges stay in their files, so clients that stop reading cannot exhaust the broker's memory.
// The zero value is ready, and it is safe for concurrent use.
type Budget struct{ used atomic.Int64 }

// NewMessage returns an empty Message whose copies count against b. The caller must Release it.
func (b *Budget) NewMessage() *Message {
	m := New()
	m.budget = b
	return m
}

// Message is a response that is being built or sent. It is not safe for concurrent use.
type Message struct {
	// Bytes is the part of the response that is in memory. Callers append to it.
	Bytes []byte
	// OnProgress, unless it is nil, is called by Send between the parts of a large message, so that a
	// deadline can follow its progress.
	OnProgress func()

	ranges     []fileRange
	rangeBytes int     // the total length of ranges
	budget     *Budget // nil if there is none
	charged    int64   // what the Message has taken from budget
}

// fileRange is a part of the response that is still in its file.
type fileRange struct {
	after   int // the length of Bytes that precedes it
	records Records
}

var messages = sync.Pool{New: func() any { return new(Message) }}

// New returns an empty Message without a Budget, for a response that has no records or that goes to
// another broker, of which there are few. The caller must Release it.
func New() *Message { return messages.Get().(*Message) }

// Len is the size of the message on the wire.
func (m *Message) Len() int { return len(m.Bytes) + m.rangeBytes }

// AppendRecords adds records at the end of m, which owns them from then on, even after an error.
// It is generic, rather than a method that takes an interface, so that a call allocates nothing.
func AppendRecords[R Records](m *Message, records R) error {
	size, at := records.Len(), len(m.Bytes)
	if size > 0 && !m.reserveCopy(size) {
		m.ranges = slices.Grow(m.ranges, 1)[:len(m.ranges)+1]
		added := &m.ranges[len(m.ranges)-1]
		added.after, added.records = at, boxIn(added.records, records)
		m.rangeBytes += size
		return nil
	}
	defer records.Release()
	if size == 0 {
		return nil
	}
	m.Bytes = slices.Grow(m.Bytes, size)[:at+size]
	return records.ReadPart(m.Bytes[at:], 0)
}

// reserveCopy reports whether size bytes of records should be copied, and if so charges the budget.
func (m *Message) reserveCopy(size int) bool {
	switch total := len(m.Bytes) + size; {
	case size >= minSendfileBytes || total > maxInMemory:
		return false
	case total <= freeBytes || m.budget == nil:
		return true
	case m.budget.used.Add(int64(size)) > budgetBytes:
		m.budget.used.Add(-int64(size))
		return false
	}
	m.charged += int64(size)
	return true
}

// Send writes the whole message to conn. It may be called only once.
func (m *Message) Send(conn net.Conn) error {
	sent := 0
	for _, r := range m.ranges {
		if err := m.sendRecords(conn, m.Bytes[sent:r.after], r.records); err != nil {
			return err
		}
		// Sending keeps a file open, and one response may span more files than the process can open.
		r.records.Release()
		sent = r.after
	}
	return m.write(conn, m.Bytes[sent:])
}

// sendRecords writes header and then records, without a copy if they are in memory already.
func (m *Message) sendRecords(conn net.Conn, header []byte, records Records) error {
	data := records.InMemory()
	if data == nil {
		return m.sendRange(conn, header, records)
	}
	if err := m.write(conn, header); err != nil {
		return err
	}
	defer m.reportProgress()
	return m.write(conn, data)
}

func (m *Message) write(conn net.Conn, data []byte) error {
	for len(data) > 0 {
		n, err := conn.Write(data[:min(len(data), maxInMemory)])
		if err != nil {
			return err
		}
		if data = data[n:]; len(data) > 0 {
			m.reportProgress()
		}
	}
	return nil
}

func (m *Message) reportProgress() {
	if m.OnProgress != nil {
		m.OnProgress()
	}
}

// Release frees the records that were not sent, and returns the Message to the pool.
func (m *Message) Release() {
	for _, r := range m.ranges {
		r.records.Release()
	}
	if m.charged > 0 {
		m.budget.used.Add(-m.charged)
	}
	if cap(m.Bytes) > 2*maxInMemory {
		return
	}
	// The empty boxes stay in the array behind ranges, for the next user.
	*m = Message{Bytes: m.Bytes[:0], ranges: m.ranges[:0]}
	messages.Put(m)
}

// copyRange writes header and then the records from the given position on, through a buffer.
func (m *Message) copyRange(conn net.Conn, header []byte, records Records, from int) error {
	scratch := New()
	defer scratch.Release()
	scratch.Bytes = append(scratch.Bytes, header...)
	for sent := from; sent < records.Len(); scratch.Bytes = scratch.Bytes[:0] {
		at, size := len(scratch.Bytes), min(records.Len()-sent, maxPiece)
		scratch.Bytes = slices.Grow(scratch.Bytes, size)[:at+size]
		if err := records.ReadPart(scratch.Bytes[at:], sent); err != nil {
			return err
		}
		if err := m.write(conn, scratch.Bytes); err != nil {
			return err
		}
		m.reportProgress()
		sent += size
	}
	return nil
}
