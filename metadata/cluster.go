package metadata

import (
	"crypto/rand"
	"fmt"
	"strings"
)

// ClusterEpoch is the stretch of a cluster's life since a recovery, and zero before the first. Each
// has a Raft log of its own, so nodes of different generations must never talk. It is part
// of the handshake between brokers, and so never gains a field.
type ClusterEpoch struct {
	// Number counts the recoveries.
	Number int32 `cbor:"1,keyasint"`
	// ID lists the random names of the generation's ancestors and then its own, joined by dots. It
	// tells apart recoveries that did not know of each other. Generation 0 has a name only if the
	// operator chose the cluster's ID, which another cluster may then have too.
	ID string `cbor:"2,keyasint"`
}

// maxAncestors keeps an ID well within the size of a handshake.
const maxAncestors = 63

// NewClusterEpochName is random, and has no dot.
func NewClusterEpochName() string { return strings.ToLower(rand.Text()[:8]) }

// Next is the generation that a recovery makes of g.
func (e ClusterEpoch) Next(name string) ClusterEpoch {
	names := strings.Split(e.ID, ".")
	return ClusterEpoch{e.Number + 1, strings.Join(append(names[max(0, len(names)-maxAncestors):], name), ".")}
}

// DescendsFrom reports whether g is ancestor itself, or was recovered from it in one or more steps.
// Where the ID does not reach back that far, the higher number decides.
func (e ClusterEpoch) DescendsFrom(ancestor ClusterEpoch) bool {
	if e.Number <= ancestor.Number {
		return e == ancestor
	}
	names := strings.Split(e.ID, ".")
	at := len(names) - 1 - int(e.Number-ancestor.Number)
	return at < 0 || names[at] == ancestor.name()
}

// ConflictsWith reports whether neither generation descends from the other.
func (e ClusterEpoch) ConflictsWith(other ClusterEpoch) bool {
	return !e.DescendsFrom(other) && !other.DescendsFrom(e)
}

func (e ClusterEpoch) name() string { return e.ID[strings.LastIndex(e.ID, ".")+1:] }

func (e ClusterEpoch) String() string {
	if e.ID == "" {
		return fmt.Sprint("generation ", e.Number)
	}
	return fmt.Sprintf("generation %d (%s)", e.Number, e.name())
}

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
