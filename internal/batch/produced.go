package batch

import "fmt"

// decodeProduced is decode for a batch that a producer has sent. It accepts what Kafka's Java code
// reads, which is the test that a batch must pass in Kafka's brokers and then in its consumers.
//
// That code refuses some of what the formats allow, such as LZ4's linked blocks. It also overlooks
// faults on which other clients fail, such as bytes after the end of the stream. Such data is
// irregular, and must be compressed again before it is stored. So every stored batch suits all clients,
// and decode. It suits the decode of earlier releases too, except for errSplitBlock.
func (d *decoder) decodeProduced(codec Codec, dst, src []byte) (out []byte, irregular bool, err error) {
	switch codec {
	case Gzip:
		return d.decodeProducedGzip(dst, src)
	case Snappy:
		return decodeProducedSnappy(dst, src)
	case LZ4:
		return decodeProducedLZ4(dst, src)
	case Zstd:
		return d.decodeProducedZstd(dst, src)
	default:
		return nil, false, fmt.Errorf("there is no %s", codec)
	}
}
