package storage

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestClientsThatStopReadingHoldAtMostHalfOfTheOpenFiles(t *testing.T) {
	t.Parallel()
	const limit = 8
	f := newFixture(t, plain(0), func(o *Options) { o.maxOpenFiles = limit })
	for _, deleted := range []bool{false, true} {
		var unsent []Slice
		for partition := range int32(30) {
			l, err := f.manager.Create(ID{Topic: map[bool]string{false: "kept", true: "deleted"}[deleted], Partition: partition}, f.config)
			require.NoError(t, err)
			_, err = l.Append(stamped(0, 0, 1), 0)
			require.NoError(t, err)
			slice, err := l.Read(0, 1, 1000, true)
			require.NoError(t, err)
			if unsent = append(unsent, slice); deleted {
				require.NoError(t, f.manager.Delete(l))
			} else {
				slice.Descriptor()
			}
		}
		f.manager.files.CloseAll()
		pinned := f.memory().OpenFiles()
		for i, slice := range unsent {
			if err := slice.ReadInto(make([]byte, slice.Len())); deleted && i >= limit/2 {
				require.ErrorIs(t, err, kerr.KafkaStorageError)
			} else {
				require.NoError(t, err)
			}
			slice.Release()
		}
		f.manager.files.CloseAll()
		require.Equal(t, limit/2, pinned-f.memory().OpenFiles())
	}
	f.stop()
	require.Zero(t, f.failures.Load()+f.corruptions.Load())
}
