package batch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Rules are the conditions that a topic's configs and a request's version set for produced data.
type Rules struct {
	MaxBytes      int
	RequireKeys   bool   // the topic is compacted
	AllowZstd     bool   // the request's version knows zstd
	LogAppendTime bool   // Now replaces the records' timestamps
	Compression   string // the topic's compression.type; "producer" or "" keeps the batch's codec
	Now           time.Time
	// CompressionLevel is the topic's compression.*.level for that codec, or 0 for the codec's default.
	CompressionLevel int
	// MaxDecompressedRecord limits each record of a compressed batch. 0 is no limit.
	MaxDecompressedRecord int
	// MaxBeforeMs and MaxAfterMs are how far a record's timestamp may lie from Now (KIP-937).
	// math.MaxInt64 allows any distance.
	MaxBeforeMs, MaxAfterMs int64
	// EarlierReleases is set below cluster level 3, where the releases before it must be able to read the batch.
	EarlierReleases bool
	// Memory bounds the buffers for decompression. Closing Cancel, which may be nil, ends a wait for one,
	// and the compression of a large batch.
	Memory *MemoryLimit
	Cancel <-chan struct{}
	// Meter may be nil.
	Meter Meter
}

// Validate checks one partition's data from a Produce request, and returns the batch to store. That is
// data itself, with its header corrected in place, unless the topic asks for another codec or the
// compressed data does not suit every reader (see decodeProduced). The same data may be validated again,
// whatever the outcome. Every error is a *kafkaerr.Error, unless it is the Meter's.
func Validate(data []byte, rules Rules) (Batch, error) {
	b, err := singleBatch(data)
	if err != nil {
		return nil, err
	}
	if err := rules.checkSize(b, "as sent"); err != nil {
		return nil, err
	}
	if !b.ChecksumValid() {
		return nil, kafkaerr.New(kerr.CorruptMessage, "the record batch fails its CRC check")
	}
	if err := rules.checkHeader(b); err != nil {
		return nil, err
	}
	b, maxTimestamp, err := rules.checkContents(b)
	if err != nil {
		return nil, err
	}
	// The topic's message.timestamp.type overrides the batch's.
	flags := b.flags() &^ logAppendTimeBit
	if rules.LogAppendTime {
		flags, maxTimestamp = flags|logAppendTimeBit, rules.Now.UnixMilli()
	}
	// Some clients send -1 or the last record's time; lookups and retention need the maximum.
	if maxTimestamp != b.MaxTimestamp() || flags != b.flags() {
		b.setFlags(flags)
		b.putInt64(maxTimestampAt, maxTimestamp)
		b.updateChecksum()
	}
	return b, nil
}

// singleBatch fails unless data is exactly one batch, as Produce requires from version 3.
func singleBatch(data []byte) (Batch, error) {
	if len(data) == 0 {
		return nil, kafkaerr.New(kerr.InvalidRecord, "the request holds no record batch for this partition")
	}
	if len(data) > magicAt && data[magicAt] < magic {
		return nil, kafkaerr.New(kerr.UnsupportedForMessageFormat,
			"message format v%d is not supported: use a client that writes record batches (Kafka 0.11 or later)", data[magicAt])
	}
	b, rest, err := Next(data)
	if err != nil {
		return nil, kafkaerr.New(kerr.InvalidRecord, "%v", err)
	}
	if len(rest) > 0 {
		return nil, kafkaerr.New(kerr.InvalidRecord, "a partition takes exactly one record batch per request, but %d bytes follow the first", len(rest))
	}
	return b, nil
}

func (r *Rules) checkSize(b Batch, when string) error {
	if len(b) > r.MaxBytes {
		return kafkaerr.New(kerr.MessageTooLarge, "the record batch is %d bytes %s, and max.message.bytes is %d", len(b), when, r.MaxBytes)
	}
	return nil
}

func (r *Rules) checkHeader(b Batch) error {
	_, hasHorizon := b.DeleteHorizon()
	switch {
	case b.BaseOffset() != 0:
		return kafkaerr.New(kerr.InvalidRecord, "the record batch's base offset is %d, not 0", b.BaseOffset())
	case int64(b.Count()) != b.LastOffset()+1:
		return kafkaerr.New(kerr.InvalidRecord, "the record batch counts %d records but spans %d offsets", b.Count(), b.LastOffset()+1)
	case b.Control():
		return kafkaerr.New(kerr.InvalidRecord, "clients may not write control batches")
	case hasHorizon:
		return kafkaerr.New(kerr.InvalidRecord, "clients may not set a delete horizon")
	case b.ProducerID() >= 0 && (b.BaseSequence() < 0 || b.ProducerEpoch() < 0):
		return kafkaerr.New(kerr.InvalidRecord, "producer %d sent a negative sequence (%d) or epoch (%d)", b.ProducerID(), b.BaseSequence(), b.ProducerEpoch())
	case b.Transactional() && b.ProducerID() < 0:
		return kafkaerr.New(kerr.InvalidRecord, "the record batch is transactional but has no producer ID")
	case b.Codec() > Zstd:
		return kafkaerr.New(kerr.UnsupportedCompressionType, "the record batch is compressed with the unknown %s", b.Codec())
	case b.Codec() == Zstd && !r.AllowZstd:
		return kafkaerr.New(kerr.UnsupportedCompressionType, "zstd needs Produce version 7 or later")
	}
	return nil
}

var errCancelled = kafkaerr.New(kerr.RequestTimedOut, "the request was cancelled while its batch waited for memory or was being compressed")

// checkContents decompresses the batch and checks its records. It returns b, or a copy that is compressed anew.
func (r *Rules) checkContents(b Batch) (toStore Batch, maxTimestamp int64, err error) {
	records, err := b.records(produced, r.Memory, r.Cancel, r.Meter)
	if records.refused {
		return nil, 0, err
	}
	if errors.Is(err, context.Canceled) {
		return nil, 0, errCancelled
	}
	if errors.Is(err, ErrTooLarge) {
		return nil, 0, kafkaerr.New(kerr.MessageTooLarge, "%v", err)
	}
	if err != nil {
		return nil, 0, kafkaerr.New(kerr.InvalidRecord, "%v", err)
	}
	defer records.release()
	if maxTimestamp, err = r.checkRecords(&records, b.Codec()); err != nil {
		return nil, 0, err
	}
	toStore, err = r.recompress(b, &records)
	return toStore, maxTimestamp, err
}

// checkRecords reads every record, and returns the largest timestamp among them.
func (r *Rules) checkRecords(records *recordIterator, codec Codec) (maxTimestamp int64, err error) {
	now := r.Now.UnixMilli()
	maxTimestamp = -1
	var record Record
	for index := int64(0); records.next(&record); index++ {
		if record.Offset != index {
			return 0, kafkaerr.New(kerr.InvalidRecord, "record %d of the batch has the offset delta %d", index, record.Offset)
		}
		if limit := r.MaxDecompressedRecord; records.size > limit && limit > 0 && codec != None {
			return 0, kafkaerr.New(kerr.InvalidRecord, "record %d of the batch is %d bytes after decompression, and max.decompressed.message.bytes is %d", index, records.size, limit)
		}
		if r.RequireKeys && record.Key == nil {
			return 0, kafkaerr.New(kerr.InvalidRecord, "record %d of the batch has no key, which a compacted topic needs", index)
		}
		if err := r.checkTimestamp(record.Timestamp, now); err != nil {
			return 0, err
		}
		maxTimestamp = max(maxTimestamp, record.Timestamp)
	}
	if err := records.finish(); err != nil {
		return 0, kafkaerr.New(kerr.InvalidRecord, "%v", err)
	}
	return maxTimestamp, nil
}

// checkTimestamp refuses a timestamp that is too far from now. It compares the distances as unsigned
// numbers, which cannot overflow.
func (r *Rules) checkTimestamp(timestamp, now int64) error {
	switch {
	case r.LogAppendTime || timestamp == -1:
		return nil
	case timestamp < now && uint64(now-timestamp) > uint64(r.MaxBeforeMs):
		return kafkaerr.New(kerr.InvalidTimestamp,
			"the timestamp %d is earlier than the broker's time %d by more than message.timestamp.before.max.ms (%d)", timestamp, now, r.MaxBeforeMs)
	case timestamp > now && uint64(timestamp-now) > uint64(r.MaxAfterMs):
		return kafkaerr.New(kerr.InvalidTimestamp,
			"the timestamp %d is later than the broker's time %d by more than message.timestamp.after.max.ms (%d)", timestamp, now, r.MaxAfterMs)
	}
	return nil
}

// recompress returns b if it can be stored as it is. Otherwise it compresses b's records in the topic's
// compression.type, or in b's own codec if the topic has none.
func (r *Rules) recompress(b Batch, records *recordIterator) (Batch, error) {
	how := compression{codec: b.Codec(), cancel: r.Cancel}
	if r.Compression != "" && r.Compression != "producer" {
		if how.codec, how.level = Codec(slices.Index(codecNames[:], r.Compression)), r.CompressionLevel; how.codec < None {
			return nil, kafkaerr.New(kerr.InvalidConfig, "the topic's compression.type %q is unknown", r.Compression)
		}
	}
	var when string
	switch {
	case how.codec != b.Codec():
		when = "in the topic's compression.type"
	case records.irregular:
		when = "once its irregular compression is replaced"
	case records.splitBlock && r.EarlierReleases:
		when = "once it is compressed for the releases before cluster level 3"
	default:
		return b, nil
	}
	if records.memory.largest() { // Every other batch of this size waits meanwhile.
		how = how.quick()
	}
	b, err := assemble(slices.Clone(b[:HeaderSize]), how, records.data)
	if errors.Is(err, context.Canceled) {
		return nil, errCancelled
	}
	if err != nil {
		return nil, kafkaerr.New(kerr.UnknownServerError, "compressing the record batch with %s: %v", how.codec, err)
	}
	if err := r.checkSize(b, when); err != nil {
		return nil, err
	}
	return b, nil
}
