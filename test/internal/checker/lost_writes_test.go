package checker

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/test/internal/history"
)

func TestARepairMayGiveUpOnlyWhatIsNotCommitted(t *testing.T) {
	a, b := wrote(kept, "a", 0, ""), wrote(kept, "b", 1, "")
	givenUp := func(p history.Partition, offset int64) events {
		return events{{Kind: history.GivenUp, Partition: p, Offset: offset}}
	}
	repair, gap := givenUp(kept, 1), join(wrote(kept, "c", 2, ""), final(kept, "a.c")[:1], replica(kept, "a.c"))

	for name, c := range map[string]struct {
		history events
		want    []Anomaly
	}{
		"never acknowledged":         {join(a, b[:1], repair, gap), nil},
		"acknowledged to a retry":    {join(a, b[:1], repair, b[1:], gap), nil},
		"listed by two repairs":      {join(a, b[:1], repair, b[1:], repair, gap), nil},
		"acknowledged before":        {join(a, b, repair, gap), []Anomaly{Lost}},
		"read before":                {join(a, b[:1], read(kept, "ab"), repair, gap), []Anomaly{Lost}},
		"below a listed end":         {join(a, b[:1], logEnd(0, 2), repair, b[1:], gap), []Anomaly{Lost}},
		"below the high watermark":   {join(a, b[:1], committed("ab"), repair, b[1:], gap), []Anomaly{Lost}},
		"above the high watermark":   {join(a, b[:1], committed("a"), repair, b[1:], gap), nil},
		"read afterwards":            {join(a, b[:1], repair, read(kept, "ab"), gap), []Anomaly{Lost}},
		"sent afterwards":            {join(a, repair, b, gap), []Anomaly{Lost}},
		"committed, but superseded":  {join(keyed("a", 0, false), keyed("b", 1, false), givenUp(compacted, 0), final(compacted, ".b")), nil},
		"committed, but not removed": {join(a, b, repair, final(kept, "ab")), nil},
	} {
		assert.ElementsMatch(t, c.want, anomalies(join(opening, pulse, healed, pulse, c.history)), name)
	}
}
