package segment

import "github.com/ikada-io/ikada/internal/vfs"

// rewriteBytes is how much Rewrite copies at a time.
const rewriteBytes = 1 << 20

// Rewrite writes the bytes between two positions over themselves, so that the next Sync is sure to
// write them. After a failed sync, Linux keeps the lost pages readable but counts them as written.
func (s *Segment) Rewrite(from, to int64) error {
	if from >= to {
		return nil
	}
	buffer := make([]byte, min(to-from, rewriteBytes))
	return s.log.Use(func(f vfs.File) error {
		for ; from < to; from += rewriteBytes {
			part := buffer[:min(to-from, rewriteBytes)]
			if _, err := f.ReadAt(part, from); err != nil {
				return err
			}
			if _, err := f.WriteAt(part, from); err != nil {
				return err
			}
		}
		return nil
	})
}
