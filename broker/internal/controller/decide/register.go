package decide

import (
	"cmp"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// Registration is what a starting broker process tells the controller about itself (KIP-631).
type Registration struct {
	// Broker describes the process. An ID of metadata.NoBroker asks the controller to assign one. The
	// fields that the controller maintains, such as the epoch and the state, are ignored.
	Broker metadata.Broker `cbor:"1,keyasint"`
	// CleanEpoch is the broker epoch in the clean shutdown marker, or 0 if there is none (KIP-966).
	CleanEpoch int64 `cbor:"2,keyasint,omitempty"`
	// FlushedAll lists the partitions of which the broker flushed everything that it acknowledged. It
	// has lost nothing of those even if it crashed.
	FlushedAll []metadata.TopicIDPartition `cbor:"3,keyasint,omitempty"`
	// LogsVersion is a metadata version such that the node counts as having had a log of each of its
	// partitions that existed then. It is 0 until the node has flushed the logs that are older than
	// version.LevelLastKnownELR, whose partitions have no CreatedVersion.
	LogsVersion uint64 `cbor:"4,keyasint,omitempty"`
	// Logs lists the partitions of which the broker has a log. It is set only if one of Broker.LogDirs is
	// offline, and the broker's other replicas are then offline too.
	Logs []metadata.TopicIDPartition `cbor:"5,keyasint,omitempty"`
	// FlushedAllByTopic takes the place of FlushedAll from version.LevelSyncByDefault. See ForLevel.
	FlushedAllByTopic []TopicPartitions `cbor:"6,keyasint,omitempty"`
	// MaybeSuperseded lists the partitions whose logs are in a directory that has returned, while one is gone
	// that the broker used meanwhile. That one may have newer logs of them. It is sent from version.LevelLogDirs.
	MaybeSuperseded []metadata.TopicIDPartition `cbor:"7,keyasint,omitempty"`
	// MayReplace is optional, and is not sent. The client calls it with the node's last registration
	// before each attempt, and gives up if it returns an error.
	MayReplace func(last *metadata.Broker) error `cbor:"-"`
}

// RegisterRequest is the request of Register.
type RegisterRequest struct {
	Registration Registration `cbor:"1,keyasint"`
	// Replaces is the epoch of the registration that this one replaces, or 0 if there is none. It keeps
	// a delayed request of a dead process from replacing the registration of a later process.
	Replaces int64 `cbor:"2,keyasint,omitempty"`
}

// ReplacedEpoch returns RegisterRequest.Replaces: the epoch of the node's last registration or, for a
// new node, that of the registration which holds its broker ID.
func ReplacedEpoch(image *metadata.Image, broker metadata.Broker) int64 {
	if last := cmp.Or(image.BrokerByNode(broker.Node), image.Broker(broker.ID)); last != nil {
		return last.Epoch
	}
	return 0
}

// Register registers a new broker process, fenced and with a new broker epoch, and takes the broker out
// of every ISR. If a new node takes over a broker ID, the old node is removed for good.
func Register(d *Draft, request RegisterRequest) (*metadata.Broker, error) {
	reported := request.Registration.Broker
	broker := metadata.Broker{
		ID: reported.ID, Node: reported.Node, Incarnation: reported.Incarnation, Rack: reported.Rack, Endpoints: reported.Endpoints,
		MinLevel: reported.MinLevel, MaxLevel: reported.MaxLevel, Build: reported.Build,
	}
	if d.image.Cluster().Level >= version.LevelLogDirs {
		broker.LogDirs = reported.LogDirs
	} else if reported.HasOfflineLogDir() {
		return nil, RequireLevel(d.image, version.LevelLogDirs, "offline log directories")
	}
	if removed := d.image.RemovedBroker(broker.Node); removed != nil {
		return nil, removedRefusal(d.image, removed)
	}
	own := d.image.BrokerByNode(broker.Node)
	if own != nil && own.Incarnation == broker.Incarnation {
		return own, nil
	}
	if own != nil && own.Epoch != request.Replaces {
		return nil, kafkaerr.New(kerr.StaleBrokerEpoch, "broker %d has registered again since", own.ID)
	}
	if level := d.image.Cluster().Level; level < broker.MinLevel || level > broker.MaxLevel {
		return nil, kafkaerr.New(kerr.UnsupportedVersion, "the cluster is at level %d, but this binary supports levels %d to %d",
			level, broker.MinLevel, broker.MaxLevel)
	}
	var err error
	if broker.ID, err = grantID(d, broker.ID, own); err != nil {
		return nil, err
	}
	// Counting from the Image's version keeps epochs rising even for an ID that was once removed.
	broker.State, broker.Epoch = metadata.Fenced, int64(d.image.Version())+1
	last := d.image.Broker(broker.ID)
	if last != nil && own == nil {
		// An older binary leaves Replaces at 0 when it takes over an ID.
		if last.Epoch != request.Replaces && broker.MaxLevel >= version.LevelReplacedEpoch {
			return nil, kafkaerr.New(kerr.StaleBrokerEpoch, "broker %d has registered again since", last.ID)
		}
		// The old node must never return: new records will reuse offsets that its logs may already have.
		d.write(metadata.Record{RemovedBroker: &metadata.RemovedBroker{Node: last.Node, ID: last.ID}})
	}
	if last != nil {
		broker.Epoch = max(broker.Epoch, last.Epoch+1)
		broker.Draining, broker.DrainThrottle, broker.PendingLogReport = last.Draining, last.DrainThrottle, last.PendingLogReport
	}
	d.write(metadata.Record{Broker: &broker})
	leavePartitions(d, d.image.PartitionsOn(broker.ID), afterRestart(d, broker.ID, own, request.Registration))
	checkInitialBrokers(d)
	return &broker, nil
}

func removedRefusal(image *metadata.Image, removed *metadata.RemovedBroker) error {
	if image.Broker(removed.ID) == nil {
		return kafkaerr.New(kerr.InvalidRegistration,
			"this data directory belongs to broker %d, which was removed from the cluster; to join again, start with an empty one", removed.ID)
	}
	return kafkaerr.New(kerr.InvalidRegistration, "this data directory belongs to a node that was removed from the cluster: another has replaced it as broker %d. "+
		"Start that one instead. If it was started by mistake, stop it, move __cluster_metadata out of this directory and start again", removed.ID)
}

// grantID decides which broker ID a node gets. own is the node's last registration, or nil.
func grantID(d *Draft, wanted int32, own *metadata.Broker) (int32, error) {
	holder := d.image.Broker(wanted)
	switch {
	case own != nil && (wanted == own.ID || wanted == metadata.NoBroker):
		return own.ID, nil
	case own != nil:
		return 0, kafkaerr.New(kerr.InvalidRegistration, "this data directory belongs to broker %d, but broker.id is %d", own.ID, wanted)
	case wanted == metadata.NoBroker:
		return unusedID(d.image), nil
	// A fenced holder that still sends heartbeats is running: it is starting or catching up.
	case holder != nil && (holder.State != metadata.Fenced || !d.expired[holder.Node]):
		return 0, kafkaerr.New(kerr.DuplicateBrokerRegistration,
			"broker ID %d belongs to a running broker (node %s); give this one another broker.id", wanted, holder.Node)
	}
	return wanted, nil
}

// unusedID returns the highest broker ID plus one or, if that would overflow, the lowest free ID.
func unusedID(image *metadata.Image) int32 {
	var highest int32
	for broker := range image.Brokers() {
		highest = broker.ID
	}
	id := highest%math.MaxInt32 + 1
	for image.Broker(id) != nil {
		id++
	}
	return id
}

// checkInitialBrokers lets a new cluster start serving clients once enough brokers have registered.
func checkInitialBrokers(d *Draft) {
	if cluster := d.image.Cluster(); cluster.InitialBrokers > 0 && brokerCount(d.image) >= int(cluster.InitialBrokers) {
		cluster.InitialBrokers = 0
		d.write(metadata.Record{Cluster: &cluster})
	}
}
