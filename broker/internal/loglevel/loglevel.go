// Package loglevel lets an operator change what a running broker logs, through Kafka's BROKER_LOGGER
// resource (KIP-412). A change lasts until the broker stops.
//
// The broker does not own its logger, which a program that embeds it supplies. So Levels filters entries in front of
// that logger, and until a level is set it leaves every decision to it.
package loglevel

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// root is the logger whose level holds for all that have none of their own.
const root = "root"

// loggers has the names that the broker's parts give their loggers.
var loggers = []string{"api", "backup", "gossip", "group", "http", "link", "raft", "remote", "replication", root, "share", "storage", "txn"}

// level is one of Kafka's levels, with the least severe entry that it lets through.
type level struct {
	name  string
	least zapcore.Level
}

// levels is ordered by severity. The broker has nothing finer than debug, so TRACE is the same.
var levels = []level{
	{"DEBUG", zap.DebugLevel}, {"TRACE", zap.DebugLevel}, {"INFO", zap.InfoLevel}, {"WARN", zap.WarnLevel},
	{"ERROR", zap.ErrorLevel}, {"FATAL", zap.FatalLevel}, {"OFF", zapcore.InvalidLevel},
}

// Levels holds the levels that have been set on one broker's loggers. It is safe for concurrent use.
type Levels struct {
	supplied *zap.Logger

	// mu serializes changes. Readers only load set, whose map is never modified.
	mu  sync.Mutex
	set atomic.Pointer[map[string]level]
}

// Wrap returns a logger that writes to log whatever the returned Levels let through.
func Wrap(log *zap.Logger) (*zap.Logger, *Levels) {
	l := &Levels{supplied: log}
	l.set.Store(new(map[string]level))
	return log.WithOptions(zap.WrapCore(func(inner zapcore.Core) zapcore.Core { return core{inner, l} })), l
}

// Unfiltered returns the supplied logger, whose entries no client can hide.
func (l *Levels) Unfiltered() *zap.Logger { return l.supplied }

// of returns the level that has been set for a logger, or else for the root.
func (l *Levels) of(logger string) (level, bool) {
	set := *l.set.Load()
	if own, found := set[logger]; found {
		return own, true
	}
	inherited, found := set[root]
	return inherited, found
}

// Describe returns the level that is in effect for each logger.
func (l *Levels) Describe() map[string]string {
	initial := levels[slices.IndexFunc(levels, func(v level) bool { return l.supplied.Core().Enabled(v.least) || v.least == zapcore.InvalidLevel })]
	described := map[string]string{}
	for _, logger := range loggers {
		described[logger] = initial.name
		if set, found := l.of(logger); found {
			described[logger] = set.name
		}
	}
	return described
}

// Change sets the levels of some loggers, all or none. A nil level makes a logger follow the root again.
// The change is logged with the fields of requester. That entry bypasses the levels, so that none can hide it.
func (l *Levels) Change(changes map[string]*string, validateOnly bool, requester ...zap.Field) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := map[string]level{}
	maps.Copy(next, *l.set.Load())
	for _, logger := range slices.Sorted(maps.Keys(changes)) {
		name := changes[logger]
		known := slices.IndexFunc(levels, func(v level) bool { return name != nil && strings.EqualFold(v.name, *name) })
		switch {
		case !slices.Contains(loggers, logger):
			return kafkaerr.New(kerr.InvalidConfig, "there is no logger %.200q; the loggers are %s", logger, strings.Join(loggers, ", "))
		case name == nil && logger == root:
			return kafkaerr.New(kerr.InvalidRequest, "the root logger always has a level; set another instead")
		case name == nil:
			delete(next, logger)
		case known < 0:
			return kafkaerr.New(kerr.InvalidConfig, "the level of a logger is TRACE, DEBUG, INFO, WARN, ERROR, FATAL or OFF, not %.200q", *name)
		default:
			next[logger] = levels[known]
		}
	}
	if !validateOnly {
		l.supplied.With(requester...).Warn("changing log levels", zap.Any("levels", changes))
		l.set.Store(&next)
	}
	return nil
}

// core applies Levels in front of the supplied logger's own core.
type core struct {
	zapcore.Core
	levels *Levels
}

func (c core) With(fields []zapcore.Field) zapcore.Core { return core{c.Core.With(fields), c.levels} }

// Enabled does not know the logger's name, so it only rules out what no logger wants.
func (c core) Enabled(severity zapcore.Level) bool {
	for _, set := range *c.levels.set.Load() {
		if severity >= set.least {
			return true
		}
	}
	return c.Core.Enabled(severity)
}

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	// The supplied logger may have a name of its own, which comes before the broker's.
	set, found := c.levels.of(entry.LoggerName[strings.LastIndexByte(entry.LoggerName, '.')+1:])
	switch {
	case found && entry.Level < set.least:
		return checked
	case found && !c.Core.Enabled(entry.Level):
		return checked.AddCore(entry, c.Core)
	}
	return c.Core.Check(entry, checked)
}
