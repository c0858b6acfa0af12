// Package harness runs a cluster of Ikada or of Apache Kafka as real processes,
// for tests and for the benchmark.
//
// A test calls [Run], or [Prepare] to start the brokers itself. A program calls
// [New], [Cluster.Start] and [Cluster.Close].
//
// # Network faults
//
// Brokers listen on loopback, unless [Options].Namespaces gives each a network
// namespace and an address of its own. Links can then be cut, silently: packets
// vanish and nobody gets a reset or an error. See [Cluster.Cut], [Cluster.Partition],
// [Cluster.Unplug], [Cluster.CutClients], [Cluster.DropPackets], [Cluster.DropCalls]
// and [Cluster.Heal]. Cuts outlast a broker's restart. [Broker.Pause] needs no namespaces.
//
// The machine's own network is never touched: the calling process first runs again
// inside a sandbox namespace, where any client or child process reaches the brokers.
// A program calls [EnterSandbox] at the top of main, and a test wraps its body:
//
//	func TestSplit(t *testing.T) {
//		harness.Sandboxed(t, func() {
//			cluster := harness.Run(t, harness.Options{Namespaces: true})
//			require.NoError(t, cluster.Partition(cluster.Broker(1)))
//			...
//		})
//	}
//
// This needs Linux with ip and nsenter, and root or unprivileged user namespaces.
// The namespaces have no names, and end with the process however that ends.
package harness
