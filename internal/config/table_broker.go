package config

import (
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// DefaultAddress is where a broker serves clients, and clients look for one, unless told otherwise.
const DefaultAddress = "127.0.0.1:9092"

// Kafka's own cluster IDs are 22 characters of base64, but its images also take plain names.
var clusterIDText = anyText.where("up to 100 letters, digits, dots, dashes and underscores",
	regexp.MustCompile(`^[[:alnum:]._-]{1,100}$`).MatchString)

// These make up the Node.
var (
	brokerID = define(sectionNode, "broker.id", integer(-1), "-1",
		"The broker's ID. With -1 the controller assigns one, which is kept in the data directory.", name{key: "node.id"})
	brokerRack = define(sectionNode, "broker.rack", anyText, "",
		"The rack or zone of this broker. Replicas and voters are spread across racks.")
	clusterID = define(sectionNode, "cluster.id", orNone(clusterIDText), "",
		"The ID of the cluster that this broker founds or belongs to, also read from CLUSTER_ID. If it is unset, a new cluster gets a random ID.")
	logDirs = define(sectionNode, "log.dirs", someOf(directory), "./ikada-data",
		"The directories that hold partitions.", name{key: "log.dir"})
	metadataLogDir = define(sectionNode, "metadata.log.dir", directory, "",
		"The directory that holds the cluster's metadata. If it is unset, it is the one of log.dirs that has the metadata, or the first for a new broker.")
	LogDirFailureTimeout = define(sectionNode, "log.dir.failure.timeout.ms", longMillis(1), "30000",
		"How long a broker tries to tell the controller of a failed log directory before it stops.")
	listeners = define(sectionNode, "listeners", someOf(listenerAddress), plaintext+"://"+DefaultAddress,
		"Where Kafka clients connect. An empty host binds every interface; port 0 takes a free port.")
	advertisedListeners = define(sectionNode, "advertised.listeners", listOf(listenerAddress), "",
		"The address that clients are told for each listener. If it is unset, it is the bound address, or the machine's host name if every interface is bound.")
	clusterListen = define(sectionNode, "cluster.listen", bindAddress, "127.0.0.1:9093",
		"The cluster port, on which brokers talk to each other. On any address but loopback it needs cluster.secret.file.")
	clusterAdvertise = define(sectionNode, "cluster.advertise", bindAddress.where(addressForms+" of one machine", func(a address) bool { return !a.wildcard() }), "",
		"The address at which other brokers reach the cluster port. If it is unset, it is the bound address, or the machine's host name if every interface is bound.")
	clusterJoin = define(sectionNode, "cluster.join", listOf(dialAddress), "",
		"The cluster ports of the brokers to form a cluster with, or of a cluster to join. If it is unset, a broker with an empty data directory starts a new cluster of its own.")
	httpListen = define(sectionNode, "http.listen", optionalAddress, "127.0.0.1:9094",
		"Where the health checks, the metrics and the console are served.")
	httpTLS = define(sectionNode, "http.tls", boolean, "false",
		"Whether the HTTP port uses TLS, with the certificate in ssl.keystore.location.")
	HTTPHosts = define(sectionNode, "http.hosts", listOf(hostName), "",
		"Further host names, such as a proxy's, under which browsers reach the HTTP port. The broker's own names always work.")
	HTTPConsole = define(sectionNode, "http.console", boolean, "true",
		"Whether the HTTP port serves the console and the JSON API, with which a user can do what they could do as a Kafka client.")
	HTTPReadOnly = define(sectionNode, "http.read.only", boolean, "false",
		"Whether the console and the JSON API refuse every change, whatever rights the user has.")
	HTTPSessionTimeout = define(sectionNode, "http.session.timeout.ms", millis(1000), "28800000",
		"How long after a login to the console its user must log in again.")
	HTTPProfiling = define(sectionNode, "http.profiling", boolean, "false",
		"Whether the HTTP port serves Go's profiles under /debug/pprof/. It also turns on the sampling of locks and waits, which costs a little CPU.")

	processRoles = define(sectionKafkaNode, "process.roles", listOf(oneOf("broker", "controller")), "broker,controller",
		"Must include broker: every node is a broker, and the brokers elect the controller among themselves.")
	controllerListenerNames = define(sectionKafkaNode, "controller.listener.names", listOf(listenerName), "",
		"The first listener named here is the cluster port, unless cluster.listen is set. None of them serves clients.")
	quorumVoters = define(sectionKafkaNode, "controller.quorum.voters", listOf(voterAddress), "",
		"Used as cluster.join if that is unset. The entry with this broker's ID is its advertised cluster address.")
	quorumBootstrap = define(sectionKafkaNode, "controller.quorum.bootstrap.servers", listOf(dialAddress), "",
		"Used as cluster.join if that is unset.")
	protocolMap = define(sectionKafkaNode, "listener.security.protocol.map", describedAs(kmsg.ConfigTypeString, listOf(protocolMapping)), "",
		"The protocol of each named listener. Entries for listeners that are not in use are ignored.")
	legacyHost = define(sectionKafkaNode, "host.name", hostName, "127.0.0.1",
		"The host to bind if listeners is unset. Empty binds every interface.")
	legacyPort = define(sectionKafkaNode, "port", portNumber, "9092",
		"The port to bind if listeners is unset.")
	legacyAdvertisedHost = define(sectionKafkaNode, "advertised.host.name", hostName, "",
		"The host that clients are told if advertised.listeners is unset.")
	legacyAdvertisedPort = define(sectionKafkaNode, "advertised.port", portNumber, "",
		"The port that clients are told if advertised.listeners is unset.")
)

var replicaCount = whole[int32](kmsg.ConfigTypeShort, 1, math.MaxInt16)

// The cluster, its replication and its new topics.
var (
	ClusterVoters = define(sectionCluster, "cluster.voters", integer(1).where("1, 3 or 5", func(n int32) bool { return n <= 5 && n%2 == 1 }), "3",
		"How many brokers vote on the cluster's metadata.")
	BrokerSessionTimeout = define(sectionCluster, "broker.session.timeout.ms", millis(1), "3000",
		"How long the controller waits for a heartbeat before it fences a broker and elects other leaders for its partitions. A machine that no other broker can reach gets about a quarter of this.")
	BrokerHeartbeatInterval = define(sectionCluster, "broker.heartbeat.interval.ms", millis(1), "500",
		"How often a broker sends the controller a heartbeat.")
	NumPartitions = define(sectionCluster, "num.partitions", integer(1), "1",
		"The number of partitions of a topic that is created without one.")
	DefaultReplicationFactor = define(sectionCluster, "default.replication.factor",
		integer(-1).where("-1, or "+replicaCount.allowed, func(n int32) bool { return n != 0 && n <= math.MaxInt16 }), "-1",
		"The replication factor of a topic that is created without one. With -1 it is 3, or the number of brokers if there are fewer; the topic then gains replicas as the cluster grows.")
	AutoCreateTopics = define(sectionCluster, "auto.create.topics.enable", boolean, "true",
		"Whether a client that asks for a missing topic may create it.")
	DeleteTopicEnable = define(sectionCluster, "delete.topic.enable", boolean, "true",
		"Whether topics can be deleted.")
	ReplicaLagTimeMax = define(sectionCluster, "replica.lag.time.max.ms", longMillis(1), "30000",
		"How long a follower may stay behind before it leaves the in-sync replicas.")
	numReplicaFetchers = define(sectionCluster, "num.replica.fetchers", whole[int32](kmsg.ConfigTypeInt, 0, MaxReplicaFetchers), "0",
		"The number of connections that a follower keeps to each leader, for each of its data directories. Each is served by one core at a time. 0 means one for every four cores, from 1 to 8.").changesLive()
	// ReadsByRack says whether a leader sends consumers to a follower in their rack.
	ReadsByRack = define(sectionCluster, "replica.selector.class", replicaSelector, rackAwareSelector,
		"Which replica serves a consumer that sets client.rack: an in-sync one in that rack, or with LeaderSelector or an empty value always the leader.")
	ReplicaFetchWaitMax = define(sectionCluster, "replica.fetch.wait.max.ms", millis(1), "500",
		"How long a follower's fetch waits when there is nothing new.")
	ReplicaFetchMaxBytes = define(sectionCluster, "replica.fetch.max.bytes", integer(1), "1048576",
		"The bytes that a follower fetches per partition at a time. A larger batch is still fetched.")
	ReplicaFetchResponseMaxBytes = define(sectionCluster, "replica.fetch.response.max.bytes", integer(1), "10485760",
		"The bytes that a follower fetches at a time over all partitions.")
)

// Clients' connections and requests.
var (
	SocketRequestMaxBytes = define(sectionRequests, "socket.request.max.bytes", integer(1), "104857600",
		"The largest request that is read.")
	QueuedMaxRequestBytes = define(sectionRequests, "queued.max.request.bytes", long(-1), "67108864",
		"The total memory for requests that are being read, not counting 32 KiB for each connection. When it is used up, large requests wait until some is free. With -1 or 0 there is no limit.")
	FetchMaxBytes = define(sectionRequests, "fetch.max.bytes", integer(1024), "57671680",
		"The maximum record bytes in one fetch response. A larger first batch is still sent.")
	MaxPartitionsInPage = define(sectionRequests, "max.request.partition.size.limit", integer(1), "2000",
		"The maximum number of partitions in one DescribeTopicPartitions response. The client asks again for the rest.")
	FetchSessionSlots = define(sectionRequests, "max.incremental.fetch.session.cache.slots", integer(0), "1000",
		"How many incremental fetch sessions are kept.")
	MaxConnections = define(sectionRequests, "max.connections", integer(1), "2147483647",
		"The maximum number of client connections. The broker also caps them at their share of the process's limit on open files, which is a little under half.").changesLive()
	maxConnectionsPerIP = define(sectionRequests, "max.connections.per.ip", integer(0), "2147483647",
		"The maximum number of client connections from one address. Lowering it closes none that are open.").changesLive()
	maxConnectionsOverrides = define(sectionRequests, "max.connections.per.ip.overrides", describedAs(kmsg.ConfigTypeString, listOf(addressLimit)), "",
		"Limits that replace max.connections.per.ip for particular addresses. If that is 0, they must admit some address, and a broker whose file has the 0 ignores a dynamic list that admits none.").changesLive().describedEmpty()
	DynamicConnectionLimits = define(sectionRequests, "cluster.dynamic.connection.limits.enable", boolean, "true",
		"Whether this broker obeys dynamic values of max.connections, max.connections.per.ip and its overrides. Start it with false to undo a limit that keeps you out.")
	LinkSyncInterval = define(sectionCluster, "cluster.link.sync.interval.ms", millis(50), "5000",
		"How often a link copies new topics, settings, ACLs, quotas and the groups' offsets. Records are copied as they arrive.")
	MaxProducers = define(sectionRequests, "cluster.max.producers.per.partition", integer(1), "250000",
		"The maximum number of idempotent producers that a partition remembers. Further ones are refused until some expire.")
	ConnectionsMaxIdle = define(sectionRequests, "connections.max.idle.ms",
		longMillis(-1).where("-1, or "+long(1).allowed, func(d time.Duration) bool { return d != 0 }), "600000",
		"How long a client's connection may be idle before it is closed. With -1 it stays open.")
	ProducerIDExpiration = define(sectionRequests, "producer.id.expiration.ms", millis(1), "86400000",
		"How long a partition remembers an idempotent producer that has stopped writing.")
)

// Background work on the disks.
var (
	RetentionCheckInterval = define(sectionStorage, "log.retention.check.interval.ms", longMillis(1), "300000",
		"How often logs are checked for segments past their retention.")
	CleanerBackoff = define(sectionStorage, "log.cleaner.backoff.ms", longMillis(1), "15000",
		"How long the log cleaner sleeps when no log needs it.")
	CleanerBytesPerSecond = define(sectionStorage, "log.cleaner.io.max.bytes.per.second",
		number.where("a number above 0", func(n float64) bool { return n > 0 }), noRateLimit,
		"The bytes per second that compaction may read and write.")
	CleanerMemory = define(sectionStorage, "log.cleaner.dedupe.buffer.size", long(1024), "134217728",
		"The memory in which compaction keeps keys. A log with more keys takes several passes.")
	ScrubBytesPerSecond = define(sectionStorage, "cluster.scrub.bytes.per.second", long(0), "4194304",
		"The bytes per second at which stored batches are checksummed in the background. With 0 they are checked only when read.")
	DiskReserveBytes = define(sectionStorage, "cluster.disk.reserve.bytes", long(0), "0",
		"The free space below which a data directory refuses produce requests. With 0 it follows from the size of the disk.")
)

// Consumer groups and their offsets.
var (
	GroupMinSessionTimeout = define(sectionGroups, "group.min.session.timeout.ms", millis(0), "6000",
		"The shortest session timeout that a member of a classic group may ask for.")
	GroupMaxSessionTimeout = define(sectionGroups, "group.max.session.timeout.ms", millis(1), "1800000",
		"The longest session timeout that a member of a classic group may ask for.")
	GroupInitialRebalanceDelay = define(sectionGroups, "group.initial.rebalance.delay.ms", millis(0), "0",
		"How long an empty classic group waits for more members before its first assignment.")
	MaxGroups = define(sectionGroups, "cluster.max.groups.per.partition", integer(1), "20000",
		"The maximum number of groups on one partition of __consumer_offsets, empty ones with offsets included.")
	GroupMaxSize = define(sectionGroups, "group.max.size", integer(1), "2147483647",
		"The maximum number of members of a classic group.")
	ConsumerGroupMaxSize = define(sectionGroups, "group.consumer.max.size", integer(1), "2147483647",
		"The maximum number of members of a group that uses the consumer protocol.")
	ConsumerGroupAssignors = define(sectionGroups, "group.consumer.assignors", someOf(assignor), "uniform,range",
		"The assignors that members may ask for, by name or by Kafka's class name. The first is the default.")
	OffsetsTopicPartitions = define(sectionGroups, "offsets.topic.num.partitions", integer(1), "50",
		"The number of partitions with which __consumer_offsets is created.")
	OffsetsTopicReplicationFactor = define(sectionGroups, "offsets.topic.replication.factor", replicaCount, "3",
		"The replication factor of __consumer_offsets, or the number of brokers if there are fewer.")
	OffsetsTopicSegmentBytes = define(sectionGroups, "offsets.topic.segment.bytes", size(minSegmentBytes), "104857600",
		"The segment size with which __consumer_offsets is created.")
	OffsetsRetention = define(sectionGroups, "offsets.retention.minutes", duration(size(1), time.Minute), "10080",
		"How long committed offsets are kept once no member uses them.")
	OffsetsRetentionCheckInterval = define(sectionGroups, "offsets.retention.check.interval.ms", longMillis(1), "600000",
		"How often committed offsets are checked for expiry.")
	OffsetsCommitTimeout = define(sectionGroups, "offsets.commit.timeout.ms", millis(1), "5000",
		"How long an offset commit waits for its replicas.")
	OffsetMetadataMaxBytes = define(sectionGroups, "offset.metadata.max.bytes", integer(0), "4096",
		"The longest metadata that may be committed with an offset. As in Kafka, it counts UTF-16 characters and not bytes.")
)

var assignorName = oneOf("uniform", "range")

var assignor = kind[string]{assignorName.wireType, assignorName.allowed, func(text string) (string, string, bool) {
	if class, ok := strings.CutPrefix(text, "org.apache.kafka.coordinator.group.assignor."); ok {
		text = strings.TrimSuffix(class, "Assignor")
	}
	return assignorName.parse(text)
}}
