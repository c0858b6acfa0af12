package records

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/operations"
)

// cursor is a place between two records in each partition, and the direction in which reading goes on. It holds all
// the state of a reading, so any broker can continue it.
type cursor struct {
	topicID  [16]byte
	backward bool
	// chosen is set if only some partitions are read. Otherwise those that are added later are read too.
	chosen bool
	// origin places the partitions that have had no leader since the reading began.
	origin origin
	// scanned counts the offsets that the reading has passed in this direction.
	scanned int64
	places  []place
}

// origin is where a reading begins.
type origin struct {
	kind  originKind
	value int64
}

type originKind uint8

const (
	atOffset originKind = iota
	atTime
	// atEnd is never in a cursor, because the end moves. The time of the first request stands for it there.
	atEnd
)

// place is one partition's part of a cursor.
type place struct {
	state placeState
	// at is the first offset after the place.
	at int64
	// rank is no more than that of any record that is still to be read. It spares later pages a look at every partition.
	rank int64
}

type placeState uint8

const (
	leftOut placeState = iota
	unplaced
	placed
	// ranked is used only in the encoding, for a place that has a rank.
	ranked
)

// noRank is the rank of a partition whose next record is unknown, and so may come before all others.
const noRank = math.MinInt64

const cursorVersion = 1

func (c cursor) encode() string {
	bit := func(set bool) byte {
		if set {
			return 1
		}
		return 0
	}
	data := append([]byte{cursorVersion, bit(c.backward), bit(c.chosen), byte(c.origin.kind)}, c.topicID[:]...)
	data = binary.AppendVarint(binary.AppendVarint(data, c.origin.value), c.scanned)
	data = binary.AppendVarint(data, int64(len(c.places)))
	// Partitions tend to be alike, so each number is given as its difference from the one before.
	var at, rank int64
	for _, p := range c.places {
		if p.state == placed && p.rank != noRank {
			p.state = ranked
		}
		if data = append(data, byte(p.state)); p.state >= placed {
			data, at = binary.AppendVarint(data, p.at-at), p.at
		}
		if p.state == ranked {
			data, rank = binary.AppendVarint(data, p.rank-rank), p.rank
		}
	}
	return base64.RawURLEncoding.EncodeToString(data)
}

var errBadCursor = operations.Invalid("the cursor is cut short, or is not one that a page of records gave")

// decodeCursor trusts nothing in text. A made-up cursor can only choose among records that its user may read anyway.
func decodeCursor(text string, t topic) (cursor, error) {
	const headerSize = 20
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) < headerSize || data[0] != cursorVersion || data[1] > 1 || data[2] > 1 || data[3] >= byte(atEnd) {
		return cursor{}, errBadCursor
	}
	c := cursor{backward: data[1] == 1, chosen: data[2] == 1, origin: origin{kind: originKind(data[3])}, topicID: [16]byte(data[4:headerSize])}
	if c.topicID != t.id {
		return cursor{}, operations.Conflict("the cursor belongs to another topic, or to a topic %q that has since been deleted; begin again without it", t.name)
	}
	data = data[headerSize:]
	sound := true
	number := func() int64 {
		value, size := binary.Varint(data)
		sound, data = sound && size > 0, data[max(size, 0):]
		return value
	}
	c.origin.value, c.scanned = number(), number()
	count := number()
	var at, rank int64
	for ; sound && count > 0 && len(data) > 0 && len(c.places) < len(t.leaders); count-- {
		p := place{state: placeState(data[0]), rank: noRank}
		if data = data[1:]; p.state >= placed {
			at += number()
			p.at = at
		}
		if p.state == ranked {
			rank += number()
			p.state, p.rank = placed, rank
		}
		sound, c.places = sound && p.at >= 0 && p.state <= placed, append(c.places, p)
	}
	if sound && count > 0 && len(data) > 0 {
		return cursor{}, kafkaerr.New(kerr.LeaderNotAvailable, "the cursor has more partitions than this broker knows topic %q to have; try again", t.name)
	}
	if !sound || count != 0 || len(data) > 0 || c.origin.value < 0 || c.scanned < 0 || c.scanned > math.MaxInt64/2 {
		return cursor{}, errBadCursor
	}
	// Every record of a partition that has been added is newer than the cursor.
	for !c.chosen && len(c.places) < len(t.leaders) {
		c.places = append(c.places, place{state: placed, rank: noRank})
	}
	return c, nil
}
