package main

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// workloads lists everything that can be measured, in the order in which it runs.
// Those on the warm clusters come first, so that the clusters can then be stopped.
var workloads = []workload{
	smallBatches,
	largeBatches,
	fixedRateLatency,
	manyGroups,
	largeGroup(classicProtocol),
	largeGroup(consumerProtocol),
	firstConsumer(classicProtocol),
	firstConsumer(consumerProtocol),
	restart(1),
	restart(10),
}

// A workload is one question asked of each system.
type workload struct {
	name, about string
	// slow workloads run -slow-rounds times, and without warming.
	slow bool
	// freshBrokers, unless 0, gives each trial a new cluster of that size instead of the warm one.
	freshBrokers int
	// only, unless empty, is the one system that the workload runs on.
	only harness.System
	run  func(context.Context, *trial) error
}

// A unit says how a figure reads.
type unit struct {
	Symbol string `json:"unit"`
	Better string `json:"better,omitempty"` // empty for figures that describe the load
}

var (
	megabytesPerSecond = unit{"MB/s", "higher"}
	milliseconds       = unit{"ms", "lower"}
	secondsPerGigabyte = unit{"s/GB", "lower"}
	mebibytes          = unit{"MiB", "lower"}
	events             = unit{"events", "lower"}
)

// A measurement is one figure from one trial.
type measurement struct {
	name  string
	unit  unit
	value float64
}

func (m measurement) String() string {
	return m.name + " " + formatFigure(m.value) + " " + m.unit.Symbol
}

func (t *trial) record(name string, u unit, value float64) {
	t.measurements = append(t.measurements, measurement{name, u, value})
}

func (t *trial) recordTime(name string, d time.Duration) {
	t.record(name, milliseconds, d.Seconds()*1000)
}
