package metadata

import "github.com/ikada-io/ikada/internal/ids"

// NodeID identifies a node for the lifetime of its metadata store. A wiped machine gets a new one.
type NodeID = ids.NodeID

// ClusterEpoch identifies the period of a cluster's life since its last quorum recovery.
type ClusterEpoch = ids.ClusterEpoch

// Cluster holds the facts of which a cluster has one. It is the log's first record.
type Cluster struct {
	ID string `cbor:"1,keyasint"`
	// Level gates every format and behaviour that a later release adds.
	Level int32 `cbor:"2,keyasint"`
	// InitialBrokers is how many brokers must have registered before clients are served, so that
	// early topics get their full replica count. It is 0 once they have.
	InitialBrokers int32 `cbor:"3,keyasint,omitempty"`
	// NextProducerID is the first producer ID not yet handed to a broker.
	NextProducerID int64        `cbor:"4,keyasint,omitempty"`
	Epoch          ClusterEpoch `cbor:"5,keyasint,omitzero"`
}
