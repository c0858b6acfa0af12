package metadata

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
)

// NoBroker is the broker ID that means none, as in the leader of an offline partition.
const NoBroker int32 = -1

// BrokerState says whether a broker may lead and be in sync.
type BrokerState uint8

const (
	// Fenced brokers lead nothing, are in no ISR and are hidden from clients. From version.LevelFencingInSteps,
	// one with many replicas leaves its partitions over several versions of the metadata.
	Fenced BrokerState = 0
	// Live brokers are unfenced: they send heartbeats, and may lead and join an ISR.
	Live BrokerState = 1
	// InControlledShutdown brokers still answer clients, but are not elected and join no ISR (KIP-841).
	InControlledShutdown BrokerState = 2
)

// String returns the word that commands, JSON and the console show.
func (s BrokerState) String() string { return [...]string{"fenced", "live", "stopping"}[s] }

// Broker is the registration of one broker process.
type Broker struct {
	ID   int32  `cbor:"1,keyasint"`
	Node NodeID `cbor:"2,keyasint"`
	// Epoch is the broker epoch (KIP-380). It is positive, and rises with each registration under this ID.
	Epoch int64 `cbor:"3,keyasint"`
	// Incarnation is a random ID of the process. It lets the controller recognize a retried registration.
	Incarnation string      `cbor:"4,keyasint"`
	State       BrokerState `cbor:"5,keyasint,omitempty"`
	Rack        string      `cbor:"6,keyasint,omitempty"`
	Endpoints   []Endpoint  `cbor:"7,keyasint,omitempty"`
	// MinLevel and MaxLevel bound the cluster levels that the broker's binary supports.
	MinLevel int32  `cbor:"8,keyasint"`
	MaxLevel int32  `cbor:"9,keyasint"`
	Build    string `cbor:"10,keyasint,omitempty"`
	// Draining is set while the broker is being decommissioned. It gets no new replicas, and is removed
	// once it has none. DrainThrottle is the Reassignment.Throttle at which its replicas leave. Both
	// carry over to the broker's next registration.
	Draining      bool  `cbor:"11,keyasint,omitempty"`
	DrainThrottle int64 `cbor:"12,keyasint,omitempty"`
	// PendingLogReport is set by a quorum recovery, until the broker has reported which logs it has.
	PendingLogReport bool `cbor:"13,keyasint,omitempty"`
	// ShutdownRequested and AppliedVersion say how the process ended: whether it asked for a controlled
	// shutdown, and the metadata version in its last heartbeat. They are set from
	// version.LevelMetadataHistory on. See StartHistory.IsOlderCopy.
	ShutdownRequested bool   `cbor:"14,keyasint,omitempty"`
	AppliedVersion    uint64 `cbor:"15,keyasint,omitempty"`
	// LogDirs lists the log directories, from version.LevelLogDirs on. It is empty until the broker reports them.
	LogDirs []LogDir `cbor:"16,keyasint,omitempty"`
	// CreateFailure says why the first of the broker's uncreated replicas has no log or, if there is none,
	// why the first log that it could not load is offline. See OfflineReplica.
	CreateFailure string `cbor:"17,keyasint,omitempty"`
	// SlowMetadataDir is the path of the broker's metadata store while its disk is slow, unless it is in
	// one of LogDirs.
	SlowMetadataDir string `cbor:"18,keyasint,omitempty"`
}

// StartHistory is what a data directory remembers about the processes that have run on it. It is stored
// there, not in the Image, and shows whether the directory has been restored from an older copy.
type StartHistory struct {
	// Epoch is the broker epoch of the last registration that was confirmed.
	Epoch int64 `cbor:"1,keyasint,omitempty"`
	// Incarnations lists the process that made that registration, and those that have started since.
	Incarnations []string `cbor:"2,keyasint,omitempty"`
	// ShutdownRequested says that the registered process asked for a controlled shutdown. LastIndex is
	// where its copy of the metadata log ended, which the next process records when it starts.
	ShutdownRequested bool   `cbor:"3,keyasint,omitempty"`
	LastIndex         uint64 `cbor:"4,keyasint,omitempty"`
}

// IsOlderCopy reports whether the node's last registration, b, shows that the node ran on after this
// data directory was copied. Either a process that this directory does not know has registered, or the
// registered process got further than this directory shows. A registration that a quorum recovery
// wrote proves nothing, because the recovery makes up its epoch.
func (s StartHistory) IsOlderCopy(b *Broker) bool {
	switch {
	case b == nil || b.MaxLevel < version.LevelStartHistory || b.PendingLogReport:
		return false
	case b.Epoch == s.Epoch && len(s.Incarnations) > 1:
		return b.ShutdownRequested && !s.ShutdownRequested || b.AppliedVersion > s.LastIndex
	default:
		return b.Epoch > s.Epoch && !slices.Contains(s.Incarnations, b.Incarnation)
	}
}

// RemovedBroker keeps a node out of the cluster for good, because it was decommissioned or removed, or
// because another node has taken over its broker ID.
type RemovedBroker struct {
	Node NodeID `cbor:"1,keyasint"`
	ID   int32  `cbor:"2,keyasint"`
}

// Endpoint is the address that a broker advertises for one named listener.
type Endpoint struct {
	Listener string `cbor:"1,keyasint"`
	Host     string `cbor:"2,keyasint"`
	Port     int32  `cbor:"3,keyasint"`
}

// Endpoint finds the address advertised for a listener.
func (b *Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, endpoint := range b.Endpoints {
		if endpoint.Listener == listener {
			return endpoint, true
		}
	}
	return Endpoint{}, false
}

// Load counts the replicas that are assigned to one broker, whether or not it is running.
type Load struct {
	Replicas int
	// Preferred counts the partitions of which the broker is the preferred leader.
	Preferred int
	// InSync counts the replicas that are in the ISR.
	InSync int
	// CatchingUp counts those outside the ISR of a partition that has a leader, unless they are offline or a
	// reassignment is adding them.
	CatchingUp int
}
