package main

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/bench/internal/workloads"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestExplicitFlagsWinOverShortMode(t *testing.T) {
	p, err := parsePlan(strings.Fields("-rounds 7 -short -systems Kafka -kafka num.io.threads=2"), io.Discard)
	require.NoError(t, err)
	assert.Equal(t, 7, p.Rounds)
	assert.Equal(t, 1500*time.Millisecond, p.Duration)
	assert.Equal(t, []harness.System{harness.Kafka}, p.Systems)
	assert.Equal(t, "2", p.Settings[harness.Kafka]["num.io.threads"])
	assert.Len(t, p.workloads, 3)
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-workloads tls,bacth":  `no workload matches "bacth"`,
		"-systems pulsar":       `unknown system "pulsar"`,
		"-rounds 0":             "at least 1",
		"-ikada num.partitions": "want key=value",
		"tls":                   "choose workloads with -workloads",
	} {
		_, err := parsePlan(strings.Fields(args), io.Discard)
		assert.ErrorContains(t, err, want, args)
	}
}

func TestChoosingWorkloads(t *testing.T) {
	chosen := func(args string) (names []string) {
		p, err := parsePlan(strings.Fields(args), io.Discard)
		require.NoError(t, err)
		for _, w := range p.workloads {
			names = append(names, w.Name)
		}
		return names
	}
	assert.NotContains(t, chosen(""), "saturation")
	assert.Len(t, chosen("-workloads default,saturation"), len(workloads.Default)+1)
	assert.Equal(t, []string{"batch-16k", "latency-half"}, chosen("-workloads latency-half"))
	assert.Equal(t, []string{"latency-half"}, chosen("-workloads latency-half -top-rate 100"))
	assert.Equal(t, []string{"batch-1m", "disk-sync"}, chosen("-workloads batch-1m"))
}

func TestEachReferenceSharesTheRoundsOfItsWorkload(t *testing.T) {
	p, err := parsePlan([]string{"-workloads", "*"}, io.Discard)
	require.NoError(t, err)
	pairs := map[string]string{}
	for _, group := range p.groups() {
		if group[0].Reference.Workload != "" {
			require.Len(t, group, 2, group[0].Name)
			pairs[group[0].Name] = group[1].Name
		}
	}
	assert.Equal(t, map[string]string{
		"batch-16k": "batch-16k-unsynced", "batch-1m": "disk-sync", "batch-16k-slow-sync": "batch-16k-deep",
		"scale-partitions-50000": "scale-partitions-5000", "scale-partitions-200000": "scale-partitions-20000",
	}, pairs)
}

func TestEveryWorkloadIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/performance.md")
	require.NoError(t, err)
	for _, w := range allWorkloads {
		assert.True(t, strings.Contains(string(page), "`"+w.Name+"`"), w.Name)
	}
}

func TestKafkaIsWarmOnlyOnceItHasStoppedImproving(t *testing.T) {
	for name, c := range map[string]struct {
		better            string
		values, compilers []float64
		want              bool
	}{
		"level and quiet":       {report.Higher, []float64{50, 100, 102, 95, 101}, []float64{40, 9, 4, 4, 4}, true},
		"one quiet trial":       {report.Higher, []float64{100, 100, 100, 100}, []float64{9, 9, 9, 1}, false},
		"compiling again":       {report.Higher, []float64{100, 100, 100, 100}, []float64{1, 1, 6, 1}, false},
		"quiet but rising":      {report.Higher, []float64{100, 102, 104, 106}, []float64{1, 1, 1, 1}, false},
		"nothing to compare to": {report.Higher, []float64{100, 100, 100}, []float64{1, 1, 1}, false},
		"latency falling":       {report.Lower, []float64{9, 8, 7, 6}, []float64{1, 1, 1, 1}, false},
		"latency level":         {report.Lower, []float64{6, 8, 7, 6}, []float64{1, 1, 1, 1}, true},
	} {
		var history []warmingTrial
		for i, value := range c.values {
			history = append(history, warmingTrial{report.Figure{Unit: report.Unit{Better: c.better}, Value: value}, c.compilers[i]})
		}
		assert.Equal(t, c.want, isWarm(history), name)
	}
}

func TestWarmingLeavesTimeForLaterWorkloads(t *testing.T) {
	budget := newWarmingBudget(6*time.Minute, 3)
	assert.Equal(t, 4*time.Minute, budget.next())
	budget.spend(4 * time.Minute)
	assert.Equal(t, time.Minute, budget.next())
	budget.spend(10 * time.Second)
	assert.Equal(t, 110*time.Second, budget.next())
}

func TestThreadPoolsAtMostHalveOrDouble(t *testing.T) {
	few := threads{1, 2}
	assert.Equal(t, threads{1, 4}, defaultThreads.towards(few))
	assert.Equal(t, threads{2, 4}, few.towards(defaultThreads))
	assert.Equal(t, defaultThreads, threads{2, 4}.towards(defaultThreads))
}
