// Package harness runs a cluster of Ikada or of Apache Kafka as real processes,
// for tests and for the benchmark.
//
// A test calls [Run], or [Prepare] to start the brokers itself. A program calls
// [New], [Cluster.Start] and [Cluster.Close].
//
// # Disk faults
//
// On Linux, as root, MountDisk gives a broker an ext4 file system of its own, on a loop device. The Disk can be
// filled, slowed, frozen, failed and unmounted, and Cluster.CutPower discards whatever had not reached it:
//
//	cluster := harness.Prepare(t, harness.Options{Brokers: 1})
//	disk := harness.MountDisk(t, cluster, cluster.Broker(1).DataDir, harness.DiskOptions{})
//
// A watchdog process thaws and unmounts the disk if the calling process dies.
//
// # Network faults
//
// Brokers listen on loopback, unless [Options].Namespaces gives each a network
// namespace and an address of its own. Links can then be cut, silently: packets
// vanish and nobody gets a reset or an error. See [Cluster.Cut], [Cluster.Partition],
// [Cluster.Unplug], [Cluster.DropPackets], [Cluster.DropOutgoing]
// and [Cluster.Heal]. [Cluster.SlowLinks] adds delay and limits bandwidth. Both outlast a
// broker's restart. [Broker.Pause] needs no namespaces.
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
