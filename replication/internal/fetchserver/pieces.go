package fetchserver

import (
	"slices"

	"github.com/ikada-io/ikada/replication/internal/stream"
)

// A batch that the connection cannot carry in one round is sent in pieces, one in each response, so
// that the other partitions get their turns in between.

// minPieceBytes keeps a batch moving however many others share the connection.
const minPieceBytes = 16 << 10

// splitRead is a read that is being sent in pieces. Its Follower counts as answered.
type splitRead struct {
	partitionRead
	sent int
}

// split takes over a read, to be sent in pieces. The follower keeps all pieces in memory until the
// last, so besides the largest read no more than one response's worth is split at a time. A read
// beyond that is made again in the next round.
func (b *responseBuilder) split(read *partitionRead) {
	s := b.session
	total, largest := read.records.Len(), read.records.Len()
	for _, other := range s.splitReads {
		total, largest = total+other.records.Len(), max(largest, other.records.Len())
	}
	// Both sides drop the pieces when a fetch names the partition, so no earlier response may be under way.
	if len(s.pace.underWay) > 0 {
		s.pipeline.awaitsSplit = true
		s.updateCongestion()
	}
	if s.pipeline.awaitsSplit || total-largest > s.pace.maxRoundBytes {
		read.records.Release()
		read.follower.MarkReady()
		return
	}
	read.follower.answered = true
	b.splitBytes += read.records.Len()
	s.splitReads = append(s.splitReads, &splitRead{partitionRead: *read})
}

// dropSplitRead gives up what is left to send to f, if anything. The caller holds s.mu.
func (s *Session) dropSplitRead(f *Follower) {
	if i := slices.IndexFunc(s.splitReads, func(r *splitRead) bool { return r.follower == f }); i >= 0 {
		s.splitReads[i].records.Release()
		s.splitReads = slices.Delete(s.splitReads, i, i+1)
	}
}

// addPieces adds the next piece of each split read. They share what is left of the round.
func (b *responseBuilder) addPieces() {
	s := b.session
	if len(s.splitReads) == 0 {
		return
	}
	room := max(s.pace.roundBytes-b.message.Len(), s.pace.roundBytes/4)
	size := max(room/len(s.splitReads), minPieceBytes)
	s.splitReads = slices.DeleteFunc(s.splitReads, func(read *splitRead) bool {
		more := b.addPiece(read, min(size, read.records.Len()-read.sent))
		if !more {
			read.records.Release()
		}
		return !more
	})
}

// addPiece reports whether another piece is to follow.
func (b *responseBuilder) addPiece(read *splitRead, size int) (more bool) {
	if b.err != nil {
		return false
	}
	f, header, start := read.follower, read.header, len(b.message.Bytes)
	if more = read.sent+size < read.records.Len(); more {
		header.Kind = stream.Piece
	}
	header.PayloadSize = int32(size)
	encoded := slices.Grow(header.Append(b.message.Bytes), size)
	encoded = encoded[:len(encoded)+size]
	err := read.records.ReadPart(encoded[len(encoded)-size:], read.sent)
	if !f.leader.IsCurrent() {
		b.message.Bytes = encoded[:start]
		return false
	}
	b.message.Bytes, b.err = encoded, err
	b.count++
	read.sent += size
	if !more {
		f.noteSent(&header)
	}
	return more
}
