// Package diagnostics gives what a bug report needs to know of a broker's process: its metrics, the stacks of its
// goroutines and the latest lines of its log.
package diagnostics

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// maxTextBytes keeps a reply well within what a Kafka client reads, even after JSON has escaped it.
const maxTextBytes = 32 << 20

// Reporter answers admin.OpDiagnostics. It is safe for concurrent use.
type Reporter struct {
	log     *RecentLog
	metrics func() prometheus.Gatherer
	// gathering has a token while the metrics are gathered. One request at a time may do that, as it is costly.
	gathering chan struct{}
}

// NewReporter returns a Reporter that calls metrics for each request that wants them.
func NewReporter(log *RecentLog, metrics func() prometheus.Gatherer) *Reporter {
	return &Reporter{log: log, metrics: metrics, gathering: make(chan struct{}, 1)}
}

// Report returns one part of the diagnostics.
func (r *Reporter) Report(ctx context.Context, part string) (admin.Diagnostics, error) {
	var text string
	var problem error
	switch part {
	case admin.DiagnosticsLog:
		text = r.log.String()
	case admin.DiagnosticsGoroutines:
		text, problem = goroutines()
	case admin.DiagnosticsMetrics:
		select {
		case r.gathering <- struct{}{}:
			defer func() { <-r.gathering }()
		case <-ctx.Done():
			return admin.Diagnostics{}, kafkaerr.New(kerr.RequestTimedOut, "an earlier request for the metrics has not finished")
		}
		text, problem = gather(r.metrics())
	default:
		return admin.Diagnostics{}, kafkaerr.New(kerr.InvalidRequest, "the diagnostics have no part named %.100q", part)
	}
	return limited(text, problem, maxTextBytes), nil
}

// limited keeps the whole lines of text that fit in the limit.
func limited(text string, problem error, limit int) admin.Diagnostics {
	result := admin.Diagnostics{Text: text}
	if len(text) > limit {
		result.Text = text[:strings.LastIndexByte(text[:limit], '\n')+1]
		problem = errors.Join(problem, fmt.Errorf("only the first %d of %d bytes are given", len(result.Text), len(text)))
	}
	if problem != nil {
		result.Problem = problem.Error()
	}
	return result
}

// gather returns the metrics that could be collected, even with an error.
func gather(from prometheus.Gatherer) (string, error) {
	families, problem := from.Gather()
	var text strings.Builder
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&text, family)
		problem = errors.Join(problem, err)
	}
	return text.String(), problem
}

// goroutines counts the goroutines by their stacks, which have only the names of functions and source files. The format
// of a panic is not used, because it prints the arguments of each call, and those can be the bytes of a key or a
// record. Labels are dropped, because a program that embeds the broker may put anything in them.
func goroutines() (string, error) {
	const countedByStack = 1
	var profile, text strings.Builder
	err := pprof.Lookup("goroutine").WriteTo(&profile, countedByStack)
	for line := range strings.Lines(profile.String()) {
		if !strings.HasPrefix(line, "# labels:") {
			text.WriteString(line)
		}
	}
	return text.String(), err
}
