package diagnostics

import (
	"context"
	"encoding/json"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/internal/admin"
)

func TestTheRecentLogHasWhatTheLoggerWrote(t *testing.T) {
	core, written := observer.New(zap.InfoLevel)
	log, recent := Record(zap.New(core))
	log.Debug("not written")
	log.Named("storage").With(zap.String("topic", "orders")).Info("rolled", zap.Int("partition", 3))

	require.Equal(t, 1, written.Len())
	require.Regexp(t, `^\{"level":"info","ts":"[^"]+","logger":"storage","msg":"rolled","topic":"orders","partition":3\}\n$`, recent.String())
}

func TestAFloodOfLinesIsBoundedAndDisplacesNoWarning(t *testing.T) {
	core, _ := observer.New(zap.InfoLevel)
	log, recent := Record(zap.New(core))
	log.Info("first")
	log.Warn("the disk is slow")
	for range 2000 {
		log.Info("routine", zap.String("padding", strings.Repeat("x", 500)))
	}
	log.Error(strings.Repeat("\x00", keptBytes), zap.String("padding", strings.Repeat("x", keptBytes)))

	text := recent.String()
	require.Less(t, len(text), keptBytes+2*maxLineBytes)
	lines := strings.Split(strings.TrimSpace(text), "\n")
	require.Contains(t, lines[0], "the disk is slow")
	require.Contains(t, lines[len(lines)-1], "shortened_from_bytes")
	for _, line := range lines {
		require.True(t, json.Valid([]byte(line)))
	}
}

// waitHolding is not inlined, so that a stack with arguments would show its number.
//
//go:noinline
func waitHolding(number uint64, waiting, done chan struct{}) uint64 {
	close(waiting)
	<-done
	return number
}

func TestStacksHaveNeitherArgumentsNorLabels(t *testing.T) {
	waiting, done := make(chan struct{}), make(chan struct{})
	defer close(done)
	go pprof.Do(t.Context(), pprof.Labels("customer", "label\nof the program"), func(context.Context) { waitHolding(0x5ec2e75ec2e7, waiting, done) })
	<-waiting

	stacks, err := NewReporter(nil, nil).Report(t.Context(), admin.DiagnosticsGoroutines)
	require.NoError(t, err)
	require.Contains(t, stacks.Text, "waitHolding")
	require.NotContains(t, stacks.Text, "5ec2e75ec2e7")
	require.NotContains(t, stacks.Text, "of the program")
}

func TestALongTextIsCutAtALineAndSaysSo(t *testing.T) {
	require.Equal(t, admin.Diagnostics{Text: "one\n", Problem: "only the first 4 of 8 bytes are given"}, limited("one\ntwo\n", nil, 7))
	require.Equal(t, admin.Diagnostics{Text: "one\ntwo\n"}, limited("one\ntwo\n", nil, 8))
}

func TestAnUnknownPartIsRefused(t *testing.T) {
	_, err := NewReporter(nil, nil).Report(t.Context(), "heap")
	require.ErrorIs(t, err, kerr.InvalidRequest)
}
