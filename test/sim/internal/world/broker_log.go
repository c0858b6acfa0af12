//go:build sim

package world

import (
	"slices"
	"strings"
	"syscall"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// logger returns the logger of a broker's process. It falls silent when the process ends.
func (p *Process) logger() *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		MessageKey: "message", LevelKey: "level", NameKey: "logger", ConsoleSeparator: " ", SkipLineEnding: true,
		EncodeLevel: zapcore.CapitalLevelEncoder, EncodeDuration: zapcore.StringDurationEncoder, EncodeTime: zapcore.RFC3339NanoTimeEncoder,
	})
	enabled := zap.LevelEnablerFunc(func(level zapcore.Level) bool { return level >= zap.InfoLevel && !p.ended })
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(logWriter{p}), enabled), zap.Hooks(func(entry zapcore.Entry) error {
		// The libraries put names and numbers into their messages.
		words := strings.FieldsFunc(entry.Message, func(c rune) bool { return c == ' ' })
		if i := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word, "0123456789/") }); i >= 0 {
			words = words[:i]
		}
		p.w.Count("log: " + strings.Join(words, " "))
		return nil
	}))
}

type logWriter struct{ *Process }

func (l logWriter) Write(line []byte) (int, error) {
	l.w.Note("%s %s", l.Machine, line)
	l.checkLogLine(string(line))
	return len(line), nil
}

// checkLogLine is given each line that the broker logs. A directory also fails when an invariant breaks, which a
// restart by some other fault would hide.
func (p *Process) checkLogLine(line string) {
	switch {
	case strings.Contains(line, "a log directory has failed"):
		explains := func(d *Disk) bool { return strings.Contains(line, `"dir": "`+d.Dir()) && d.met.explains(line) }
		p.w.Require(slices.ContainsFunc(p.Disks, explains), "a directory fails for no reason", "%s: %s", p.Machine, line)
	case strings.Contains(line, "running without a log directory") && unrecognized.MatchString(line) && p.Harms()&Damaged != 0:
		go p.giveUpDirectory(line)
	case strings.Contains(line, "may lack this broker's last writes"):
		p.DistrustedDir = true
	case strings.Contains(line, "repairing a corrupt log from its leader"):
		p.noteDiscard(line)
	case strings.Contains(line, "a quorum of 2 of its 2 voters"):
		p.w.HadTwoVoters = true
	case strings.Contains(line, splitCluster):
		p.w.Fail(splitCluster, "%s: %s", p.Machine, line)
	case strings.Contains(line, "rejoining the cluster as a new node"):
		p.w.Require(p.Harms() != 0, "a broker gives up a sound metadata store", "%s: %s", p.Machine, line)
		p.hasNewStore = true
	case strings.Contains(line, syscall.EIO.Error()) && (strings.Contains(line, "cannot be loaded") || strings.Contains(line, "cannot get its log")):
		p.logMetIOError, p.unloaded = true, p.unloaded+line
	}
}
