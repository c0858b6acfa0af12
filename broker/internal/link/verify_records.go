package link

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

const (
	// catchUpWait is how long a comparison waits for the records that the source had when it began.
	catchUpWait = 5 * time.Second
	// maxUnexplained bounds the memory of a comparison to about 100 MB.
	maxUnexplained = 1_000_000
)

// comparePartition returns how many records it has compared, and as its error the first difference.
func (r *runner) comparePartition(ctx context.Context, topic *metadata.Topic, state *metadata.Partition, at sourceTopic) (int64, error) {
	leader, err := r.service.Replicas.Leader(ctx, state.Key, -1)
	if err != nil {
		return 0, fmt.Errorf("not compared: %w", err)
	}
	located, err := at.locate(state.Key.Partition, topic.Mirror.SourceID)
	if err != nil {
		return 0, err
	}
	name := topicPartition{topic.Name, state.Key.Partition}
	start, end := r.source.offsets(ctx, []topicPartition{name}, logStart)[name], r.source.offsets(ctx, []topicPartition{name}, logEnd)[name]
	if err := cmp.Or(start.err, end.err); err != nil {
		return 0, fmt.Errorf("not compared: %w", err)
	}
	own := r.awaitMirrorEnd(ctx, leader, end.offset)
	from, to := max(start.offset, leader.LogStartOffset()), min(end.offset, own)
	c := comparison{memory: r.service.Decompression, compacted: leader.Settings().Compact, from: from, to: to}
	ours := batchReader{next: from, read: func(offset int64) ([]byte, error) {
		return readLocal(leader, offset, leader.HighWatermark(), maxFetchBytes)
	}}
	theirs := batchReader{next: from, read: func(offset int64) ([]byte, error) { return r.source.read(ctx, name, located, offset) }}
	if err := c.run(&ours, &theirs); err != nil {
		return c.records, err
	}
	switch {
	case own < end.offset:
		return c.records, fmt.Errorf("the source has the offsets from %d up to %d, which the mirror lacks", own, end.offset)
	case from > start.offset && state.Mirror.ReadOnly() && from > r.source.offsets(ctx, []topicPartition{name}, logStart)[name].offset:
		return c.records, fmt.Errorf("the source starts at offset %d, and the mirror only at %d", start.offset, from)
	case own > end.offset && own > r.source.offsets(ctx, []topicPartition{name}, logEnd)[name].offset:
		return c.records, fmt.Errorf("the mirror has the offsets from %d up to %d, which the source lacks", end.offset, own)
	}
	return c.records, nil
}

// awaitMirrorEnd returns the offset up to which a partition is a copy. One that is copying gets a while to reach sourceEnd.
func (r *runner) awaitMirrorEnd(ctx context.Context, leader *replication.Leader, sourceEnd int64) int64 {
	if state := leader.Mirror(); !state.ReadOnly() {
		return state.StopOffset
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	for pause := (notify.Backoff{Limit: 100 * time.Millisecond}); leader.HighWatermark() < sourceEnd && leader.Mirror().Copying() && !r.link.Paused; {
		if !pause.Wait(ctx, nil) {
			break
		}
	}
	return leader.HighWatermark()
}

// read returns the source's whole batches from an offset on, or none at its end.
func (s *source) read(ctx context.Context, name topicPartition, at *kmsg.MetadataResponseTopicPartition, offset int64) ([]byte, error) {
	for pause := time.Duration(0); notify.Sleep(ctx, pause, nil); {
		request := kmsg.NewPtrFetchRequest()
		request.MaxBytes = maxFetchBytes
		request.Topics = []kmsg.FetchRequestTopic{{
			Topic: name.topic, Partitions: []kmsg.FetchRequestTopicPartition{fetchPartition(name.partition, at.LeaderEpoch, offset, maxFetchBytes)},
		}}
		response, err := s.fetch(ctx, at.Leader, request, false)
		if err != nil {
			return nil, err
		}
		var answer kmsg.FetchResponseTopicPartition
		if len(response.Topics) == 1 && len(response.Topics[0].Partitions) == 1 {
			answer = response.Topics[0].Partitions[0]
		}
		if code := cmp.Or(response.ErrorCode, answer.ErrorCode); code != 0 {
			return nil, sourceError(code)
		}
		if pause = time.Duration(response.ThrottleMillis) * time.Millisecond; len(answer.RecordBatches) > 0 || pause == 0 {
			return wholeBatches(answer.RecordBatches)
		}
	}
	return nil, ctx.Err()
}

// batchReader reads one side of a comparison, batch by batch.
type batchReader struct {
	next int64
	read func(offset int64) ([]byte, error)
	data []byte
}

// peek returns the next batch, or nil if there is none that begins below limit.
func (r *batchReader) peek(limit int64) (b batch.Batch, err error) {
	if len(r.data) == 0 && r.next < limit {
		if r.data, err = r.read(r.next); err != nil {
			return nil, fmt.Errorf("not compared from offset %d on: %w", r.next, err)
		}
	}
	if b, _, _ = batch.Next(r.data); b == nil || b.BaseOffset() >= limit {
		return nil, nil
	}
	return b, nil
}

func (r *batchReader) skip(b batch.Batch) { r.data, r.next = r.data[len(b):], b.LastOffset()+1 }

// comparison compares the offsets from one up to another. Each cluster compacts in its own time, so a compacted topic may
// have a record on one side only. That is no difference if compaction could have removed it: if a later record has its
// key, or if it is a tombstone, a marker or aborted.
type comparison struct {
	memory    *batch.MemoryLimit
	compacted bool
	from, to  int64
	records   int64
	// unexplained has, by the digests of their keys, the records on one side only for which no such reason has been seen yet.
	unexplained map[uint64]loneRecord
	// inTransaction has the keys that each producer's open transaction has added to those.
	inTransaction map[int64][]uint64
}

type loneRecord struct {
	offset   int64
	onMirror bool
}

func (l loneRecord) Error() string {
	if l.onMirror {
		return fmt.Sprintf("the mirror has a record at offset %d, which the source lacks", l.offset)
	}
	return fmt.Sprintf("the source has a record at offset %d, which the mirror lacks", l.offset)
}

func (c *comparison) run(ours, theirs *batchReader) error {
	c.unexplained, c.inTransaction = map[uint64]loneRecord{}, map[int64][]uint64{}
	for {
		limit := c.to
		if ours.next >= c.to && theirs.next >= c.to && len(c.unexplained) > 0 {
			limit = math.MaxInt64 // The record that has displaced one may lie beyond the range.
		}
		a, oursErr := ours.peek(limit)
		b, theirsErr := theirs.peek(limit)
		switch {
		case oursErr != nil || theirsErr != nil:
			return cmp.Or(oursErr, theirsErr)
		case a == nil && b == nil && limit == c.to && len(c.unexplained) > 0:
			ours.next, theirs.next = max(ours.next, c.to), max(theirs.next, c.to)
			continue
		case a == nil && b == nil && len(c.unexplained) > 0:
			return slices.MinFunc(slices.Collect(maps.Values(c.unexplained)), func(a, b loneRecord) int { return cmp.Compare(a.offset, b.offset) })
		case a == nil && b == nil:
			return nil
		case a != nil && b != nil && a.BaseOffset() < b.BaseOffset():
			b = nil
		case a != nil && b != nil && a.BaseOffset() > b.BaseOffset():
			a = nil
		}
		if err := c.compare(a, b); err != nil {
			return err
		}
		if a != nil {
			ours.skip(a)
		}
		if b != nil {
			theirs.skip(b)
		}
	}
}

// compare takes the batches that begin at one offset. Either may be nil.
func (c *comparison) compare(ours, theirs batch.Batch) error {
	either := ours
	if isPlaceholder(ours) && theirs != nil {
		either = theirs
	}
	same, inRange := ours != nil && theirs != nil && identical(ours, theirs), either.BaseOffset() < c.to
	if inRange && !same && (!sameBatch(c.memory, ours, theirs) || theirs != nil && !theirs.ChecksumValid()) {
		return fmt.Errorf("the batch at offset %d differs from the source's", either.BaseOffset())
	}
	if either.Control() {
		c.endTransaction(either)
		if same || c.compacted || !inRange || either.Count() == 0 {
			return nil
		}
		return loneRecord{either.BaseOffset(), ours != nil}
	}
	if inRange {
		c.records += int64(either.Count())
	}
	if same && len(c.unexplained) == 0 {
		return nil
	}
	return c.compareRecords(ours, theirs)
}

func (c *comparison) endTransaction(control batch.Batch) {
	if marker, ok := control.Marker(); ok && !marker.Commit {
		for _, key := range c.inTransaction[control.ProducerID()] {
			delete(c.unexplained, key)
		}
	}
	delete(c.inTransaction, control.ProducerID())
}

func (c *comparison) compareRecords(ours, theirs batch.Batch) error {
	type sided struct {
		recordDigest
		batch    batch.Batch
		onMirror bool
	}
	var all []sided
	for side, b := range []batch.Batch{ours, theirs} {
		if len(b) == 0 || b.Count() == 0 || b.Control() {
			continue
		}
		digests, err := digestRecords(c.memory, b)
		if err != nil {
			return fmt.Errorf("the batch at offset %d cannot be read: %w", b.BaseOffset(), err)
		}
		for _, digest := range digests {
			all = append(all, sided{digest, b, side == 0})
		}
	}
	slices.SortStableFunc(all, func(a, b sided) int { return cmp.Compare(a.offset, b.offset) })
	for i, record := range all {
		delete(c.unexplained, record.key)
		onBoth := i > 0 && all[i-1].offset == record.offset || i+1 < len(all) && all[i+1].offset == record.offset
		switch lone := (loneRecord{record.offset, record.onMirror}); {
		case onBoth || record.offset < c.from || record.offset >= c.to || c.compacted && record.tombstone:
		case !c.compacted:
			return lone
		case len(c.unexplained) >= maxUnexplained || len(c.inTransaction[record.batch.ProducerID()]) >= maxUnexplained:
			return fmt.Errorf("not compared from offset %d on, because one side has compacted over %d keys that the other has not yet", record.offset, maxUnexplained)
		default:
			if c.unexplained[record.key] = lone; record.batch.Transactional() {
				c.inTransaction[record.batch.ProducerID()] = append(c.inTransaction[record.batch.ProducerID()], record.key)
			}
		}
	}
	return nil
}
