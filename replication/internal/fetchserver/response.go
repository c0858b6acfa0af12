package fetchserver

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/replication/internal/throttle"
	"github.com/ikada-io/ikada/storage"
)

// maxTailResponseBytes is the largest response that an appender sends itself. For a larger one, the
// copying would delay that producer's next request by more than a goroutine switch costs.
const maxTailResponseBytes = 32 << 10

// partitionRead is one partition's part of a response, before it is encoded.
type partitionRead struct {
	follower *Follower
	header   stream.PartitionResponse
	records  storage.Slice
}

// responseBuilder encodes one response. Its user holds session.mu.
type responseBuilder struct {
	session *Session
	message *zerocopy.Message
	count   uint32
	// splitBytes is the size of the reads that have been set aside to be sent in pieces.
	splitBytes int
	err        error
}

func (s *Session) newResponse() responseBuilder {
	b := responseBuilder{session: s, message: zerocopy.New()}
	b.message.Bytes = append(b.message.Bytes, make([]byte, stream.CountSize)...)
	return b
}

// buildResponse returns the response to the fetch, or nil if it should go on waiting.
func (s *Session) buildResponse() *zerocopy.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.updateCongestion()
	if s.congested.Load() {
		return nil
	}
	if s.recheck.Swap(false) {
		s.recheckWaiting()
	}
	if s.pace.needsEmptyResponse && !s.closed {
		b := s.newResponse()
		return b.finish(true)
	}
	followers, interrupted := s.ready.Take(), s.interrupted.Swap(false)
	if s.closed || len(followers) == 0 && len(s.splitReads) == 0 && !interrupted {
		return nil
	}
	b := s.newResponse()
	limit := min(int(s.hello.ResponseMaxBytes), s.pace.roundBytes)
	b.addReady(followers, true, limit)
	if b.count > 0 {
		// Replicas that are catching up must not delay those in sync much, but must not starve either.
		limit = min(limit, b.message.Len()+int(s.hello.PartitionMaxBytes))
	}
	b.addReady(followers, false, limit)
	b.addPieces()
	if interrupted {
		b.addPendingHighWatermarks()
	}
	return b.finish(interrupted)
}

// buildTailResponse is buildResponse for an appender. It waits for no lock, and reads only records
// that have just been written. If any ready partition needs more than that, it leaves them all ready
// and returns nil, so that they still share one response. The response is wholly in its Bytes.
func (s *Session) buildTailResponse() *zerocopy.Message {
	if s.interrupted.Load() || s.recheck.Load() || s.owesResponse.Load() || !s.mu.TryLock() {
		return nil
	}
	defer s.mu.Unlock()
	if s.congested.Load() {
		return nil
	}
	defer func() { clear(s.tailReads); s.tailReads = s.tailReads[:0] }()
	followers := s.ready.Take()
	if s.closed || len(followers) == 0 {
		return nil
	}
	if !s.readTails(followers) {
		for i := range s.tailReads {
			s.tailReads[i].records.Release()
		}
		for _, f := range followers {
			f.MarkReady()
		}
		return nil
	}
	b := s.newResponse()
	for i := range s.tailReads {
		b.encode(&s.tailReads[i], nil)
	}
	return b.finish(false)
}

// readTails fills s.tailReads, and reports whether that is all that the followers need.
func (s *Session) readTails(followers []*Follower) bool {
	room := min(maxTailResponseBytes, int(s.hello.ResponseMaxBytes)) - stream.CountSize
	for _, f := range followers {
		if f.answered {
			continue
		}
		if !f.inSync || f.diverged || f.request.Flags&stream.NeedsRepair != 0 {
			return false
		}
		log := f.leader.Log()
		records, ok := log.TryReadTail(f.nextOffset(), log.LogEndOffset(), max(1, int(s.hello.PartitionMaxBytes)))
		if !ok {
			return false
		}
		if records.Len() == 0 && !f.needsResponse() {
			continue // An earlier response has already carried the append that marked f ready.
		}
		header := f.header()
		s.tailReads = append(s.tailReads, partitionRead{f, header, records})
		if room -= stream.PartitionResponseSize + records.Len(); room < 0 || header.Kind != stream.Records {
			return false
		}
	}
	return true
}

// addReady adds those of the followers that are in sync, or those that are not, until the response
// has limit bytes. The rest stay ready.
func (b *responseBuilder) addReady(followers []*Follower, inSync bool, limit int) {
	for _, f := range followers {
		room := limit - b.message.Len()
		maxBytes := max(1, min(room, int(b.session.hello.PartitionMaxBytes)))
		switch {
		case f.inSync != inSync:
		case room <= 0 && b.count > 0:
			f.MarkReady()
		case inSync:
			b.add(f, maxBytes, false)
		default:
			b.addThrottled(f, maxBytes)
		}
	}
}

// addThrottled adds a follower that is out of sync, as far as its throttle allows.
func (b *responseBuilder) addThrottled(f *Follower, maxBytes int) {
	s, broker := b.session, f.Member().Broker
	rate := f.leader.SendRate(broker)
	// The follower may have joined the ISR since its last fetch, and producers would then wait for it.
	if rate == config.Unthrottled || f.answered || f.request.FetchOffset >= f.leader.Log().LogEndOffset() || f.leader.InMaximalISR(broker) {
		b.add(f, maxBytes, false)
		return
	}
	now, buckets := time.Now(), &s.server.buckets
	if delay := buckets.Delay(rate, now); delay > 0 {
		if !f.throttled {
			f.throttled, s.throttled = true, append(s.throttled, f)
		}
		s.throttleTimer.Set(now, delay, s.requestRecheck)
		return
	}
	before := b.message.Len() + b.splitBytes
	b.add(f, min(maxBytes, throttle.Burst(rate)), false)
	buckets.Charge(rate, b.message.Len()+b.splitBytes-before, now)
}

// addPendingHighWatermarks adds the followers that lack nothing but the latest high watermark.
func (b *responseBuilder) addPendingHighWatermarks() {
	s := b.session
	pending := s.pendingHighWatermark[:0]
	for _, f := range s.pendingHighWatermark {
		if f.request.FetchOffset == f.leader.Log().LogEndOffset() && f.leader.HighWatermark() > f.sentHighWatermark {
			b.add(f, 1, true)
		}
		// A follower that has been answered is listed again, if need be, by its next fetch.
		f.highWatermarkPending = !f.answered && f.leader.IsCurrent() && f.sentHighWatermark < f.request.FetchOffset
		if f.highWatermarkPending {
			pending = append(pending, f)
		}
	}
	clear(s.pendingHighWatermark[len(pending):])
	s.pendingHighWatermark = pending
}

// add reads for one follower, from the disk if need be. It adds nothing if the follower needs
// nothing, unless evenIfEmpty.
func (b *responseBuilder) add(f *Follower, maxBytes int, evenIfEmpty bool) {
	if f.answered || b.err != nil || !f.decide() {
		return
	}
	if f.request.Flags&stream.NeedsRepair != 0 {
		b.addVerified(f)
		return
	}
	log, read := f.leader.Log(), partitionRead{follower: f}
	var err error
	if !f.diverged {
		read.records, err = log.Read(f.nextOffset(), log.LogEndOffset(), maxBytes, true)
	}
	read.header = f.header()
	switch {
	case read.header.Kind == stream.Reset:
		read.records.Release()
		if read.records = (storage.Slice{}); f.mayDrop() {
			f.endVerification()
			b.encode(&read, log.ProducerSnapshot(read.header.LogStartOffset))
		}
	case err == nil && read.records.Len() > b.session.pace.roundBytes && b.session.version != stream.V1:
		b.split(&read)
	case err == nil:
		if read.records.Len() > 0 || evenIfEmpty || f.needsResponse() {
			b.encode(&read, nil)
		}
	case !f.leader.IsCurrent(), errors.Is(err, kerr.NotLeaderForPartition), errors.Is(err, kerr.CorruptMessage):
		// The metadata is about to give the follower another leader.
	default:
		b.err = err
	}
}

// addVerified answers a request for repair, once the verification has passed.
func (b *responseBuilder) addVerified(f *Follower) {
	if !f.mayDrop() {
		return
	}
	f.endVerification()
	header := stream.PartitionResponse{
		Key: f.request.Key, LeaderEpoch: f.leader.Epoch(), EpochStartOffset: f.leader.EpochStartOffset(),
		Kind: stream.Verified, EndOffset: f.request.FetchOffset,
	}
	b.message.Bytes = header.Append(b.message.Bytes)
	f.answered, f.lastResponse = true, f.session.pipeline.responses+1
	b.count++
}

// header decides what the response asks of the follower. It must be called after the records have
// been read, so that its CleanedOffset covers every tombstone that they lack.
func (f *Follower) header() stream.PartitionResponse {
	log, request := f.leader.Log(), &f.request
	header := stream.PartitionResponse{
		Key: request.Key, LeaderEpoch: f.leader.Epoch(), EpochStartOffset: f.leader.EpochStartOffset(), Kind: stream.Records,
		CleanedOffset: log.CleanedOffset(), LogStartOffset: f.logStartOffset(), HighWatermark: f.leader.HighWatermark(),
		MustFlush: f.session.version != stream.V1 && f.leader.FlushesAll(),
	}
	// This holds for an empty log too, which may know of an open transaction whose marker is gone.
	missesTombstone := header.CleanedOffset >= f.nextOffset() && header.CleanedOffset > request.CleanedOffset
	switch {
	case f.diverged:
		header.Kind, header.DivergingEpoch, header.EndOffset = stream.Diverged, f.divergingEpoch, f.divergingEnd
	case f.nextOffset() < header.LogStartOffset || missesTombstone || f.unverifiable:
		header.Kind, header.LogStartOffset = stream.Reset, log.LogStartOffset()
	case f.session.version != stream.V1:
		header.EndOffset = f.nextOffset()
	}
	return header
}

// encode adds a partition to the message, and takes over its records. It drops what was read for an
// epoch that has ended since.
func (b *responseBuilder) encode(read *partitionRead, producerSnapshot []byte) {
	f, header := read.follower, &read.header
	if b.err != nil || !f.leader.IsCurrent() {
		read.records.Release()
		return
	}
	f.noteSent(header)
	f.continueAfter(read)
	header.PayloadSize = int32(read.records.Len() + len(producerSnapshot))
	b.message.Bytes = append(header.Append(b.message.Bytes), producerSnapshot...)
	b.err = zerocopy.AppendRecords(b.message, read.records)
	b.count++
}

func (f *Follower) noteSent(header *stream.PartitionResponse) {
	f.answered, f.sentHighWatermark, f.sentLogStartOffset = true, header.HighWatermark, 0
	f.lastResponse = f.session.pipeline.responses + 1
	if header.Kind == stream.Records {
		f.sentLogStartOffset = header.LogStartOffset
	}
}

// finish returns the message, or nil if it has no partition and need not be sent. After an error it
// closes the connection, so that the follower starts again.
func (b *responseBuilder) finish(evenIfEmpty bool) *zerocopy.Message {
	if b.err != nil {
		b.session.server.options.Logger.Warn("could not read for a follower", zap.Error(b.err))
		_ = b.session.conn.Close()
	}
	if b.err != nil || b.count == 0 && !evenIfEmpty {
		b.message.Release()
		return nil
	}
	binary.BigEndian.PutUint32(b.message.Bytes, b.count)
	b.session.pipeline.responses++
	b.session.pace.onResponse(b.message.Len(), time.Now())
	b.session.updateCongestion()
	return b.message
}
