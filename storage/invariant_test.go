package storage

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/storage/internal/offsets"
	"github.com/ikada-io/ikada/storage/internal/producers"
)

func (f *fixture) requireOrderedOffsets(context ...any) {
	require.IsNonDecreasing(f.t, []int64{0, f.LogStartOffset(), f.LastStableOffset(), f.HighWatermark(), f.LogEndOffset()}, context...)
	require.NoError(f.t, f.LogDir().Failure(), context...)
}

func TestABrokenInvariantStopsTheBrokerUncleanly(t *testing.T) {
	t.Parallel()
	reported := make(chan error, 1)
	f := newFixture(t, plain(0), func(o *Options) { o.OnFailure = func(_ *LogDir, err error) { reported <- err } })
	f.start(t)
	f.fill(3)
	f.AdvanceHighWatermark(2)
	f.AdvanceHighWatermark(4)
	err := <-reported
	require.ErrorIs(t, err, offsets.ErrInvariant)
	require.ErrorContains(t, err, "orders-3")
	require.ErrorContains(t, err, "log start 0, last stable offset 0, high watermark 4, log end 3")
	require.EqualValues(t, 2, f.HighWatermark())

	f.refuses(f.keyed("a", "b"), kerr.KafkaStorageError)
	require.Error(t, f.manager.Close(5))
	f.openOn(f.options.FS)
	require.Zero(t, f.manager.CleanShutdownEpoch())
}

func TestACheckpointWithOffsetsOutOfOrderDoesNotBreakTheInvariant(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit    func(*checkpointState)
		corrupt bool
	}{
		"high watermark below the start": {func(s *checkpointState) { s.LogStartOffset, s.HighWatermark = 5, 2 }, false},
		"high watermark beyond the end":  {func(s *checkpointState) { s.HighWatermark = 99 }, false},
		"start beyond the end":           {func(s *checkpointState) { s.LogStartOffset = 99 }, true},
		"negative start":                 {func(s *checkpointState) { s.LogStartOffset = -3 }, true},
		"no segments":                    {func(s *checkpointState) { s.Segments = nil }, true},
	} {
		f, _ := threeSegments(t)
		f.restart(func() {
			saved, err := f.local.files.readCheckpoint()
			require.NoError(t, err)
			c.edit(saved)
			require.NoError(t, f.local.files.writeCheckpoint(saved))
		})
		f.requireOrderedOffsets(name)
		_, corrupt := f.FirstCorruptOffset()
		require.Equal(t, c.corrupt, corrupt, name)
		require.EqualValues(t, 25, f.LogEndOffset(), name)
	}
}

// A log gets transactions, crashes and flipped bits, and every offset that a peer or a client can
// choose is sometimes absurd. A step may be refused, but none may break the invariant.
func TestNoInputBreaksTheInvariant(t *testing.T) {
	t.Parallel()
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := plain(segmentSizes[seed%4])
		config.Delete, config.RetentionBytes, config.Compact = true, 1000, seed%3 == 0
		f := newFixture(t, config)
		require.NoError(t, f.checkpoint())
		anyOffset := func() int64 {
			if random.IntN(12) == 0 {
				return []int64{-1, math.MinInt64, 1 << 40, maxOffset - 1, maxOffset, math.MaxInt64 - 1, math.MaxInt64}[random.IntN(7)]
			}
			return f.LogEndOffset() + 3 - random.Int64N(12)
		}
		appendTransactional := func() {
			b := f.keyed("key", "value")
			b.SetTransaction(random.Int64N(3), 0, -1)
			_, _ = f.Append(b, 0)
		}
		steps := []func(){
			appendTransactional, appendTransactional, appendTransactional,
			func() { _, _ = f.Append(f.marker(random.Int64N(3), random.IntN(2) == 0), 0) },
			func() { _ = f.AppendReplicated(stamped(anyOffset(), 0, 1+random.IntN(4))) },
			func() { f.AdvanceHighWatermark(min(anyOffset(), f.LogEndOffset())) },
			func() { _ = f.deleteBefore(anyOffset()) },
			func() { _ = f.TruncateTo(anyOffset()) },
			func() {
				open := producers.Producer{ID: 1, CurrentTxnFirstOffset: new(anyOffset())}
				_ = f.TruncateFullyAndStartAt(anyOffset(), frame.Seal(producerSnapshot{[]producers.Producer{open}}))
			},
			func() { _ = f.applyRetention() },
			func() { _, _ = compactLog(f.Log, unthrottled) },
			func() { f.openOn(f.memory().CutPower(random, random.Float64())) },
			func() {
				names := f.names(f.Dir())
				f.edit(f.path(names[random.IntN(len(names))]), func(data []byte) []byte {
					if len(data) > 0 {
						data[random.IntN(min(len(data), 16))] ^= 1 << random.IntN(8) // The offsets of a batch come first.
					}
					return data
				})
				f.openOn(f.memory().Kill())
			},
		}
		for step := range 150 {
			choice := random.IntN(len(steps))
			steps[choice]()
			f.requireOrderedOffsets(fmt.Sprintf("seed %d, step %d, of kind %d", seed, step, choice))
		}
	}
}
