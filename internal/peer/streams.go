package peer

// Stream names what a connection carries. A message that cannot grow by a field takes a new stream.
type Stream string

// The streams. Their names cross the cluster port, and so never change.
const (
	// Probe is the only one that is open to and from nodes that belong to no cluster yet.
	Probe         Stream = "probe"
	GossipSync    Stream = "gossip-sync"
	GossipPackets Stream = "gossip-packets"
	Raft          Stream = "raft"
	// Heartbeats is a node's standing connection to the controller.
	Heartbeats          Stream = "heartbeat"
	Controller          Stream = "controller"
	LogEnds             Stream = "log-ends"
	LogSizes            Stream = "log-sizes"
	LeadershipTransfers Stream = "handovers"
	Replication         Stream = "replication"
	Transactions        Stream = "transactions"
	// Tunnel carries Kafka's protocol, for a visitor whom the caller has authenticated.
	Tunnel Stream = "tunnel"
	// Incarnation asks which process answers for a node. It has no introduction, which may depend on it.
	Incarnation Stream = "incarnation"
)
