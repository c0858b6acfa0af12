// Package workloads defines what the benchmark measures. A [Workload] is one measurement, such as throughput
// with 16 KB batches or the time of a failover. A [Trial] runs a workload once, on one cluster.
package workloads

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// Default lists what runs unless the user chooses, in order. Those on
// the warm clusters come first, so that the clusters can then be stopped.
var Default = []Workload{
	machineLimits,
	smallBatches,
	unsynced,
	largeBatches,
	diskRate,
	compressed(batch.LZ4),
	compressed(batch.Zstd),
	singleRecords,
	halfRateLatency,
	maintenanceLatency,
	lightLatency,
	slowSync,
	deep,
	wide,
	backlog,
	transactions,
	javaClient,
	shareGroup,
	manyGroups,
	largeGroup(classicProtocol),
	largeGroup(consumerProtocol),
	encrypted,
	distant(2 * time.Millisecond),
	distant(30 * time.Millisecond),
	startup,
	firstConsumer(classicProtocol),
	firstConsumer(consumerProtocol),
	followerReads,
	misbehavingClients,
	rollingRestart,
	failover(killed, otherBroker, "≤ 1000 and ≤ 0.5×"),
	failover(killed, controller, "≤ 2500 and ≤ 0.5×"),
	failover(unplugged, otherBroker, "≤ 0.2×"),
	failover(unplugged, controller, "≤ 0.25×"),
	powerCut,
	restart(1),
	restart(10),
	linkBacklog,
	linkLive,
	linkPartitions,
	remoteUpload,
	remoteRead(0),
	remoteRead(30 * time.Millisecond),
	remoteStart(1000),
	remoteStart(100_000),
	remoteReplace,
	manyPartitions, // the longest, so an interrupted run loses nothing else
}

// Extra lists what runs only when it is named.
var Extra = []Workload{
	failover(isolated, otherBroker, "≤ 5000 and ≤ 0.5×"),
	failover(isolated, controller, "≤ 5000 and ≤ 0.5×"),
	unplugClient(javaProducer, false),
	unplugClient(javaProducer, true),
	unplugClient(librdkafkaProducer, false),
	unplugClient(librdkafkaProducer, true),
	saturation,
	jitterSaturation,
	cpuFloor("cpu-16k", smallBatchSpec, "≤ 1.4"),
	cpuFloor("cpu-1m", largeBatchSpec, "≤ 1.25"),
	growth(50_000, 5000, false),
	growth(5000, 0, false),
	growth(200_000, 20_000, true),
	growth(20_000, 0, true),
	dirtyStop,
	scaleConnections(500),
	scaleConnections(5000),
	scaleStored(1),
	scaleStored(10),
	stalledConsumers,
	floodingProducers,
	badClients,
}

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

var (
	megabytesPerSecond = report.Unit{Symbol: "MB/s", Better: report.Higher}
	perSecond          = report.Unit{Symbol: "per s", Better: report.Higher}
	milliseconds       = report.Milliseconds
	microseconds       = report.Unit{Symbol: "µs", Better: report.Lower}
	percent            = report.Unit{Symbol: "%", Better: report.Higher}
	secondsPerGigabyte = report.Unit{Symbol: "s/GB", Better: report.Lower}
	mebibytes          = report.Unit{Symbol: "MiB", Better: report.Lower}
	kibibytes          = report.Unit{Symbol: "KiB", Better: report.Lower}
	recordCount        = report.Unit{Symbol: "records", Better: report.Lower}
	ratio              = report.Unit{Symbol: "times", Better: report.Lower}
	events             = report.Unit{Symbol: "events", Better: report.Lower}
	percentOfCore      = report.Unit{Symbol: "% of a core", Better: report.Lower}
)

// describing returns the unit without its better direction, for a figure that describes the load and not the
// system.
func describing(u report.Unit) report.Unit { return report.Unit{Symbol: u.Symbol} }
