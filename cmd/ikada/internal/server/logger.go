package server

import (
	"io"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

func addLogLevel(cmd *cobra.Command, levels ...string) *output.Choice {
	return output.AddChoice(cmd, "log-level", "", "least severe level that is logged", levels...)
}

// newLogger writes lines for people if w is a terminal, and JSON otherwise.
func newLogger(w io.Writer, level zap.AtomicLevel) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	format.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if output.IsTerminal(w) {
		format.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
		format.EncodeLevel = zapcore.CapitalLevelEncoder
		format.ConsoleSeparator = " "
		encoder = zapcore.NewConsoleEncoder(format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), level))
}
