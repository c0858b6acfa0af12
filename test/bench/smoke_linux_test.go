package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/bench/internal/workloads"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestPowerCutUnderTheBenchmarksLoadLosesNothing(t *testing.T) {
	output := filepath.Join(t.TempDir(), "bench.json")
	p, err := parsePlan(append(strings.Fields("-systems ikada -workloads power-cut -trial-mb 10"), "-dir", t.TempDir(), "-json", output), io.Discard)
	require.NoError(t, err)
	if err = measureAndReport(p); errors.Is(err, harness.ErrNoLoopDevices) {
		t.Skip(err)
	}
	require.NoError(t, err)

	got, err := report.Load(output)
	require.NoError(t, err)
	for _, figure := range []string{workloads.AcknowledgedLostFigure, workloads.ConsumedLostFigure} {
		assert.Equal(t, []float64{0}, got.Find("power-cut", figure).Subjects[report.Ikada].Values, figure)
	}
}

func TestBriefRunReportsEveryRoundAndLeavesNoData(t *testing.T) {
	dir, output := t.TempDir(), filepath.Join(t.TempDir(), "bench.json")
	args := strings.Fields("-systems ikada -rounds 2 -trial-mb 1 -duration 100ms -hold 10ms " +
		"-workloads zstd,single-record,latency-*,backlog,transactions,startup,first-consumer-classic")
	p, err := parsePlan(append(args, "-dir", dir, "-json", output), io.Discard)
	require.NoError(t, err)
	require.NoError(t, measureAndReport(p))

	got, err := report.Load(output)
	require.NoError(t, err)
	rounds := map[string]int{}
	for _, row := range got.Rows {
		rounds[row.Workload] = len(row.Subjects[report.Ikada].Values)
	}
	assert.Equal(t, map[string]int{
		"batch-16k": 2, "zstd": 2, "single-record": 2, "latency-half": 2, "latency-light": 2, "backlog": 2, "transactions": 2,
		"latency-maintenance": 2, "startup": 1, "first-consumer-classic": 1,
	}, rounds)

	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
