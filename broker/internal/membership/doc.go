// Package membership makes a broker part of a cluster. [Start] opens the metadata store and the cluster
// port, runs Raft and this node's controller, and connects the parts that the sub-packages provide:
//
//   - identity: the node ID, cluster ID and broker ID on disk, and the history of the node's starts.
//   - bootstrap: founding a cluster or joining one, for a new node.
//   - discovery: probes, gossip and redialling, which keep the peers' addresses current.
//   - conflict: detecting copies of data directories, diverged metadata and other cluster epochs.
//   - quorum: checking whether a controller can be elected, and replacing one that has died.
//   - lifecycle: the broker's registration, heartbeats, unfencing and controlled shutdown.
//
// A node is a broker process in its role as a member of Raft. Every broker is one, and has the whole
// metadata log. Some nodes are voters, and the Raft leader is the controller.
//
// After Start, the node founds or joins a cluster in the background, and then begins to send heartbeats.
// The controller adds it to Raft when it gets the first. The broker goes on through [Node.Lifecycle].
// Any part can fail the node, which cancels all of them and calls [Options.OnFailure].
package membership
