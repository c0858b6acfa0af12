package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// A report holds every trial's figures; it is also the JSON document.
type report struct {
	Date         time.Time `json:"date"`
	Machine      string    `json:"machine"`
	KafkaVersion string    `json:"kafka_version"`
	Plan         plan      `json:"plan"`
	Rows         []*row    `json:"results"`
	// StillCompiling lists the workloads that were measured before Kafka's JVMs were warm.
	StillCompiling []string `json:"still_compiling,omitempty"`
}

// A row is one figure of one workload, for each system.
type row struct {
	Workload string `json:"workload"`
	Figure   string `json:"figure"`
	unit
	Systems map[harness.System]series `json:"systems"`
	// Ratio is Ikada's median divided by Kafka's.
	Ratio *float64 `json:"ratio,omitempty"`
}

// A series is a figure's value in each round.
type series struct {
	Median float64   `json:"median"`
	Values []float64 `json:"values"`
}

func newReport(p plan) (*report, error) {
	machine, err := describeMachine()
	return &report{Date: time.Now().UTC().Truncate(time.Second), Machine: machine, KafkaVersion: harness.KafkaVersion, Plan: p}, err
}

func (r *report) add(w workload, system harness.System, measurements []measurement) {
	for _, m := range measurements {
		row := r.rowFor(w, m)
		values := slices.Concat(row.Systems[system].Values, []float64{m.value})
		row.Systems[system] = series{median(values), values}
		row.Ratio = nil
		if ikada, ok := row.Systems[harness.Ikada]; ok && row.Systems[harness.Kafka].Median != 0 {
			row.Ratio = new(ikada.Median / row.Systems[harness.Kafka].Median)
		}
	}
}

func (r *report) rowFor(w workload, m measurement) *row {
	for _, row := range r.Rows {
		if row.Workload == w.name && row.Figure == m.name {
			return row
		}
	}
	added := &row{Workload: w.name, Figure: m.name, unit: m.unit, Systems: map[harness.System]series{}}
	r.Rows = append(r.Rows, added)
	return added
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// writeTable prints aligned Markdown.
func (r *report) writeTable(out io.Writer) error {
	fmt.Fprintf(out, "\n%s. Medians, with the lowest and highest round.\n\n", r.Machine)
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	line := func(cells ...string) {
		for _, cell := range cells {
			fmt.Fprintf(table, "| %s\t", cell)
		}
		fmt.Fprintln(table, "|")
	}
	line("Workload", "Figure", "Ikada", "Kafka "+r.KafkaVersion, "Ikada / Kafka", "Better")
	line("---", "---", "---", "---", "---", "---")
	for i, row := range r.Rows {
		workload, ratio := row.Workload, ""
		if i > 0 && r.Rows[i-1].Workload == workload {
			workload = ""
		}
		if row.Ratio != nil {
			ratio = fmt.Sprintf("%.2f", *row.Ratio)
		}
		line(workload, row.Figure+", "+row.Symbol, row.Systems[harness.Ikada].String(), row.Systems[harness.Kafka].String(), ratio, row.Better)
	}
	if len(r.StillCompiling) > 0 {
		fmt.Fprintf(table, "\nKafka's JVMs were still compiling when the warm-up ran out, which flatters Ikada in: %s. Raise -warmup.\n",
			strings.Join(r.StillCompiling, ", "))
	}
	return table.Flush()
}

func (s series) String() string {
	switch len(s.Values) {
	case 0:
		return ""
	case 1:
		return formatFigure(s.Median)
	}
	return fmt.Sprintf("%s (%s-%s)", formatFigure(s.Median), formatFigure(slices.Min(s.Values)), formatFigure(slices.Max(s.Values)))
}

// formatFigure keeps three significant digits, and all those before the point.
func formatFigure(value float64) string {
	if value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'f', max(0, 2-int(math.Floor(math.Log10(value)))), 64)
}

func (r *report) writeJSON(path string) error {
	document, err := json.MarshalIndent(r, "", "  ")
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(path, append(document, '\n'), 0o644)
}
