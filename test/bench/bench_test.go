package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestExplicitFlagsWinOverShortMode(t *testing.T) {
	p, err := parsePlan(strings.Fields("-rounds 7 -short -systems Kafka -kafka num.io.threads=2"), io.Discard)
	require.NoError(t, err)
	assert.Equal(t, 7, p.Rounds)
	assert.Equal(t, 2*time.Second, p.Duration)
	assert.Equal(t, []harness.System{harness.Kafka}, p.Systems)
	assert.Equal(t, "2", p.Settings[harness.Kafka]["num.io.threads"])
	assert.Len(t, p.workloads, 3)
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-workloads latency,bacth": `no workload matches "bacth"`,
		"-systems pulsar":          `unknown system "pulsar"`,
		"-rounds 0":                "at least 1",
		"-ikada num.partitions":    "want key=value",
		"latency":                  "choose workloads with -workloads",
	} {
		_, err := parsePlan(strings.Fields(args), io.Discard)
		assert.ErrorContains(t, err, want, args)
	}
}

func TestTableShowsMediansSpreadAndRatio(t *testing.T) {
	var r report
	for system, values := range map[harness.System][]float64{harness.Ikada: {310.4, 290, 1000}, harness.Kafka: {150, 50}} {
		for _, value := range values {
			r.add(smallBatches, system, []measurement{{"throughput", megabytesPerSecond, value}, {"rebalancing", events, 0}})
		}
	}
	var table strings.Builder
	require.NoError(t, r.writeTable(&table))
	unpadded := strings.Join(strings.Fields(table.String()), " ")
	assert.Contains(t, unpadded, "| batch-16k | throughput, MB/s | 310 (290-1000) | 100 (50-150) | 3.10 | higher |")
	assert.Contains(t, unpadded, "| | rebalancing, events | 0 (0-0) | 0 (0-0) | | lower |")
}
