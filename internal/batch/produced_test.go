package batch

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/testutil/testframing"
)

func valuesOf(t require.TestingT, b Batch) (values [][]byte) {
	for _, record := range collect(t, b) {
		values = append(values, record.Value)
	}
	return values
}

func TestEachFramingHasItsOutcome(t *testing.T) {
	for _, c := range testframing.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			sent := Batch(c.Batch())
			b, err := Validate(sent, lenient())
			require.True(t, bytes.Equal(c.Batch(), sent), "the request's bytes stay as they are")
			if !c.Accepted() {
				require.ErrorIs(t, err, kerr.InvalidRecord)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.Outcome == testframing.Kept, bytes.Equal(sent, b), "stored as it was sent")
			require.Equal(t, sent.Codec(), b.Codec())
			require.Equal(t, c.Values, valuesOf(t, b))
			require.Len(t, consume(t, b), len(c.Values))
		})
	}
}

func TestWhatEarlierReleasesStoredIsStillRead(t *testing.T) {
	for _, c := range testframing.Cases() {
		if c.Outcome != testframing.OnceKept {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			require.Equal(t, c.Values, valuesOf(t, c.Batch()))
			compacted, err := NewMemoryLimit().Filter(c.Batch(), 0, func(Record) bool { return true })
			require.NoError(t, err)
			_, err = Validate(compacted, lenient())
			require.NoError(t, err, "compaction writes what Java reads")
		})
	}
}

// readAsLevel2 decompresses a batch as the releases before cluster level 3 do. They differ only for zstd: their version
// of the library is sure to ask for a larger buffer only if the frame's header shows the need.
func readAsLevel2(b Batch) error {
	if b.Codec() != Zstd {
		return b.Walk(func(Record) bool { return true })
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return err
	}
	defer decoder.Close()
	for _, size := range []int{256 << 10, 2 << 20, 16 << 20, 128 << 20} {
		if size < len(b)-HeaderSize {
			continue
		}
		if _, err = decoder.DecodeAll(b[HeaderSize:], make([]byte, 0, size)); !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			break
		}
		var header zstd.Header
		if header.Decode(b[HeaderSize:]) != nil || !header.HasFCS || header.FrameContentSize <= uint64(size) {
			return errors.New("the buffer may end within a block")
		}
	}
	return err
}

func TestBelowLevel3EarlierReleasesReadAllThatIsStored(t *testing.T) {
	rules := lenient()
	rules.EarlierReleases = true
	for _, c := range testframing.Cases() {
		if !c.Accepted() {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			b, err := Validate(c.Batch(), rules)
			require.NoError(t, err)
			require.NoError(t, readAsLevel2(b))
			require.Equal(t, c.Values, valuesOf(t, b))
			if c.Outcome == testframing.Kept {
				require.Equal(t, readAsLevel2(c.Batch()) == nil, bytes.Equal(c.Batch(), b), "it is compressed again only if they may be unable to read it")
			}
		})
	}
}

func TestEarlierReleasesReadWhatABrokerCompresses(t *testing.T) {
	for _, size := range []int{bufferSizes[0] - 1, bufferSizes[0], bufferSizes[0] + 1, 300_000, bufferSizes[1], bufferSizes[1] + 1} {
		for _, codec := range codecs {
			header := recompressed(t, sample(), codec)[:HeaderSize]
			b, err := assemble(header, compression{codec: codec}, recordOfSize(t, size))
			require.NoError(t, err)
			b.putInt32(countAt, 1)
			require.NoError(t, readAsLevel2(b), "%d bytes in %s", size, codec)
		}
	}
}

// recordOfSize encodes one record of text that takes exactly size bytes.
func recordOfSize(t *testing.T, size int) []byte {
	value := text(size)
	for len(Build([]Record{{Value: value}}))-HeaderSize > size {
		value = value[1:]
	}
	record := Build([]Record{{Value: value}})[HeaderSize:]
	require.Len(t, record, size)
	return record
}

func TestAnIrregularBatchIsCompressedOnlyInTheTopicsCodecAndLevel(t *testing.T) {
	plain := Build([]Record{{Timestamp: now, Value: text(200_000)}})
	irregular := append(recompressed(t, plain, Gzip), "trailing"...)
	irregular.updateChecksum()
	for codec, level := range map[string]int{"gzip": 9, "zstd": 22} {
		rules := lenient()
		rules.Compression, rules.CompressionLevel = codec, level
		want, err := Validate(plain, rules)
		require.NoError(t, err)
		got, err := Validate(irregular, rules)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got), codec)
	}
}

func TestAnIrregularBatchKeepsItsHeaderAndObeysTheTopic(t *testing.T) {
	irregular := append(recompressed(t, sample(), Gzip), "trailing"...)
	irregular.SetTransaction(7, 2, 40)
	rules := lenient()
	rules.LogAppendTime = true
	for range 2 {
		b, err := Validate(irregular, rules)
		require.NoError(t, err)
		require.True(t, b.ChecksumValid() && b.Transactional() && b.LogAppendTime())
		require.Equal(t, []int64{7, 2, 40, now}, []int64{b.ProducerID(), int64(b.ProducerEpoch()), int64(b.BaseSequence()), b.MaxTimestamp()})
	}

	// One large block holds the noise once, and each of the broker's small blocks holds it again.
	noise := make([]byte, 1<<10)
	for i := range noise {
		noise[i] = byte(i * i >> 3)
	}
	compact := Build([]Record{{Value: bytes.Repeat(noise, 1<<10)}})
	out := bytes.NewBuffer(slices.Clone(compact[:HeaderSize]))
	encoder := lz4.NewWriter(out)
	_, err := encoder.Write(compact[HeaderSize:])
	require.NoError(t, errors.Join(err, encoder.Close()))
	irregular = append(out.Bytes(), 0)
	irregular.setFlags(byte(LZ4))
	irregular.updateChecksum()
	rules.MaxBytes = len(irregular)
	_, err = Validate(irregular, rules)
	require.ErrorIs(t, err, kerr.MessageTooLarge)
	require.ErrorContains(t, err, "irregular")
	rules.Compression = "zstd"
	_, err = Validate(irregular, rules)
	require.NoError(t, err, "only the size in the topic's codec counts")
}

func TestZstdBlocksMayEndAnywhereInABuffer(t *testing.T) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	rapid.Check(t, func(t *rapid.T) {
		value := bytes.Repeat([]byte("ikada"), bufferSizes[0])[:bufferSizes[0]+rapid.IntRange(-100, 200_000).Draw(t, "excess")]
		plain := Build([]Record{{Value: value}})
		out := bytes.NewBuffer(slices.Clone(plain[:HeaderSize]))
		encoder.Reset(out)
		for part := range slices.Chunk(plain[HeaderSize:], rapid.IntRange(1000, 200_000).Draw(t, "block")) {
			_, err := encoder.Write(part)
			require.NoError(t, err)
			require.NoError(t, encoder.Flush())
		}
		require.NoError(t, encoder.Close())
		b := Batch(out.Bytes())
		b.setFlags(byte(Zstd))
		b.updateChecksum()
		rules := lenient()
		rules.EarlierReleases = rapid.Bool().Draw(t, "earlier releases")
		b, err := Validate(b, rules)
		require.NoError(t, err)
		if rules.EarlierReleases {
			require.NoError(t, readAsLevel2(b))
		}
		require.True(t, bytes.Equal(value, valuesOf(t, b)[0]))
	})
}

func TestADamagedFramingIsRefusedOrStaysReadable(t *testing.T) {
	cases := slices.DeleteFunc(slices.Clone(testframing.Cases()), func(c testframing.Case) bool { return !c.Accepted() || c.Size() > 1000 })
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			c := cases[rapid.IntRange(0, len(cases)-1).Draw(t, "case")]
			c = c.Flipped(rapid.IntRange(0, 8*c.Size()-1).Draw(t, "bit"))
			if b, err := Validate(c.Batch(), lenient()); err == nil {
				require.Len(t, collect(t, b), len(c.Values), c.Name)
				require.NoError(t, readAsLevel2(b), c.Name)
			}
		}
	})
}

// BenchmarkDecode shows what the checks of a produced batch add to decompressing it.
func BenchmarkDecode(b *testing.B) {
	random, records := rand.New(rand.NewPCG(1, 2)), make([]Record, 1500)
	for i := range records {
		records[i].Value = fmt.Appendf(nil, `{"user":%d,"session":"%016x","item":"item-%d","status":"shipped"}`, random.IntN(9999), random.Uint64(), random.IntN(50))
	}
	plain, dst, d := Build(records), make([]byte, bufferSizes[0]), new(decoder)
	for _, codec := range []Codec{Gzip, Snappy, LZ4, Zstd} {
		src := recompressed(b, plain, codec)[HeaderSize:]
		run := func(name string, decode func() error) {
			b.Run(codec.String()+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(plain)))
				for b.Loop() {
					if err := decode(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("stored", func() error { _, err := d.decode(codec, dst, src); return err })
		run("produced", func() error { _, _, err := d.decodeProduced(codec, dst, src); return err })
	}
}
