package batch

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

// exhausted returns a batch, and a limit under which there is no buffer for it until release is called.
// The batch does not use zstd: a pooled zstd decoder has a channel, which must not pass between a
// synctest bubble and other tests.
func exhausted(t *testing.T) (large Batch, limit *MemoryLimit, release func()) {
	large, limit = recompressed(t, Build([]Record{{Value: make([]byte, bufferSizes[0])}}), Gzip), NewMemoryLimit()
	for range cap(limit.slots[1]) {
		limit.slots[1] <- struct{}{}
	}
	return large, limit, func() { <-limit.slots[1] }
}

func TestACancelledValidationFailsOnlyIfItHasToWaitForMemory(t *testing.T) {
	large, limit, release := exhausted(t)
	large.setFlags(large.flags() | logAppendTimeBit)
	large.updateChecksum()
	rules, cancelled := lenient(), make(chan struct{})
	close(cancelled)
	rules.Memory, rules.Cancel = limit, cancelled
	_, err := Validate(large, rules)
	require.ErrorIs(t, err, kerr.RequestTimedOut)

	release()
	for range 20 {
		_, err = Validate(large, rules)
		require.NoError(t, err, "the batch can be validated again")
	}
}

func TestAWalkWaitsForMemoryOnlyUnderItsOwnLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large, limit, release := exhausted(t)
		visit, done := func(Record) bool { return true }, make(chan error, 1)
		go func() { done <- limit.Walk(large, visit) }()
		synctest.Wait()
		require.Empty(t, done)
		require.NoError(t, NewMemoryLimit().Walk(large, visit))
		release()
		require.NoError(t, <-done)
	})
}

// stingyMeter cuts each attempt short once, and refuses when its budget is spent.
type stingyMeter struct {
	budget int
	cut    bool
}

var errOverBudget = errors.New("over budget")

func (m *stingyMeter) BeforeDecompressing(most int) (int, error) {
	if m.budget <= 0 {
		return 0, errOverBudget
	}
	if m.cut = !m.cut; m.cut {
		return most/2 + 7, nil
	}
	return most, nil
}

func (m *stingyMeter) AfterDecompressing(bytes int) { m.budget -= bytes }

func TestAMeterSeesEveryAttemptAndMayShortenOrRefuseIt(t *testing.T) {
	const size = 3 << 19
	for codec := Gzip; codec <= Zstd; codec++ {
		b, err := Build([]Record{{Timestamp: -1, Value: make([]byte, size)}}).Recompress(codec)
		require.NoError(t, err)
		meter := &stingyMeter{budget: 1 << 30}
		rules := Rules{MaxBytes: 1 << 20, AllowZstd: true, Meter: meter}
		stored, err := Validate(b, rules)
		require.NoError(t, err, codec)
		require.Equal(t, b, stored)
		attempts := 128<<10 + 256<<10 + 1<<20 + size
		if codec == Zstd { // The frame declares its size, so the first attempt is followed by the right buffer.
			attempts = 128<<10 + size
		}
		require.InDelta(t, attempts, 1<<30-meter.budget, 100, codec)

		*meter = stingyMeter{budget: 1}
		_, err = Validate(b, rules)
		require.Equal(t, errOverBudget, err, codec)
	}
}
