package raftfsm

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// raftLogger returns a logger that sends the library's log to zap. It falls silent when ctx ends, after
// which the library would only report the connections being closed.
func raftLogger(ctx context.Context, logger *zap.Logger) hclog.Logger {
	intercepted := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercepted.RegisterSink(&zapSink{ctx, logger.Named("raft")})
	return intercepted
}

type zapSink struct {
	ctx    context.Context
	logger *zap.Logger
}

// Accept logs a line at a lower level than the library's. The library logs a warning for every election
// and an error for every unreachable peer, which are routine. This package itself reports whatever an
// operator must act on.
func (s *zapSink) Accept(_ string, level hclog.Level, message string, pairs ...any) {
	lowered := zapcore.DebugLevel
	if level >= hclog.Error && !aboutPeer(message, pairs) && !aboutSnapshots(pairs) {
		lowered = zapcore.WarnLevel
	}
	line := s.logger.Check(lowered, message)
	if line == nil || s.ctx.Err() != nil {
		return
	}
	fields := make([]zap.Field, 0, len(pairs)/2)
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		fields = append(fields, zap.String(fmt.Sprint(pairs[0]), render(pairs[1])))
	}
	line.Write(fields...)
}

func aboutPeer(message string, pairs []any) bool {
	hungUp := message == "failed to decode incoming command" || message == "failed to flush response"
	return hungUp || len(pairs) > 0 && (pairs[0] == "peer" || pairs[0] == "target")
}

// aboutSnapshots reports whether a line only says that a follower needs a snapshot, or that none is due.
func aboutSnapshots(pairs []any) bool {
	return slices.Contains(pairs, any(raft.ErrLogNotFound)) || slices.Contains(pairs, any(raft.ErrNothingNewToSnapshot))
}

func render(value any) string {
	if format, ok := value.(hclog.Format); ok && len(format) > 0 {
		return fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
	}
	return fmt.Sprint(value)
}
