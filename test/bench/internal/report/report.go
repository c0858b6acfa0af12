// Package report collects the benchmark's figures and presents them as JSON, a table and a chart.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// A Subject is what a figure was measured on.
type Subject string

// The subjects.
const (
	Ikada      Subject = "ikada"
	Baseline   Subject = "baseline" // an earlier build of Ikada
	Kafka      Subject = "kafka"
	TunedKafka Subject = "kafka-tuned"
	Machine    Subject = "machine"
)

// A Unit is a figure's unit of measurement, and says whether higher or lower is better.
type Unit struct {
	Symbol string `json:"unit"`
	Better string `json:"better,omitempty"` // Higher, Lower, or empty for figures that describe the load
}

// The directions in which a figure improves.
const (
	Higher = "higher"
	Lower  = "lower"
)

// Milliseconds is the unit of times.
var Milliseconds = Unit{Symbol: "ms", Better: Lower}

// Advantage is how many times better a is than b.
func (u Unit) Advantage(a, b float64) float64 {
	if u.Better == Lower {
		return b / a
	}
	return a / b
}

// A Figure is one measurement from one trial.
type Figure struct {
	Name string
	Unit
	Value float64
}

func (f Figure) String() string { return f.Name + " " + format(f.Value) + " " + f.Symbol }

// A Report holds every trial's figures; it is also the JSON document.
type Report struct {
	Date         time.Time `json:"date"`
	Machine      string    `json:"machine"`
	KafkaVersion string    `json:"kafka_version"`
	// KafkaThreads says what the default and the tuned thread counts are, if both were measured.
	KafkaThreads string `json:"kafka_threads,omitempty"`
	Plan         any    `json:"plan"`
	Rows         []*Row `json:"results"`
	// StillWarming lists the workloads that were measured before Kafka's JVMs were warm.
	StillWarming []string `json:"still_warming,omitempty"`
	Failed       []string `json:"failed,omitempty"`
}

// A Row is one figure of one workload, for each subject.
type Row struct {
	Workload string `json:"workload"`
	Figure   string `json:"figure"`
	Unit
	Target   string             `json:"target,omitempty"`
	Subjects map[Subject]Series `json:"systems"`
	// Rival is the Kafka configuration with the better median. For a figure that has no better direction, it
	// is the same as for the workload's first figure.
	Rival Subject `json:"rival,omitempty"`
	// Ratio is Ikada's median divided by the rival's.
	Ratio *float64 `json:"ratio,omitempty"`
	// Reference, unless zero, is another row to which Ikada's median is compared.
	Reference Reference `json:"reference,omitzero"`
}

// A Reference names a figure of Ikada or of the machine, and the target for the ratio of another figure to it.
// Without a Figure, it compares each time with the one of the same name.
type Reference struct {
	Workload string `json:"workload"`
	Figure   string `json:"figure"`
	Target   string `json:"target"`
}

// A Series is a figure's value in each round.
type Series struct {
	Median float64   `json:"median"`
	Values []float64 `json:"values"`
}

// Add records a trial. Targets are by the figure's name.
func (r *Report) Add(workload string, subject Subject, figures []Figure, targets map[string]string) {
	first := Kafka
	for i, f := range figures {
		row := r.Find(workload, f.Name)
		if row == nil {
			row = &Row{Workload: workload, Figure: f.Name, Unit: f.Unit, Target: targets[f.Name], Subjects: map[Subject]Series{}}
			r.Rows = append(r.Rows, row)
		}
		values := slices.Concat(row.Subjects[subject].Values, []float64{f.Value})
		row.Subjects[subject] = Series{Median(values), values}
		if row.compare(first); i == 0 {
			first = row.Rival
		}
	}
}

// Refer has a trial's first figure compared with the reference, or all its times if that names no figure.
func (r *Report) Refer(workload string, reference Reference, figures []Figure) {
	if reference.Workload == "" || reference.Figure != "" {
		r.Find(workload, figures[0].Name).Reference = reference
		return
	}
	for _, f := range figures {
		if f.Unit == Milliseconds {
			r.Find(workload, f.Name).Reference = Reference{reference.Workload, f.Name, reference.Target}
		}
	}
}

func (row *Row) compare(otherwise Subject) {
	stock, hasStock := row.Subjects[Kafka]
	tuned, hasTuned := row.Subjects[TunedKafka]
	switch {
	case !hasStock:
		return
	case hasTuned && row.Better == "":
		row.Rival = otherwise
	case hasTuned && row.Advantage(tuned.Median, stock.Median) > 1:
		row.Rival = TunedKafka
	default:
		row.Rival = Kafka
	}
	row.Ratio = nil
	if ikada, ok := row.Subjects[Ikada]; ok && row.Subjects[row.Rival].Median != 0 {
		row.Ratio = new(ikada.Median / row.Subjects[row.Rival].Median)
	}
}

// Find returns a workload's figure, or nil.
func (r *Report) Find(workload, figure string) *Row {
	for _, row := range r.Rows {
		if row.Workload == workload && row.Figure == figure {
			return row
		}
	}
	return nil
}

// Median returns the median of values, which must not be empty.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// format keeps three significant digits, and all those before the point.
func format(value float64) string {
	if value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'f', max(0, 2-int(math.Floor(math.Log10(math.Abs(value))))), 64)
}

// Save writes the JSON document.
func (r *Report) Save(path string) error {
	document, err := json.MarshalIndent(r, "", "  ")
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(path, append(document, '\n'), 0o644)
}

// Load reads what Save wrote.
func Load(path string) (*Report, error) {
	document, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Report
	if err := json.Unmarshal(document, &r); err != nil {
		return nil, fmt.Errorf("%s is not a report: %w", path, err)
	}
	return &r, nil
}
