package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"sync"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/epochs"
)

// A scanner reads as much as its buffer holds. It uses a small one when it needs only the headers.
var (
	smallBuffers = sync.Pool{New: func() any { return new(make([]byte, 2*pageSize)) }}
	largeBuffers = sync.Pool{New: func() any { return new(make([]byte, 1<<20+pageSize)) }}
)

// Cursor is a place between batches.
type Cursor struct {
	Position int64
	Offset   int64 // one past the batch before
}

// Corruption is the error for a place where a file does not hold the batch that it should.
type Corruption struct {
	Path  string
	At    Cursor
	Cause string
}

func (c *Corruption) Error() string {
	return fmt.Sprintf("%s is corrupt at byte %d, offset %d: %s", c.Path, c.At.Position, c.At.Offset, c.Cause)
}

// Scanner reads a segment's batches in order. What it returns is valid until its next read.
type Scanner struct {
	segment *Segment
	file    vfs.File
	info    Info
	history epochs.Snapshot
	at      Cursor
	// offsets is nil unless the segment has Info.GapsIndexed.
	offsets *offsetChecker

	pool     *sync.Pool
	buffer   *[]byte
	window   []byte // the file's bytes from windowAt
	windowAt int64
}

// Scan returns a scanner over the batches that the segment has now. It writes nothing and holds its
// files open, so it may run beside any other method. Only a truncation can make it report corruption
// where there is none.
func (s *Segment) Scan(history epochs.Snapshot) (Scanner, error) {
	return s.scanner(s.Info(), &largeBuffers, history)
}

// scanner takes mu if info has GapsIndexed.
func (s *Segment) scanner(info Info, pool *sync.Pool, history epochs.Snapshot) (Scanner, error) {
	scan := Scanner{segment: s, info: info, history: history, at: Cursor{0, s.base}, pool: pool}
	var err error
	if scan.file, err = s.log.Acquire(); errors.Is(err, fs.ErrNotExist) {
		return Scanner{}, scan.corruption("the file is missing")
	} else if err != nil {
		return Scanner{}, err
	}
	if info.GapsIndexed {
		s.mu.Lock()
		scan.offsets, err = s.newOffsetChecker()
		s.mu.Unlock()
	}
	if err != nil {
		s.log.Release()
		return Scanner{}, err
	}
	scan.buffer = pool.Get().(*[]byte)
	return scan, nil
}

// Close must end every scan.
func (c *Scanner) Close() {
	c.pool.Put(c.buffer)
	c.offsets.close()
	c.segment.log.Release()
}

// More reports whether a batch follows.
func (c *Scanner) More() bool { return c.at.Position < c.info.Size }

// Skip moves past the batch that Header or Batch has just returned.
func (c *Scanner) Skip(b batch.Batch) {
	c.at = Cursor{c.at.Position + int64(b.Size()), b.LastOffset() + 1}
}

// Header returns the next batch's header. The checksum covers neither the base offset nor the leader
// epoch, so it compares those with what must be there.
func (c *Scanner) Header() (batch.Batch, error) {
	data, err := c.peek(batch.HeaderSize)
	if err != nil {
		return nil, err
	}
	b, err := batch.Header(data)
	if err != nil {
		return nil, c.corruption(err.Error())
	}
	if int64(b.Size()) > c.info.Size-c.at.Position {
		return nil, c.corruption("the batch runs past the end of the segment")
	}
	if !c.inPlace(b) || c.moved(b) {
		return nil, c.corruption(fmt.Sprintf("the batch claims offsets %d to %d", b.BaseOffset(), b.LastOffset()))
	}
	if epoch := c.history.At(b.LastOffset()); epoch != epochs.None && epoch != b.LeaderEpoch() {
		return nil, c.corruption(fmt.Sprintf("the batch claims leader epoch %d within epoch %d", b.LeaderEpoch(), epoch))
	}
	return b, nil
}

// inPlace reports whether the batch's offsets are possible at the cursor.
func (c *Scanner) inPlace(b batch.Batch) bool {
	base, last := b.BaseOffset(), b.LastOffset()
	switch {
	case last < c.at.Offset, last-c.segment.base > math.MaxInt32, c.info.NextOffset > 0 && last >= c.info.NextOffset:
		return false
	case c.info.Sparse:
		return base >= c.at.Offset || c.at.Position == 0
	default:
		return base == c.at.Offset
	}
}

// Batch returns the next batch, checksummed.
func (c *Scanner) Batch() (batch.Batch, error) {
	header, err := c.Header()
	if err != nil {
		return nil, err
	}
	size, skips := header.Size(), header.BaseOffset() != c.at.Offset
	if skips && c.info.NextOffset > 0 && c.offsets == nil {
		if err := c.checkSuccessor(size, header.LastOffset()); err != nil {
			return nil, err
		}
	}
	data, err := c.peek(size)
	if err != nil {
		return nil, err
	}
	if !batch.Batch(data).ChecksumValid() {
		return nil, c.corruption("the batch fails its CRC check")
	}
	return data, nil
}

// checkSuccessor requires that whatever follows the batch at the cursor starts after last. That tells
// a batch after a gap from one whose base offset is corrupt, which would hide the later batches.
func (c *Scanner) checkSuccessor(size int, last int64) error {
	const baseOffsetSize = 8
	fits := last+1 == c.info.NextOffset
	if c.at.Position+int64(size) < c.info.Size {
		data, err := c.peek(size + baseOffsetSize)
		if err != nil {
			return err
		}
		fits = batch.Batch(data[size:]).BaseOffset() > last
	}
	if !fits {
		return c.corruption(fmt.Sprintf("the batch claims to end at offset %d, and what follows disagrees", last))
	}
	return nil
}

// resumeBytes is how far resumeAt searches. It covers a batch of the default maximum size and an index
// interval.
const resumeBytes = 2 << 20

// resumeAt searches the bytes after the corruption at the cursor for the batch that starts at offset,
// and moves there. A corrupt length field hides all batches up to the next index entry, and a follower
// that already has the corrupt batch must still get those.
func (c *Scanner) resumeAt(offset int64, cause error) (found bool) {
	corrupt := c.at
	if _, ok := errors.AsType[*Corruption](cause); !ok || corrupt.Offset >= offset {
		return false
	}
	data, _ := c.peek(int(min(c.info.Size-corrupt.Position, resumeBytes))) // After an error there is nothing to search.
	start := binary.BigEndian.AppendUint64(nil, uint64(offset))
	for at := 1; at < len(data); at++ {
		skipped := bytes.Index(data[at:], start)
		if skipped < 0 {
			break
		}
		at += skipped
		c.at = Cursor{corrupt.Position + int64(at), offset}
		// Checking the successor rules out a copy of a batch inside a record's value.
		if b, err := c.Batch(); err == nil && c.checkSuccessor(len(b), b.LastOffset()) == nil {
			return true
		}
	}
	return false
}

// Each visits the remaining batches, checksummed, until visit fails.
func (c *Scanner) Each(visit func(batch.Batch) error) error {
	for c.More() {
		b, err := c.Batch()
		if err != nil {
			return err
		}
		if err := visit(b); err != nil {
			return err
		}
		c.Skip(b)
	}
	return nil
}

// EachBatch visits all the segment's batches, checksummed, and tells throttle the size of each first.
// Like Scan, it needs no lock.
func (s *Segment) EachBatch(history epochs.Snapshot, throttle func(bytes int) error, visit func(batch.Batch) error) error {
	scan, err := s.Scan(history)
	if err != nil {
		return err
	}
	defer scan.Close()
	return scan.Each(func(b batch.Batch) error {
		if err := throttle(len(b)); err != nil {
			return err
		}
		return visit(b)
	})
}

// peek returns size bytes at the cursor.
func (c *Scanner) peek(size int) ([]byte, error) {
	from := c.at.Position - c.windowAt
	if from >= 0 && from+int64(size) <= int64(len(c.window)) {
		return c.window[from:][:size], nil
	}
	buffer := *c.buffer
	if size > len(buffer) {
		buffer = make([]byte, size+batch.HeaderSize)
	}
	n, err := c.file.ReadAt(buffer[:min(int64(len(buffer)), max(0, c.info.Size-c.at.Position))], c.at.Position)
	c.window, c.windowAt = buffer[:n], c.at.Position
	switch {
	case n >= size:
		return c.window[:size], nil
	case err == nil || errors.Is(err, io.EOF):
		return nil, c.corruption("the file ends too early")
	default:
		return nil, &unreadable{c.corruption(err.Error())}
	}
}

// unreadable is a Corruption that comes from a failed read. It says nothing about the file's contents,
// so Replay does not cut the log off for it.
type unreadable struct{ *Corruption }

func (u *unreadable) Unwrap() error { return u.Corruption }

func (c *Scanner) corruption(cause string) *Corruption {
	return &Corruption{Path: c.segment.log.Path(), At: c.at, Cause: cause}
}
