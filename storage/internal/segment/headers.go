package segment

import (
	"fmt"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
)

// CheckHeaders requires that data, which has been read from the segment, is whole batches that end before next
// and agree with the leader epochs. Consecutive offsets with a known end leave no base offset in doubt.
func (s *Segment) CheckHeaders(data []byte, next int64, history epochs.History) error {
	var end int64
	for rest := data; len(rest) > 0; {
		b, after, err := batch.Next(rest)
		if err != nil {
			return err
		}
		if base := b.BaseOffset(); base != end && len(rest) < len(data) && (base < end || !s.Info().Sparse) {
			return fmt.Errorf("a batch claims offset %d after offset %d", base, end-1)
		}
		if epoch := history.At(b.LastOffset()); epoch != epochs.None && epoch != b.LeaderEpoch() {
			return fmt.Errorf("the batch at offset %d claims leader epoch %d within epoch %d", b.BaseOffset(), b.LeaderEpoch(), epoch)
		}
		rest, end = after, b.LastOffset()+1
	}
	if end != next {
		return fmt.Errorf("the batches claim to end at offset %d instead of %d", end-1, next-1)
	}
	return nil
}
