// Package ids defines the identifiers that both the metadata and the cluster port's handshake use.
// They are in a package of their own so that neither of those has to import the other. Package
// metadata exports the types again, as part of its records.
package ids

import (
	"fmt"
	"strings"
)

// Rand is a source of random base32 text, such as an *env.Rand.
type Rand interface{ Text() string }

// NodeID identifies a node for the lifetime of its metadata store, and is its Raft server ID. It is
// not the broker ID: a broker whose disk is wiped keeps its broker ID, but gets a new NodeID.
type NodeID string

// NewNodeID returns a random NodeID.
func NewNodeID(random Rand) NodeID { return NodeID(strings.ToLower(random.Text()[:16])) }

// ClusterEpoch identifies the period of a cluster's life since its last quorum recovery. Each epoch
// has a Raft log of its own, so nodes of different epochs must never talk to each other. The type
// is part of the frozen handshake between brokers, and so never gains a field.
type ClusterEpoch struct {
	// Number counts the quorum recoveries.
	Number int32 `cbor:"1,keyasint"`
	// ID is the random names of the epoch's ancestors and then its own, joined by dots. It tells apart
	// two recoveries that were made without knowing of each other. Epoch 0 has a name only if the
	// operator chose the cluster ID, since another cluster may then have the same ID.
	ID string `cbor:"2,keyasint"`
}

// maxAncestors keeps a ClusterEpoch's ID well within the size limit of a handshake.
const maxAncestors = 63

// NewClusterEpochName returns a random name, which contains no dot.
func NewClusterEpochName(random Rand) string { return strings.ToLower(random.Text()[:8]) }

// Next returns the epoch, with the given name, that a quorum recovery of e starts.
func (e ClusterEpoch) Next(name string) ClusterEpoch {
	names := strings.Split(e.ID, ".")
	return ClusterEpoch{e.Number + 1, strings.Join(append(names[max(0, len(names)-maxAncestors):], name), ".")}
}

// DescendsFrom reports whether e is ancestor itself, or was recovered from it in one or more steps.
// If e's ID does not reach back that far, its higher Number is taken as proof.
func (e ClusterEpoch) DescendsFrom(ancestor ClusterEpoch) bool {
	if e.Number <= ancestor.Number {
		return e == ancestor
	}
	names := strings.Split(e.ID, ".")
	at := len(names) - 1 - int(e.Number-ancestor.Number)
	return at < 0 || names[at] == ancestor.name()
}

// ConflictsWith reports whether neither epoch descends from the other.
func (e ClusterEpoch) ConflictsWith(other ClusterEpoch) bool {
	return !e.DescendsFrom(other) && !other.DescendsFrom(e)
}

func (e ClusterEpoch) name() string { return e.ID[strings.LastIndex(e.ID, ".")+1:] }

func (e ClusterEpoch) String() string {
	if e.ID == "" {
		return fmt.Sprint("cluster epoch ", e.Number)
	}
	return fmt.Sprintf("cluster epoch %d (%s)", e.Number, e.name())
}
