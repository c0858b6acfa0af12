package segment

import (
	"fmt"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
)

// readBack checksums the batches that were appended between two positions, unless they have been
// truncated since. Its error is not a Corruption, because it stands for a write that failed.
func (s *Segment) readBack(from, to int64) error {
	scan, err := s.scanner(Info{Size: min(to, s.Info().Size), Sparse: true}, &largeBuffers, epochs.Snapshot{})
	if err == nil {
		defer scan.Close()
		scan.at.Position = from
		err = scan.Each(func(batch.Batch) error { return nil })
	}
	if err != nil {
		return fmt.Errorf("a write did not reach the disk: %s", err.Error())
	}
	return nil
}
