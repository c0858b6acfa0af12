package workloads

import (
	"time"

	"github.com/ikada-io/ikada/internal/batch"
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
