// Package testbatch helps fuzz targets whose input holds record batches.
package testbatch

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
)

// Reseal returns a copy of data in which everything that has the form of a record batch has a valid checksum.
// It changes the codec zstd to lz4, because zstd's pooled decoders cannot pass from one synctest bubble to another.
func Reseal(data []byte) []byte {
	const checksumAt, attributesAt = 17, 21
	data = bytes.Clone(data)
	for rest := data; len(rest) > 0; {
		b, after, err := batch.Next(rest)
		if err != nil {
			rest = rest[1:]
			continue
		}
		if b.Codec() == batch.Zstd {
			b[attributesAt+1] ^= byte(batch.Zstd ^ batch.LZ4)
		}
		binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], frame.Castagnoli))
		rest = after
	}
	return data
}

// Sample returns four batches of one record each, from an offset on: a plain one, a transaction that is aborted
// with its marker, and one that stays open.
func Sample(offset int64, leaderEpoch int32) []byte {
	one := func() batch.Batch { return batch.Build([]batch.Record{{Key: []byte("k"), Value: []byte("v")}}) }
	batches := []batch.Batch{one(), one(), batch.Marker{ProducerID: 7}.Batch(), one()}
	batches[1].SetTransaction(7, 0, 0)
	batches[3].SetTransaction(8, 0, 0)
	for i, b := range batches {
		b.AssignOffsets(offset+int64(i), leaderEpoch)
	}
	return slices.Concat(batches...)
}
