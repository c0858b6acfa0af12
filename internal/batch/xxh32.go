package batch

import (
	"encoding/binary"
	"math/bits"
)

// xxh32 is the 32-bit xxHash with a seed of 0, which LZ4's frames use. The LZ4 library does not export its own.
func xxh32(data []byte) uint32 {
	const p1, p2, p3, p4, p5 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	sum, size := uint32(p5), uint32(len(data))
	if len(data) >= 16 {
		mix := func(lane uint32, word []byte) uint32 {
			return bits.RotateLeft32(lane+binary.LittleEndian.Uint32(word)*p2, 13) * p1
		}
		var a, b, c, d uint32 = (p1 + p2) % (1 << 32), p2, 0, 1<<32 - p1
		for ; len(data) >= 16; data = data[16:] {
			a, b, c, d = mix(a, data[:4]), mix(b, data[4:8]), mix(c, data[8:12]), mix(d, data[12:16])
		}
		sum = bits.RotateLeft32(a, 1) + bits.RotateLeft32(b, 7) + bits.RotateLeft32(c, 12) + bits.RotateLeft32(d, 18)
	}
	for sum += size; len(data) >= 4; data = data[4:] {
		sum = bits.RotateLeft32(sum+binary.LittleEndian.Uint32(data)*p3, 17) * p4
	}
	for _, b := range data {
		sum = bits.RotateLeft32(sum+uint32(b)*p5, 11) * p1
	}
	sum = (sum ^ sum>>15) * p2
	sum = (sum ^ sum>>13) * p3
	return sum ^ sum>>16
}
