package batch

import "slices"

// Build makes an uncompressed batch with no producer ID from one or more records, which get the
// offsets 0 to n-1.
func Build(records []Record) Batch {
	b := make(Batch, HeaderSize)
	b[magicAt] = magic
	b.AssignOffsets(0, -1)
	baseTimestamp, maxTimestamp := int64(-1), int64(-1)
	for i, record := range records {
		if i == 0 {
			baseTimestamp = record.Timestamp
		}
		record.Offset = int64(i)
		maxTimestamp = max(maxTimestamp, record.Timestamp)
		b = appendRecord(b, record, 0, baseTimestamp)
	}
	b.putInt32(lastOffsetDeltaAt, int32(len(records)-1))
	b.putInt64(baseTimestampAt, baseTimestamp)
	b.putInt64(maxTimestampAt, maxTimestamp)
	b.putInt32(countAt, int32(len(records)))
	b.SetProducer(-1, -1, -1)
	return b
}

// Recompress returns a copy of the batch in another codec.
func (b Batch) Recompress(codec Codec) (Batch, error) {
	records, err := b.records(stored, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	defer records.release()
	return assemble(slices.Clone(b[:HeaderSize]), compression{codec: codec}, records.data)
}

// Filter returns a copy of b with only the records that keep accepts, possibly none. The copy covers
// the same offsets and sequence numbers. A positive deleteHorizon is recorded in it (KIP-534). The records'
// timestamps then count from that, and may take more bytes. If the copy could not be decompressed for that reason, the
// error is ErrTooLarge.
func (l *MemoryLimit) Filter(b Batch, deleteHorizon int64, keep func(Record) bool) (Batch, error) {
	header := slices.Clone(b[:HeaderSize])
	if deleteHorizon > 0 {
		header.setFlags(header.flags() | deleteHorizonBit)
		header.putInt64(baseTimestampAt, deleteHorizon)
	} else if _, hasHorizon := b.DeleteHorizon(); b.LogAppendTime() && !hasHorizon {
		header.putInt64(baseTimestampAt, b.MaxTimestamp()) // That is every record's time, so none grows.
	}
	var kept []byte
	count, maxTimestamp := int32(0), int64(-1)
	err := l.Walk(b, func(record Record) bool {
		if keep(record) {
			record.shortenHeaders()
			kept = appendRecord(kept, record, b.BaseOffset(), header.int64(baseTimestampAt))
			maxTimestamp = max(maxTimestamp, record.Timestamp)
			count++
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	header.putInt32(countAt, count)
	if count == 0 {
		// An empty batch keeps its max timestamp, which records when its producer last wrote.
		return assemble(header, compression{codec: None}, nil)
	}
	if deleteHorizon > 0 && b.Codec() != None && len(kept) >= MaxDecompressedBytes {
		return nil, ErrTooLarge
	}
	header.putInt64(maxTimestampAt, maxTimestamp)
	return assemble(header, compression{codec: b.Codec()}, kept)
}

// assemble compresses encoded records and appends them to header, whose memory it reuses.
func assemble(header Batch, how compression, records []byte) (Batch, error) {
	header.setFlags(header.flags()&^codecBits | byte(how.codec))
	data, err := how.compress(header, records)
	if err != nil {
		return nil, err
	}
	Batch(data).updateChecksum()
	return data, nil
}
