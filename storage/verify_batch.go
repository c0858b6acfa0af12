package storage

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

// VerifyBatch checksums the batch that holds offset again, and fails if it is corrupt. Unlike VerifyAt,
// it costs later reads nothing if the batch is sound.
func (l *Log) VerifyBatch(offset int64) error {
	err := l.readDisk(func(v view) error {
		_, _, err := v.segments.For(offset).FindTruncationPoint(offset, v.epochs)
		return err
	})
	if !errors.Is(err, kerr.CorruptMessage) {
		return nil
	}
	// The corruption may lie in an earlier batch, which a read of this one can pass.
	l.resetVerified(offset)
	slice, err := l.Read(offset, l.LogEndOffset(), 1, true)
	slice.Release()
	return err
}
