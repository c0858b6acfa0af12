package auditlog

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ikada-io/ikada/internal/audit"
)

// logEvent writes an event's line in the broker's log, with the field names of its JSON form.
func logEvent(logger *zap.Logger, e *audit.Event) {
	level, message := zapcore.WarnLevel, "a change did not succeed"
	switch {
	case e.Action == audit.Login:
		message = "refusing a login"
	case e.Outcome == audit.Denied:
		message = "denied"
	case e.Outcome == audit.Started:
		level, message = zapcore.InfoLevel, "changing"
	case e.Outcome == audit.Succeeded:
		level, message = zapcore.InfoLevel, "changed"
	}
	line := logger.Check(level, message)
	if line == nil {
		return
	}
	fields := []zap.Field{zap.String("id", e.ID)}
	for _, field := range [...][2]string{
		{"user", e.User}, {"address", e.Address}, {"listener", e.Listener}, {"client_id", e.ClientID}, {"action", e.Action},
		{"resource_type", e.Type}, {"resource", e.Name}, {"effect", e.Effect}, {"outcome", e.Outcome}, {"error", e.Error},
	} {
		if field[1] != "" {
			fields = append(fields, zap.String(field[0], field[1]))
		}
	}
	if len(e.Changes) > 0 {
		fields = append(fields, zap.Reflect("changes", e.Changes))
	}
	if e.Count > 0 {
		fields = append(fields, zap.Int64("count", e.Count))
	}
	line.Write(fields...)
}
