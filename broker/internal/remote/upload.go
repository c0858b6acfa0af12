package remote

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/storage"
)

const (
	// maxSegmentBytes keeps an object small enough for one request, so that no multipart upload can be left behind.
	maxSegmentBytes  = 64 << 20
	maxSegmentChunks = 64
	// maxUploads is how many segments a broker uploads at once, each with one chunk in memory, and maxRoundUploads
	// how many of those are one partition's.
	maxUploads      = 32
	maxRoundUploads = 4
)

// errCompacted means that compaction has removed something that the copy needs, such as a tombstone.
var errCompacted = errors.New("the log was compacted during its upload")

// budget is how much more a round may copy before it commits, and lets other partitions have their turn.
type budget struct {
	bytes    int64
	segments int
}

func newBudget() budget { return budget{256 << 20, 256} }

func (b budget) isSpent() bool { return b.bytes <= 0 || b.segments <= 0 }

func (b *budget) spend(bytes int64) { b.bytes, b.segments = b.bytes-bytes, b.segments-1 }

// plannedSegment is a segment whose batches are still in the log's files, and lack their checksums and timestamps.
type plannedSegment struct {
	segment
	records []storage.Slice
	aborted [][]byte
}

func (p *plannedSegment) release() {
	for _, records := range p.records {
		records.Release()
	}
}

// upload copies the local batches from one offset to another, and returns the segments and how far they reach. That is
// short of to only if the round's budget is spent, and the offset atLeast has been passed.
func (r *round) upload(from, to, atLeast int64, tail bool) (segments []segment, reached int64, err error) {
	uploads, ctx := errgroup.WithContext(r.ctx)
	uploads.SetLimit(maxRoundUploads)
	var planned []*plannedSegment
	for reached = from; reached < to && ctx.Err() == nil && err == nil && (reached <= atLeast || !r.budget.isSpent()); {
		var p *plannedSegment
		if p, reached, err = r.plan(reached, to, tail); p != nil {
			planned = append(planned, p)
			r.budget.spend(p.size())
			uploads.Go(func() error {
				defer func() { p.release(); p.records, p.aborted = nil, nil }()
				return r.putSegment(ctx, p.segment, p.fill)
			})
		}
	}
	if err = errors.Join(err, uploads.Wait(), r.ctx.Err()); err != nil {
		return nil, 0, err
	}
	for _, p := range planned {
		segments = append(segments, p.segment)
	}
	return segments, reached, nil
}

// plan finds the batches of the next segment, and the offset at which the one after it begins. The segment is nil if
// no batch is left.
func (r *round) plan(from, to int64, tail bool) (*plannedSegment, int64, error) {
	p := &plannedSegment{segment: segment{Name: r.newName(segmentSuffix), Base: from, End: from, Tail: tail, UploadedAt: time.Now().UnixMilli()}}
	next := from
	for room := min(r.settings.SegmentBytes, maxSegmentBytes); next < to && len(p.Chunks) < maxSegmentChunks; {
		records, aborted, err := r.local.Read(next, to, int(min(room, chunkBytes)), !tail)
		// This is read after the batches, so that it covers every tombstone that they lack.
		if cleaned := r.local.CleanedOffset(); err == nil && cleaned >= next && cleaned > r.next.Copy.CleanedOffset {
			err = errCompacted
		}
		var list []byte
		if err == nil && len(aborted) > 0 {
			list, err = frame.Marshal(0, aborted)
		}
		if err != nil {
			records.Release()
			p.release()
			return nil, 0, err
		}
		if records.Len() == 0 {
			next = to
			break
		}
		if room -= int64(records.Len()); room < 0 && len(p.Chunks) > 0 {
			records.Release()
			break
		}
		next, p.End = records.Next(), records.Next()
		p.records, p.aborted = append(p.records, records), append(p.aborted, list)
		p.Chunks = append(p.Chunks, chunk{End: next, BatchBytes: int64(records.Len()), AbortedSize: int64(len(list))})
	}
	if len(p.Chunks) == 0 {
		return nil, next, nil
	}
	return p, next, nil
}

// fill reads a chunk from the log's files, which checks its batches, and completes its description.
func (p *plannedSegment) fill(_ context.Context, index int) ([]byte, error) {
	c := &p.Chunks[index]
	data := newBuffer(c.size())
	if err := p.records[index].ReadInto(data); err != nil {
		return nil, err
	}
	copy(data[c.BatchBytes:], p.aborted[index])
	c.CRC, c.MaxTimestamp = crc32.Checksum(data, frame.Castagnoli), -1
	for rest := batch.Batch(data[:c.BatchBytes]); len(rest) > 0; rest = rest[rest.Size():] {
		if rest.Count() > 0 { // An emptied batch keeps a timestamp that no record has.
			c.MaxTimestamp = max(c.MaxTimestamp, rest.MaxTimestamp())
		}
	}
	return data, nil
}

// putSegment uploads a segment, whose chunks it gets from fill one at a time.
func (r *round) putSegment(ctx context.Context, s segment, fill func(ctx context.Context, index int) ([]byte, error)) error {
	if err := r.service.uploading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.service.uploading.Release(1)
	body := &segmentReader{chunks: len(s.Chunks), next: func(index int) ([]byte, error) {
		if err := waitFor(ctx, r.service.copyRate, s.Chunks[index].size()); err != nil {
			return nil, err
		}
		return fill(ctx, index)
	}}
	defer func() { recycleBuffer(body.buffer) }()
	return r.put(ctx, s.Name, s.size(), body)
}

// segmentReader is the body of a segment's upload.
type segmentReader struct {
	next           func(index int) ([]byte, error)
	index, chunks  int
	buffer, unread []byte
}

func (r *segmentReader) Read(dst []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if r.index == r.chunks {
			return 0, io.EOF
		}
		recycleBuffer(r.buffer)
		if r.buffer, err = r.next(r.index); err != nil {
			return 0, err
		}
		r.unread = r.buffer
		r.index++
	}
	n = copy(dst, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
