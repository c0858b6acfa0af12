package batch

import "hash/crc32"

// Empty returns a batch that covers the offsets from first to last and has no records, like one that
// compaction has emptied. It has no producer ID.
func Empty(first, last int64, leaderEpoch int32, maxTimestamp int64) Batch {
	b := Build(nil)
	b.AssignOffsets(first, leaderEpoch)
	b.putInt32(lastOffsetDeltaAt, int32(last-first))
	b.putInt64(maxTimestampAt, maxTimestamp)
	b.updateChecksum()
	return b
}

// SizeByChecksum finds the size of the batch at the start of data without trusting its length field.
// It tries the checksum wherever another batch could start, and at the end of data.
func SizeByChecksum(data []byte) (size int, found bool) {
	if len(data) < HeaderSize {
		return 0, false
	}
	want, sum, summed := uint32(Batch(data).int32(checksumAt)), uint32(0), attributesAt
	for size = HeaderSize; size <= len(data); size++ {
		if size+magicAt < len(data) && data[size+magicAt] != magic {
			continue
		}
		if sum, summed = crc32.Update(sum, castagnoli, data[summed:size]), size; sum == want {
			return size, true
		}
	}
	return 0, false
}
