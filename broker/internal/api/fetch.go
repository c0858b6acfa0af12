package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// fetched is what one partition has for a fetch.
type fetched struct {
	err     error
	topic   string
	records storage.Slice
	aborted []storage.AbortedTxn
	bounds
	// limit is how far this consumer may read.
	limit int64
	// diverged says that the consumer has read records that the log no longer has; matchEpoch
	// and matchEnd then say where they part.
	diverged   bool
	matchEpoch int32
	matchEnd   int64
	hint       *leaderHint
}

// bounds are the offsets that a response gives for a partition.
type bounds struct{ logStart, stable, highWatermark int64 }

var unknownBounds = bounds{-1, -1, -1}

func isolationOf(level int8) replication.Isolation { return level == 1 }

func (s *connection) fetch(ctx context.Context, body kmsg.Request, reply *zerocopy.Message) error {
	request := body.(*kmsg.FetchRequest)
	f, full, err := s.openFetch(request)
	if err != nil {
		s.meter.Error(kmsg.Fetch, kafkaerr.Code(err))
		return encodeFetch(reply, request, fetchHead{refused: err}, nil)
	}
	if f.id == 0 {
		defer f.close()
	}
	limit, room := s.limit(quota.Fetch), int(min(request.MaxBytes, config.FetchMaxBytes.Get(s.settings())))
	if limit.Rate > 0 {
		room = min(room, s.fetchReservation.MaxBytes(s.Quotas, limit, time.Now()))
	}
	var timeout <-chan time.Time
	for waiting := request.MaxWaitMillis > 0; !s.readActive(ctx, f, request, room) && waiting; {
		if timeout == nil {
			timeout = time.After(time.Duration(request.MaxWaitMillis) * time.Millisecond)
		}
		f.releaseRecords() // a wait pins no file
		select {
		case <-f.watch.Ready():
		case <-timeout:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
	}
	if f.id != 0 && f.hoardsStrays() {
		s.closeFetchSession(f.id)
		f.id = 0 // which tells the client
	}
	if limit.Rate > 0 {
		if wait := s.fetchReservation.Take(s.Quotas, limit, f.recordBytes(), time.Now()); wait > 0 {
			return encodeFetch(reply, request, s.throttleFetch(f, full, wait), nil)
		}
	}
	answered := f.answered(full)
	for _, slot := range answered {
		s.meter.Error(kmsg.Fetch, kafkaerr.Code(slot.result.err))
		s.meter.Read(slot.result.topic, slot.result.records.Len())
	}
	err = encodeFetch(reply, request, fetchHead{sessionID: f.id}, answered)
	f.settle()
	return err
}

// throttleFetch answers a consumer that is past its quota with no partitions. Clients take such an
// answer to a full fetch for one that began no session.
func (s *connection) throttleFetch(f *fetchSession, full bool, wait time.Duration) fetchHead {
	if f.releaseRecords(); full {
		s.closeFetchSession(f.id)
		f.id = 0
	}
	return fetchHead{sessionID: f.id, throttleMillis: s.throttle(quota.Fetch, wait)}
}

// readActive reads the partitions that may have something to say, and reports whether the
// fetch should be answered now.
func (s *connection) readActive(ctx context.Context, f *fetchSession, request *kmsg.FetchRequest, room int) bool {
	f.takeNews()
	total, urgent := 0, len(f.slots) == 0
	for _, slot := range f.active {
		// The first batch of a response is sent whatever its size, or a consumer could be stuck.
		slot.result = s.read(ctx, f, slot, request, max(0, min(int(slot.maxBytes), room-total)), total == 0)
		r := &slot.result
		if r.err != nil && request.Version >= firstFetchWithHints {
			r.hint = s.hintLeader(r.err, s.Node.Image().Topic(slot.topicID), slot.partition)
		}
		total += r.records.Len()
		// Waiting for more is pointless where a limit, or the end of a file, cut the read short.
		cutShort := r.records.Len() > 0 && r.records.Next() < r.limit
		urgent = urgent || r.err != nil || r.diverged || cutShort
	}
	return urgent || total >= int(request.MinBytes)
}

func (s *connection) read(ctx context.Context, f *fetchSession, slot *fetchSlot, request *kmsg.FetchRequest, maxBytes int, atLeastOne bool) fetched {
	version, isolation := request.Version, isolationOf(request.IsolationLevel)
	failure := func(err error) fetched {
		if version < 6 && errors.Is(err, kerr.KafkaStorageError) {
			err = kerr.NotLeaderForPartition
		}
		return fetched{err: err, bounds: unknownBounds}
	}
	image := s.Node.Image()
	topic, unknown := image.Topic(slot.topicID), kerr.UnknownTopicID
	if version < firstFetchByID {
		topic, unknown = image.TopicNamed(slot.topic), kerr.UnknownTopicOrPartition
	}
	if err := s.authorizeTopic(opRead, slot.topic, slot.topicID, version >= firstFetchByID); err != nil {
		return failure(err)
	}
	if topic == nil {
		return failure(unknown)
	}
	leader, err := s.Replicas.Leader(ctx, metadata.TopicIDPartition{Topic: topic.ID, Partition: slot.partition}, slot.leaderEpoch)
	if err != nil {
		return failure(err)
	}
	if version < 10 && leader.Settings().Compression == "zstd" {
		return failure(kerr.UnsupportedCompressionType)
	}
	f.watchLeader(slot, leader)
	result := fetched{topic: topic.Name}
	if slot.lastEpoch >= 0 {
		if result.matchEpoch, result.matchEnd, err = leader.EndOfEpoch(slot.lastEpoch); err != nil {
			return failure(err)
		}
		if result.matchEnd < 0 || slot.offset < leader.LogStartOffset() {
			return failure(kerr.OffsetOutOfRange)
		}
		result.diverged = result.matchEpoch < slot.lastEpoch || result.matchEnd < slot.offset
	}
	if !result.diverged {
		if result.records, result.aborted, err = leader.Consume(slot.offset, isolation, maxBytes, atLeastOne); err != nil {
			return failure(err)
		}
	}
	// Read after the records: some clients ignore records at or above the high watermark.
	result.bounds = bounds{leader.LogStartOffset(), leader.MaxReadableOffset(replication.ReadCommitted), leader.HighWatermark()}
	if result.limit = result.highWatermark; isolation == replication.ReadCommitted {
		result.limit = result.stable
	}
	return result
}
