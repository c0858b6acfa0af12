package link

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/replication"
)

// This file decides what one partition's part of a response means, and appends it.

// position is where a partition stands in its source's log.
type position struct {
	// sourceEpoch is the leader epoch at the source. Every fetch names it, so that any change of leader ends in an
	// error, and with that in a new comparison.
	sourceEpoch int32
	next        int64
	// comparing means that next is the mirror's last offset, whose batch the source has yet to show again.
	comparing bool
	// skipping means that the source has deleted the records from the mirror's end up to next.
	skipping bool
	// interrupted means that the partition has been out of touch for longer than a tombstone lasts, and has not caught up since.
	interrupted bool
	// staleAt is the metadata.PartitionMirror.StaleAt that has been reported for this interruption, or 0.
	staleAt int64
	// bytesAhead counts what has been appended since the log ended at awaitedEnd.
	awaitedEnd int64
	bytesAhead int
}

var (
	errReplicasLag = errors.New("the mirror's replicas do not keep up")
	errDiskHangs   = errors.New("the mirror's disk hangs")
	// errAllDeleted has the partition emptied, which a mirror does only to follow its source in that.
	errAllDeleted = errors.New("the source has deleted all that the mirror holds, and the markers of its open transactions")
)

// begin sets the position of a partition that has just been given a fetcher.
func (p *partition) begin() error {
	if p.bytesAhead >= maxBytesAhead && !p.leader.Reached(p.awaitedEnd, replication.AckAll) {
		return errReplicasLag
	}
	p.next, p.skipping = p.leader.LogEndOffset(), false
	if p.comparing = p.next > p.leader.LogStartOffset(); p.comparing {
		p.next--
	}
	return nil
}

// moveWithin takes the bounds of the source's log, for a partition whose position may lie outside it.
func (p *partition) moveWithin(start, end listedOffset) error {
	switch have := p.leader.LogEndOffset(); {
	case cmp.Or(start.err, end.err) != nil:
		return cmp.Or(start.err, end.err)
	case end.offset < have:
		return diverged("the source's log ends at offset %d, and the mirror's at %d: the source has lost records, or its topic was created again", end.offset, have)
	case start.offset > p.next:
		p.next, p.comparing, p.skipping = start.offset, false, start.offset > have
		return nil
	}
	return sourceError(kerr.OffsetOutOfRange.Code) // The bounds have moved since the fetch, which is tried again after a pause.
}

// take applies a partition's part of a response. OFFSET_OUT_OF_RANGE asks for a call of moveWithin.
func (f *fetcher) take(p *partition, answer *kmsg.FetchResponseTopicPartition) error {
	if answer.ErrorCode != 0 {
		return sourceError(answer.ErrorCode)
	}
	if p.leader.Partition().IsOnHungDisk() {
		return errDiskHangs
	}
	data, err := wholeBatches(answer.RecordBatches)
	if err != nil {
		return err
	}
	have := p.leader.LogEndOffset()
	if len(data) == 0 && answer.HighWatermark < have {
		return kerr.OffsetOutOfRange
	}
	if p.comparing && len(data) == 0 {
		return nil // Other partitions have filled the response.
	}
	if p.comparing {
		if data, err = f.skipLastBatch(p, data); err != nil {
			return err
		}
		p.comparing, p.next = false, have
	}
	if len(data) == 0 && p.skipping && answer.HighWatermark == p.next {
		data = batch.Empty(p.next-1, p.next-1, 0, -1) // The source is empty, and the mirror must end where it does.
	}
	if len(data) > 0 {
		if err := f.append(p, data); err != nil {
			return err
		}
	}
	f.noteProgress(p, answer, len(data), have)
	return nil
}

// wholeBatches cuts off the part of a batch with which a response may end, and whatever follows a batch that cannot be
// copied. The error is for a first batch that cannot.
func wholeBatches(data []byte) ([]byte, error) {
	const magicAt, currentMagic = 16, 2
	for rest := data; ; {
		_, after, err := batch.Next(rest)
		switch {
		case err == nil:
			rest = after
		case len(rest) < len(data) || len(rest) <= magicAt:
			return data[:len(data)-len(rest)], nil
		case rest[magicAt] < currentMagic:
			return nil, diverged("the source has records in message format %d, from before Kafka 0.11, at offset %d; "+
				"delete them there, or copy the topic with MirrorMaker", rest[magicAt], batch.Batch(rest).BaseOffset())
		case errors.Is(err, batch.ErrTruncated):
			return nil, nil
		default:
			return nil, fmt.Errorf("the source sent damaged records: %w", err)
		}
	}
}

// skipLastBatch compares the first of the source's batches with the mirror's last, and returns the others.
func (f *fetcher) skipLastBatch(p *partition, data []byte) ([]byte, error) {
	theirs, rest, _ := batch.Next(data)
	if theirs.BaseOffset() > p.next {
		return data, nil // Compaction has removed it at the source.
	}
	if !theirs.ChecksumValid() {
		return nil, fmt.Errorf("the source's batch at offset %d fails its CRC check", theirs.BaseOffset())
	}
	if p.next < p.leader.LogStartOffset() && theirs.LastOffset() == p.next {
		return rest, nil // The mirror has just followed the source's log start past it.
	}
	ours, err := readLocal(p.leader, p.next, p.next+1, 1)
	if err != nil {
		return nil, err
	}
	if theirs.LastOffset() != p.next || !sameBatch(f.runner.service.Decompression, ours, theirs) {
		return nil, diverged("the source's record at offset %d is not the one that was copied: the source has lost records "+
			"and written others in their place, or its topic was created again", p.next)
	}
	return rest, nil
}

// readLocal returns at least one batch of the mirror, unless it has none from offset up to limit.
func readLocal(leader *replication.Leader, offset, limit int64, maxBytes int) ([]byte, error) {
	slice, err := leader.Read(offset, limit, maxBytes, true)
	if err != nil {
		return nil, err
	}
	defer slice.Release()
	data := make([]byte, slice.Len())
	return data, slice.ReadInto(data)
}

func (f *fetcher) append(p *partition, data []byte) error {
	first, have := batch.Batch(data).BaseOffset(), p.leader.LogEndOffset()
	if first < have {
		return diverged("the source has a batch from offset %d on, inside what was copied up to %d: it has lost records and written others in their place", first, have)
	}
	if err := f.checkTombstones(p, data); err != nil {
		return err
	}
	if p.skipping && first > have && have > 0 {
		f.runner.log.Warn("the source has deleted records before they were copied", zap.Stringer("partition", p.topicPartition),
			zap.Int64("from", have), zap.Int64("to", p.next))
		// The markers of the open transactions may be among them. All that those wrote is about to be deleted here too.
		if int64(len(p.leader.OpenTransactions())) > first-have {
			return errAllDeleted
		}
		if err := p.leader.AbortMirrored(); err != nil {
			return err
		}
	}
	end, err := f.burst.AppendMirrored(p.leader, data)
	if err != nil {
		return fmt.Errorf("the mirror cannot store the records: %w", err)
	}
	p.next, p.skipping, p.bytesAhead = max(p.next, end), false, p.bytesAhead+len(data)
	f.runner.copiedBytes.Add(int64(len(data)))
	return nil
}

// noteProgress records a response that has been applied, before which the mirror ended at had.
func (f *fetcher) noteProgress(p *partition, answer *kmsg.FetchResponseTopicPartition, bytes int, had int64) {
	f.runner.mu.Lock()
	defer f.runner.mu.Unlock()
	p.contactAt, p.completeAt = p.times()
	caughtUp := p.leader.LogEndOffset() >= answer.HighWatermark
	p.interrupted = !caughtUp && (p.interrupted || time.Since(p.contactAt) > tombstoneLifetime(p.leader))
	if !p.confirmed {
		f.answeredAt = time.Now()
	}
	p.confirmed, p.caughtUp, p.problem = true, caughtUp, nil
	p.sourceStart, p.sourceEnd = answer.LogStartOffset, answer.HighWatermark
	p.copiedBytes, p.copiedOffsets = p.copiedBytes+int64(bytes), p.copiedOffsets+max(0, p.leader.LogEndOffset()-max(had, answer.LogStartOffset))
	p.backoff.Reset()
}
