package metadata

import "fmt"

// Generation is the stretch of a cluster's life since a recovery, and zero before the first. Each
// has a Raft log of its own, so nodes of different generations must never talk.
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
