package metadata

import "github.com/ikada-io/ikada/internal/ids"

// NodeID identifies a node for the lifetime of its metadata store. A wiped machine gets a new one.
type NodeID = ids.NodeID

// ClusterEpoch identifies the period of a cluster's life since its last quorum recovery.
type ClusterEpoch = ids.ClusterEpoch

// LinkedProducerIDs is where the producer IDs of a cluster with a link begin. Clusters count from 0 and never get
// this far, so each cluster that creates a link moves to a random place above it.
const LinkedProducerIDs int64 = 1 << 40

// RandomProducerIDs returns such a place. The IDs stay below 2^53, so that JavaScript reads them exactly.
func RandomProducerIDs(random uint64) int64 { return LinkedProducerIDs + int64(random%(1<<20))<<32 }

// Cluster holds the cluster-wide values. It is the first record of the metadata log.
type Cluster struct {
	ID string `cbor:"1,keyasint"`
	// Level is the cluster level, which decides what formats and features are in use. See internal/version.
	Level int32 `cbor:"2,keyasint"`
	// InitialBrokers is the number of brokers that must register before a new cluster serves clients, so
	// that the first topics get their full replication factor. It is 0 once they have.
	InitialBrokers int32 `cbor:"3,keyasint,omitempty"`
	// NextProducerID is the first producer ID not yet handed to a broker.
	NextProducerID int64        `cbor:"4,keyasint,omitempty"`
	Epoch          ClusterEpoch `cbor:"5,keyasint,omitzero"`
}

// LowestProducerID is the lowest ID that a new producer should get.
func (c Cluster) LowestProducerID() int64 {
	if c.NextProducerID < LinkedProducerIDs {
		return 0
	}
	return LinkedProducerIDs
}
