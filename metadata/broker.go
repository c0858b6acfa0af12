package metadata

import "slices"

// NoBroker stands where a broker ID is absent, as in the leader of an offline partition.
const NoBroker int32 = -1

// BrokerState says whether a broker may lead and be in sync.
type BrokerState uint8

const (
	// Fenced brokers lead nothing, are in no ISR and are hidden from clients.
	Fenced BrokerState = 0
	// Live brokers send heartbeats and may lead.
	Live BrokerState = 1
	// InControlledShutdown brokers still answer clients, but take no leadership and join no ISR.
	InControlledShutdown BrokerState = 2
)

func (s BrokerState) String() string { return [...]string{"fenced", "live", "stopping"}[s] }

// Broker is the registration of one broker process.
type Broker struct {
	ID   int32  `cbor:"1,keyasint"`
	Node NodeID `cbor:"2,keyasint"`
	// Epoch is positive and rises with each registration under this ID.
	Epoch int64 `cbor:"3,keyasint"`
	// Incarnation is random for each process start, which makes registering safe to repeat.
	Incarnation string      `cbor:"4,keyasint"`
	State       BrokerState `cbor:"5,keyasint,omitempty"`
	Rack        string      `cbor:"6,keyasint,omitempty"`
	Endpoints   []Endpoint  `cbor:"7,keyasint,omitempty"`
	// MinLevel and MaxLevel bound the cluster levels that the broker's binary supports.
	MinLevel int32  `cbor:"8,keyasint"`
	MaxLevel int32  `cbor:"9,keyasint"`
	Build    string `cbor:"10,keyasint,omitempty"`
	// Draining brokers get no new replicas, and are removed once they have none. It outlasts a
	// restart, as does DrainThrottle, the Move.Throttle with which the replicas leave.
	Draining      bool  `cbor:"11,keyasint,omitempty"`
	DrainThrottle int64 `cbor:"12,keyasint,omitempty"`
	// PendingLogReport brokers have not said which logs they have since the cluster was recovered.
	PendingLogReport bool `cbor:"13,keyasint,omitempty"`
	// ShutdownRequested and Applied, from level 3 on, say how the process ended: whether it asked to
	// stop, and the last version that it was heard to have applied. A copy that was made while it
	// ran knows less.
	ShutdownRequested bool   `cbor:"14,keyasint,omitempty"`
	AppliedVersion    uint64 `cbor:"15,keyasint,omitempty"`
}

// StartHistory is what a data directory remembers of the processes that have run on it.
type StartHistory struct {
	// Epoch is that of the last registration that was confirmed.
	Epoch int64 `cbor:"1,keyasint,omitempty"`
	// Incarnations names the process that made that registration, and those that started after it.
	Incarnations []string `cbor:"2,keyasint,omitempty"`
	// ShutdownRequested says that the registered process asked to stop, and LastIndex where it left
	// the metadata log. LastIndex is noted by the next start.
	ShutdownRequested bool   `cbor:"3,keyasint,omitempty"`
	LastIndex         uint64 `cbor:"4,keyasint,omitempty"`
}

// startsLevel is the first level whose binaries keep Starts, whatever the level in force.
const startsLevel = 3

// IsOlderCopy reports whether the node's last registration shows that it went on from another data
// directory, of which this is then an older copy. A recovery makes up the epochs of the brokers
// that it awaits, so those prove nothing.
func (s StartHistory) IsOlderCopy(b *Broker) bool {
	switch {
	case b == nil || b.MaxLevel < startsLevel || b.PendingLogReport:
		return false
	case b.Epoch == s.Epoch && len(s.Incarnations) > 1:
		return b.ShutdownRequested && !s.ShutdownRequested || b.AppliedVersion > s.LastIndex
	default:
		return b.Epoch > s.Epoch && !slices.Contains(s.Incarnations, b.Incarnation)
	}
}

// RemovedBroker keeps a node out of the cluster for good: it was retired, or another node has taken
// over its broker ID.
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

// Load is what is assigned to one broker, whether or not it is running.
type Load struct {
	Replicas int
	// Preferred counts the partitions that list the broker first.
	Preferred int
}
