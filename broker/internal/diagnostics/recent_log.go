package diagnostics

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// keptBytes bounds the warnings and errors that a RecentLog holds, and again its other lines.
	keptBytes = 512 << 10
	// maxLineBytes keeps one line from displacing many. A longer one is kept without its fields.
	maxLineBytes = 16 << 10
)

// RecentLog holds the latest lines that a logger has written. It is safe for concurrent use.
type RecentLog struct {
	encoder zapcore.Encoder

	mu      sync.Mutex
	written uint64
	// Warnings and errors are kept apart, so that a flood of ordinary lines does not displace them.
	warnings, others lineQueue
}

// lineQueue is oldest first.
type lineQueue struct {
	lines []numberedLine
	bytes int
}

type numberedLine struct {
	number uint64
	text   string
}

// Record returns a logger that writes what log does, and keeps the latest of it in the RecentLog.
func Record(log *zap.Logger) (*zap.Logger, *RecentLog) {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	recent := &RecentLog{encoder: zapcore.NewJSONEncoder(format)}
	return log.WithOptions(zap.WrapCore(func(inner zapcore.Core) zapcore.Core { return &recordingCore{Core: inner, recent: recent} })), recent
}

// String returns the lines in JSON, oldest first.
func (r *RecentLog) String() string {
	r.mu.Lock()
	lines := slices.Concat(r.warnings.lines, r.others.lines)
	r.mu.Unlock()
	slices.SortFunc(lines, func(a, b numberedLine) int { return cmp.Compare(a.number, b.number) })
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.text)
	}
	return text.String()
}

func (r *RecentLog) encode(entry zapcore.Entry, fields []zapcore.Field) (string, error) {
	line, err := r.encoder.EncodeEntry(entry, fields)
	if err != nil {
		return "", err
	}
	defer line.Free()
	return line.String(), nil
}

func (r *RecentLog) add(entry zapcore.Entry, fields []zapcore.Field) error {
	text, err := r.encode(entry, fields)
	if len(text) > maxLineBytes {
		entry.Message, entry.Stack = entry.Message[:min(len(entry.Message), maxLineBytes/8)], ""
		text, err = r.encode(entry, []zapcore.Field{zap.Int("shortened_from_bytes", len(text))})
	}
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	queue := &r.others
	if entry.Level >= zap.WarnLevel {
		queue = &r.warnings
	}
	r.written++
	queue.lines, queue.bytes = append(queue.lines, numberedLine{r.written, text}), queue.bytes+len(text)
	for queue.bytes > keptBytes {
		queue.bytes -= len(queue.lines[0].text)
		queue.lines[0], queue.lines = numberedLine{}, queue.lines[1:]
	}
	return nil
}

// recordingCore adds to a RecentLog each entry that the core within it accepts.
type recordingCore struct {
	zapcore.Core
	recent *RecentLog
	fields []zapcore.Field
}

func (c *recordingCore) With(fields []zapcore.Field) zapcore.Core {
	return &recordingCore{c.Core.With(fields), c.recent, slices.Concat(c.fields, fields)}
}

// Check has the inner core add itself, so Write need not pass the entry on.
func (c *recordingCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if checked = c.Core.Check(entry, checked); checked == nil {
		return nil
	}
	return checked.AddCore(entry, c)
}

func (c *recordingCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	return c.recent.add(entry, slices.Concat(c.fields, fields))
}
