package storage

import (
	"errors"
	"io/fs"
	"sync/atomic"
	"syscall"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
)

// A read that fails has one of two outcomes, so that no replica goes on leading a log that it cannot
// read. If the batches themselves cannot be read, the log is marked as corrupt there and is repaired.
// If a file cannot be opened, or an index cannot be read, the log directory fails.

// readWarningMs is the least time between two warnings about a directory's reads, which clients
// repeat many times a second.
const readWarningMs = 1000

// readState is what a log directory remembers about its failed reads.
type readState struct {
	// noSendfile means that the directory's file system does not support sendfile.
	noSendfile atomic.Bool
	warnedAt   atomic.Int64
}

func (s Slice) warn(message string, err error) {
	d := s.log.LogDir()
	if last, now := d.reads.warnedAt.Load(), d.options.nowMs(); max(now-last, last-now) >= readWarningMs && d.reads.warnedAt.CompareAndSwap(last, now) {
		d.options.Logger.Warn(message, zap.String("file", s.file.Path()), zap.Int64("offset", s.offset), zap.Error(err))
	}
}

// onReadError reads the slice's batches from the log again, which marks it as corrupt or fails its
// directory unless the error has passed.
func (s Slice) onReadError(err error) {
	if errors.Is(err, filecache.ErrRetired) {
		return // The log has given the file up, and serves the next read from another.
	}
	l := s.log
	s.warn("could not read a log, so it is checked again", err)
	l.resetVerified(s.offset)
	again, _ := l.Read(s.offset, s.Next(), s.Len(), true) // Read reports what it finds.
	again.Release()
}

// OnSendfileError follows a failure of sendfile on batches that could then be read and sent without
// it. If the file system does not support sendfile, the log directory stops offering its descriptors.
func (s Slice) OnSendfileError(err error) {
	d := s.log.LogDir()
	switch unsupported := errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported); {
	case !unsupported:
		s.warn("sendfile failed, but the records could be read and were copied instead", err)
	case !d.reads.noSendfile.Swap(true):
		d.options.Logger.Info("sendfile does not work in a log directory, so its records are copied instead", zap.String("dir", d.path), zap.Error(err))
	}
}

// failIfUnreadable fails the log directory if err says that one of the log's files cannot be opened or
// read. A missing index is created by the read that needs it, so a full disk is not such an error.
func (l *Log) failIfUnreadable(err error) {
	failure, ok := errors.AsType[*fs.PathError](err)
	if ok && !l.closed.Load() && !vfs.IsOutOfSpace(failure) {
		_ = l.LogDir().fail(err) // The reader keeps its own error.
	}
}
