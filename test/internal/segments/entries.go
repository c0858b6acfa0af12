package segments

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/test/internal/history"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// AppendEntries appends a batch's records from an offset on. All those of a transaction are Hidden.
func AppendEntries(entries []history.Entry, b batch.Batch, from int64) ([]history.Entry, error) {
	shared := history.Entry{Hidden: b.Transactional() || b.Control()}
	if shared.Hidden {
		shared.Producer = b.ProducerID()
	}
	if marker, ok := b.Marker(); ok && marker.Commit {
		shared.Marker = history.Committed
	} else if ok {
		shared.Marker = history.Aborted
	}
	header := make([]byte, 0, 32)
	header = binary.BigEndian.AppendUint32(header, uint32(b.LeaderEpoch()))
	header = binary.BigEndian.AppendUint64(header, uint64(b.ProducerID()))
	header = binary.BigEndian.AppendUint16(header, uint16(b.ProducerEpoch()))
	err := b.Walk(func(r batch.Record) bool {
		if r.Offset >= from {
			entry := shared
			entry.Offset, entry.Tombstone, entry.Key = r.Offset, r.Value == nil, keyDigest(r.Key)
			fixed := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(header, uint64(r.Timestamp)), entry.Key)
			// A repair may write a marker again, and then keeps only its producer and its outcome.
			if entry.Marker == "" {
				entry.Digest = crc32.Update(crc32.Checksum(fixed, castagnoli), castagnoli, r.Value)
			}
			entries = append(entries, entry)
		}
		return true
	})
	return entries, err
}

// keyDigest is FNV-1a, or 0 for no key.
func keyDigest(key []byte) uint64 {
	if key == nil {
		return 0
	}
	digest := uint64(14695981039346656037)
	for _, c := range key {
		digest = (digest ^ uint64(c)) * 1099511628211
	}
	return digest
}
