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

// verifyBytes is how much is checksummed in one read.
const verifyBytes = 4 << 20

// VerifyAt checksums the batches from offset on again, after a sign that they are corrupt. It reads
// the first few megabytes now, and the rest of their segment is checked when it is next read.
func (l *Log) VerifyAt(offset int64) {
	l.resetVerified(offset)
	slice, _ := l.Read(offset, l.LogEndOffset(), verifyBytes, true) // Read marks the corruption that it finds.
	slice.Release()
}

// VerifyFrom checksums every batch from offset to the present log end. It stops early, without an
// error, once wanted returns false.
func (l *Log) VerifyFrom(offset int64, wanted func() bool) error {
	return l.verify(offset, l.LogEndOffset(), wanted)
}

// VerifyHolds is VerifyFrom for some offsets that another replica is about to drop and copy from this log.
// It also fails if this log may have lost whole segments there.
func (l *Log) VerifyHolds(offsets OffsetRange, wanted func() bool) error {
	if err := l.checkHasStart(offsets); err != nil {
		return err
	}
	return l.verify(offsets.From, min(offsets.To, l.LogEndOffset()), wanted)
}

func (l *Log) verify(offset, end int64, wanted func() bool) error {
	for _, s := range l.view().segments.From(offset) {
		if s.BaseOffset() < end {
			l.resetVerified(s.BaseOffset())
		}
	}
	for wanted() {
		if offset = max(offset, l.LogStartOffset()); offset >= end {
			break
		}
		slice, err := l.Read(offset, end, verifyBytes, true)
		slice.Release()
		if offset >= l.LogStartOffset() && (err != nil || slice.Len() == 0) {
			return err
		}
		offset = slice.Next()
	}
	return nil
}

// resetVerified has the segment that covers offset checksummed again before it is next served.
func (l *Log) resetVerified(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.local.segments.list.For(offset).ResetVerified()
	l.local.segments.tail.Clear()
}
