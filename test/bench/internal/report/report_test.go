package report

import (
	"encoding/xml"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sample() *Report {
	r := &Report{Machine: "<two> cores & a disk"}
	add := func(subject Subject, throughput, delay, share float64) {
		r.Add("busy", subject, []Figure{
			{"throughput", Unit{"MB/s", Higher}, throughput},
			{"delay", Unit{"ms", Lower}, delay},
			{"share", Unit{Symbol: "%"}, share},
			{"rebalancing", Unit{"events", Lower}, 0},
		}, map[string]string{"throughput": "≥ 2×", "delay": "≤ 1×", "rebalancing": "0"})
	}
	add(Ikada, 310.4, 8, 0)
	add(Ikada, 290, 8, 0)
	add(Ikada, 1000, 8, 0)
	add(TunedKafka, 150, 5, 1)
	add(Kafka, 90, 4, 2)
	add(TunedKafka, 50, 5, 1)
	r.Add("machine", Machine, []Figure{{"loopback", Unit{"MB/s", Higher}, 3000}}, nil)
	return r
}

func TestTableComparesWithTheBetterKafka(t *testing.T) {
	var table strings.Builder
	require.NoError(t, sample().WriteTable(&table))
	unpadded := strings.Join(strings.Fields(table.String()), " ")
	assert.Contains(t, unpadded, "| busy | throughput, MB/s | 310 (290-1000) | 100 (50-150) | tuned | 3.10 | higher | ≥ 2× |")
	assert.Contains(t, unpadded, "| | delay, ms | 8 (8-8) | 4 | default | 2.00 | lower | ≤ 1× |")
	assert.Contains(t, unpadded, "| | share, % | 0 (0-0) | 1 (1-1) | tuned | 0.00 | | |")
	assert.Contains(t, unpadded, "| | rebalancing, events | 0 (0-0) | 0 | default | | lower | 0 |")
	assert.Contains(t, unpadded, "| loopback, MB/s | 3000 |")
}

func TestChartOfASavedReportShowsWinsAndLosses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bench.json")
	require.NoError(t, sample().Save(path))
	loaded, err := Load(path)
	require.NoError(t, err)
	var svg strings.Builder
	require.NoError(t, loaded.WriteChart(&svg))

	var drawn struct {
		Rows []struct {
			Bar struct {
				Class string `xml:"class,attr"`
			} `xml:"rect"`
			Numbers []string `xml:"g>text"`
		} `xml:"g"`
	}
	require.NoError(t, xml.Unmarshal([]byte(svg.String()), &drawn))
	var rows []string
	for _, row := range drawn.Rows[1:] { // after the heading
		rows = append(rows, row.Bar.Class+" "+strings.Join(row.Numbers, " "))
	}
	assert.Equal(t, []string{"ahead 3.10× 310 100", "behind 0.50× 8 4"}, rows)

	assert.ErrorContains(t, new(Report).WriteChart(io.Discard), "both systems")
}

func TestTableComparesWithReferences(t *testing.T) {
	r := sample()
	r.Add("easy", Ikada, []Figure{{"delay", Unit{"ms", Lower}, 2}}, nil)
	r.Find("busy", "throughput").Reference = Reference{"machine", "loopback", "≥ 0.8"}
	r.Find("busy", "delay").Reference = Reference{"easy", "delay", "≤ 5"}
	r.Find("busy", "share").Reference = Reference{"not run", "share", "≤ 7"}
	var table strings.Builder
	require.NoError(t, r.WriteTable(&table))
	unpadded := strings.Join(strings.Fields(table.String()), " ")
	assert.Contains(t, unpadded, "| busy | throughput, MB/s | 310 (290-1000) | machine | 3000 | 0.10 | ≥ 0.8 |")
	assert.Contains(t, unpadded, "| busy | delay, ms | 8 (8-8) | easy | 2 | 4.00 | ≤ 5 |")
	assert.NotContains(t, unpadded, "not run")
}

func TestTableComparesWithAnEarlierBuild(t *testing.T) {
	r := sample()
	r.Add("busy", Baseline, []Figure{{"throughput", Unit{"MB/s", Higher}, 155}}, nil)
	var table strings.Builder
	require.NoError(t, r.WriteTable(&table))
	assert.Contains(t, strings.Join(strings.Fields(table.String()), " "), "| busy | throughput, MB/s | 310 (290-1000) | 155 | 2.00 | higher |")
}
