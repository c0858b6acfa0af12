package metadata

import "fmt"

// Generation is the stretch of a cluster's life since a recovery, and zero before the first. Each
// has a Raft log of its own, so nodes of different generations must never talk. It is part
// of the handshake between brokers, and so never gains a field.
type Generation struct {
	// Number counts the recoveries. A node gives up its log for that of a higher number.
	Number int32 `cbor:"1,keyasint"`
	// ID is random. It tells apart recoveries that did not know of each other.
	ID string `cbor:"2,keyasint"`
}

func (g Generation) String() string {
	if g.Number == 0 {
		return "generation 0"
	}
	return fmt.Sprintf("generation %d (%s)", g.Number, g.ID)
}

// Cluster holds the facts of which a cluster has one. It is the log's first record.
type Cluster struct {
	ID string `cbor:"1,keyasint"`
	// Level gates every format and behaviour that a later release adds.
	Level int32 `cbor:"2,keyasint"`
	// Founders is how many brokers must have registered before clients are served, so that
	// early topics get their full replica count. It is 0 once they have.
	Founders int32 `cbor:"3,keyasint,omitempty"`
	// NextProducerID is the first producer ID not yet handed to a broker.
	NextProducerID int64      `cbor:"4,keyasint,omitempty"`
	Generation     Generation `cbor:"5,keyasint,omitzero"`
}
