package peer

// Stream names the protocol that a connection carries. A change to a message that is more than a new
// optional field needs a new stream.
type Stream string

// The streams. Their names are sent in the handshake, and so must never change.
const (
	// Probe asks a node for a ProbeReply. It is the only stream that a node outside any cluster may use.
	Probe         Stream = "probe"
	GossipSync    Stream = "gossip-sync"
	GossipPackets Stream = "gossip-packets"
	Raft          Stream = "raft"
	// Heartbeats is a node's long-lived connection to the controller.
	Heartbeats          Stream = "heartbeat"
	Controller          Stream = "controller"
	LogEnds             Stream = "log-ends"
	LogSizes            Stream = "log-sizes"
	LeadershipTransfers Stream = "handovers"
	// ReplicationV1 is for a leader whose binary lacks version.LevelReplicationV2.
	ReplicationV1 Stream = "replication"
	ReplicationV2 Stream = "replication-2"
	Transactions  Stream = "transactions"
	// ShareGroups carries share partitions' state and dead letters, from version.LevelShareGroups on.
	ShareGroups Stream = "share-groups"
	// Links asks a broker about its share of a link's work, from version.LevelLinks on.
	Links Stream = "links"
	// Backups asks a broker for its share of a backup or a restore, from version.LevelRemoteStorage on.
	Backups Stream = "backups"
	// LagHistory asks a leader where its partitions start and end, from version.LevelLagHistory on.
	LagHistory Stream = "lag-history"
	// MetadataUpdates and DiskChecks are called by a node whose disk is slow. The first asks for committed
	// metadata, and the second whether a voter could take over as the controller.
	MetadataUpdates Stream = "metadata-updates"
	DiskChecks      Stream = "disk-checks"
	// Reachability asks a node whether it can reach another's machine.
	Reachability Stream = "reachability"
	// SoundBatches asks a replica for batches that are corrupt on its leader.
	SoundBatches Stream = "sound-batches"
	// Tunnel carries Kafka requests on behalf of a console user whom the calling broker has authenticated.
	Tunnel Stream = "tunnel"
	// Logouts exchanges the console's sessions that were ended early, from version.LevelHTTPChanges on.
	Logouts Stream = "logouts"
	// Incarnation asks which process is running as a node. Process verification uses it, and so skips it.
	Incarnation Stream = "incarnation"
)
