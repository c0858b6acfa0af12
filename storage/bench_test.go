package storage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func benchFixture(b *testing.B) *fixture {
	config := plain(128 << 20)
	config.IndexIntervalBytes = 4096
	f := newFixture(b, config, onDisk(b), func(o *Options) { o.now = nil })
	b.Cleanup(f.stop)
	b.ReportAllocs()
	return f
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{1 << 10, 16 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			f := benchFixture(b)
			data := f.keyed("key", strings.Repeat("v", size))
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := f.Append(data, 0); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkRead finds 256 KiB of 16 KiB batches, and leaves sending them to the caller.
func BenchmarkRead(b *testing.B) {
	const batches = 4096
	for name, span := range map[string][2]int64{"tail": {batches - 500, 400}, "backlog": {0, 2000}} {
		b.Run(name, func(b *testing.B) {
			f := benchFixture(b)
			data := f.keyed("key", strings.Repeat("v", 16<<10))
			for range batches {
				f.add(data)
			}
			for i := int64(0); b.Loop(); i++ {
				slice, err := f.Read(span[0]+i*16%span[1], batches, 256<<10, true)
				if err != nil || slice.Len() == 0 {
					require.FailNow(b, "nothing was read", err)
				}
				slice.Release()
			}
		})
	}
}
