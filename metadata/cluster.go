package metadata

import (
	"crypto/rand"
	"fmt"
	"strings"
)

// Generation is the stretch of a cluster's life since a recovery, and zero before the first. Each
// has a Raft log of its own, so nodes of different generations must never talk. It is part
// of the handshake between brokers, and so never gains a field.
type Generation struct {
	// Number counts the recoveries.
	Number int32 `cbor:"1,keyasint"`
	// ID lists the random names of the generation's ancestors and then its own, joined by dots. It
	// tells apart recoveries that did not know of each other. Generation 0 has a name only if the
	// operator chose the cluster's ID, which another cluster may then have too.
	ID string `cbor:"2,keyasint"`
}

// maxAncestors keeps an ID well within the size of a handshake.
const maxAncestors = 63

// NewGenerationName is random, and has no dot.
func NewGenerationName() string { return strings.ToLower(rand.Text()[:8]) }

// Next is the generation that a recovery makes of g.
func (g Generation) Next(name string) Generation {
	names := strings.Split(g.ID, ".")
	return Generation{g.Number + 1, strings.Join(append(names[max(0, len(names)-maxAncestors):], name), ".")}
}

// DescendsFrom reports whether g is ancestor itself, or was recovered from it in one or more steps.
// Where the ID does not reach back that far, the higher number decides.
func (g Generation) DescendsFrom(ancestor Generation) bool {
	if g.Number <= ancestor.Number {
		return g == ancestor
	}
	names := strings.Split(g.ID, ".")
	at := len(names) - 1 - int(g.Number-ancestor.Number)
	return at < 0 || names[at] == ancestor.name()
}

// Rivals reports whether neither generation descends from the other.
func (g Generation) Rivals(other Generation) bool {
	return !g.DescendsFrom(other) && !other.DescendsFrom(g)
}

func (g Generation) name() string { return g.ID[strings.LastIndex(g.ID, ".")+1:] }

func (g Generation) String() string {
	if g.ID == "" {
		return fmt.Sprint("generation ", g.Number)
	}
	return fmt.Sprintf("generation %d (%s)", g.Number, g.name())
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
