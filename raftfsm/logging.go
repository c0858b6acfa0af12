package raftfsm

import (
	"context"
	"fmt"
	"io"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// raftLogger sends the library's log to zap until ctx ends; after that it would only report the
// connections being closed.
func raftLogger(ctx context.Context, logger *zap.Logger) hclog.Logger {
	intercepted := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercepted.RegisterSink(&zapSink{ctx, logger.Named("raft")})
	return intercepted
}

type zapSink struct {
	ctx    context.Context
	logger *zap.Logger
}

// Accept lowers the levels. The library warns of every election and errs at every absent peer,
// which are routine, and what an operator must act on is reported by this package.
func (s *zapSink) Accept(_ string, level hclog.Level, message string, pairs ...any) {
	lowered := zapcore.DebugLevel
	if level >= hclog.Error && !aboutPeer(message, pairs) {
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

func render(value any) string {
	if format, ok := value.(hclog.Format); ok && len(format) > 0 {
		return fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
	}
	return fmt.Sprint(value)
}
