package link

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"

	"github.com/ikada-io/ikada/internal/batch"
)

// identical reports whether two batches are the same in all but their leader epochs.
func identical(a, b batch.Batch) bool {
	const afterLeaderEpoch = 16
	return a.BaseOffset() == b.BaseOffset() && bytes.Equal(a[afterLeaderEpoch:], b[afterLeaderEpoch:])
}

// isPlaceholder reports whether a batch only stands for offsets whose batches are gone. An absent one counts too.
func isPlaceholder(b batch.Batch) bool { return len(b) == 0 || b.Count() == 0 && b.ProducerID() < 0 }

// sameBatch reports whether two batches began as the same one. Compaction may have taken records out of either.
func sameBatch(memory *batch.MemoryLimit, a, b batch.Batch) bool {
	if isPlaceholder(a) || isPlaceholder(b) || identical(a, b) {
		return true
	}
	if a.BaseOffset() != b.BaseOffset() || a.LastOffset() != b.LastOffset() || a.ProducerID() != b.ProducerID() || a.BaseSequence() != b.BaseSequence() {
		return false
	}
	ours, oursErr := digestRecords(memory, a)
	theirs, theirsErr := digestRecords(memory, b)
	contents := make(map[int64]uint64, len(ours))
	for _, record := range ours {
		contents[record.offset] = record.content
	}
	for _, record := range theirs {
		if content, inBoth := contents[record.offset]; inBoth && content != record.content {
			return false
		}
	}
	return oursErr == nil && theirsErr == nil
}

// recordDigest stands for a record in comparisons.
type recordDigest struct {
	offset             int64
	key, content       uint64
	tombstone, keyless bool
}

var digestSeed = maphash.MakeSeed()

func digestRecords(memory *batch.MemoryLimit, b batch.Batch) (digests []recordDigest, err error) {
	var hash maphash.Hash
	hash.SetSeed(digestSeed)
	var number [8]byte
	addNumber := func(n int64) { _, _ = hash.Write(binary.BigEndian.AppendUint64(number[:0], uint64(n))) }
	add := func(data []byte) {
		if addNumber(int64(len(data))); data == nil {
			addNumber(-1)
		}
		_, _ = hash.Write(data)
	}
	err = memory.Walk(b, func(record batch.Record) bool {
		hash.Reset()
		add(record.Key)
		key := hash.Sum64()
		add(record.Value)
		addNumber(record.Timestamp)
		for name, value := range record.Headers {
			add(name)
			add(value)
		}
		digests = append(digests, recordDigest{record.Offset, key, hash.Sum64(), record.Value == nil, record.Key == nil})
		return true
	})
	return digests, err
}
