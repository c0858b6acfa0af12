package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestBriefRunReportsEveryRoundAndLeavesNoData(t *testing.T) {
	dir, output := t.TempDir(), filepath.Join(t.TempDir(), "bench.json")
	args := strings.Fields("-systems ikada -workloads batch-16k,latency,first-consumer-* -rounds 2 -slow-rounds 2 -trial-mb 1")
	p, err := parsePlan(append(args, "-dir", dir, "-json", output), io.Discard)
	require.NoError(t, err)
	require.NoError(t, measureAndReport(p))

	document, err := os.ReadFile(output)
	require.NoError(t, err)
	var got report
	require.NoError(t, json.Unmarshal(document, &got))
	rounds := map[string]int{}
	for _, row := range got.Rows {
		rounds[row.Workload] = len(row.Systems[harness.Ikada].Values)
	}
	assert.Equal(t, map[string]int{"batch-16k": 2, "latency": 2, "first-consumer-classic": 2, "first-consumer-consumer": 2}, rounds)

	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
