// Package workloads defines what the benchmark measures. A [Workload] is one measurement, such as throughput
// with 16 KiB batches or the time of a failover. A [Trial] runs a workload once, on one cluster.
package workloads

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// A Workload is one measurement that is made on each system.
type Workload struct {
	Name, About string
	// Targets are what Ikada aims at, by figure; × means times Kafka's.
	Targets map[string]string
	// Reference, unless zero, is a figure of another workload to which Ikada's first figure is compared. That
	// workload comes next in the list and takes turns with this one, because the machine's speed drifts.
	Reference report.Reference

	// Slow workloads run -slow-rounds times, without warming, and with Kafka at its defaults.
	Slow bool
	// Only, unless empty, is the one system that the workload runs on.
	Only harness.System
	// NoCluster workloads measure the machine.
	NoCluster bool
	// TLS workloads have warm clusters of their own, which encrypt for clients and for followers.
	TLS bool
	// SyncDelay, unless 0, gives the workload a warm cluster of its own, on which each sync takes that much longer.
	SyncDelay time.Duration
	// NeedsTopRate workloads read [Trial].TopRate, and NeedsKafkaTools ones run Kafka's programs.
	NeedsTopRate, NeedsKafkaTools bool

	// FreshBrokers, unless 0, gives each trial a new cluster of that size instead of the warm one.
	// It has these Settings, and if Unstarted, the workload launches it. Either kind may have Namespaces.
	FreshBrokers          int
	Settings              map[string]string
	Namespaces, Unstarted bool

	// extraTime, unless nil, returns the time that the workload needs beyond trialTimeout.
	extraTime func(Options) time.Duration
	run       func(context.Context, *Trial) error
}

// Options are the user's choice of how long a trial runs and how much it writes.
type Options struct {
	Duration time.Duration `json:"duration_ns"`
	Hold     time.Duration `json:"hold_ns"`
	Saturate time.Duration `json:"saturate_ns"`
	TrialMB  int64         `json:"trial_mb"`
	Rate     int           `json:"rate"`
	// TopRate is the MB/s of which latency-half takes half.
	TopRate float64 `json:"top_rate,omitempty"`
	Dir     string  `json:"-"`
}

// ikadaOnly returns a workload that runs only on Ikada, on a new cluster of three brokers.
func ikadaOnly(name, about string, run func(context.Context, *Trial) error) Workload {
	return Workload{Name: name, About: about, Slow: true, Only: harness.Ikada, FreshBrokers: 3, run: run}
}
