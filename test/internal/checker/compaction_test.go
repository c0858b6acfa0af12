package checker

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/test/internal/history"
)

func TestAWriteInDoubtReplacesOnlyWhatItMayFollow(t *testing.T) {
	a, z := keyed("a", 1, false), wrote(compacted, "z", 3, "")
	tombstone, ofAnother, withAcks1 := keyed("t", 0, true)[:1], keyed("t", 0, true)[:1], keyed("t", 0, true)[:1]
	ofAnother[0].Client, withAcks1[0].LeaderAck = "another", true
	unsynced := events{{Kind: history.Topic, Topic: compacted.Topic, Cleanup: history.Compact, Unsynced: true}}
	outage, recovered := events{{Kind: history.Outage}}, events{{Kind: history.Recovered}}
	revocable, onlyZ := join(unsynced, outage, keyed("r", 0, false), recovered), join(z, final(compacted, "...z"))

	for name, c := range map[string]struct {
		history events
		want    []Anomaly
	}{
		"a later tombstone":               {join(a, tombstone, onlyZ), nil},
		"an earlier tombstone":            {join(tombstone, a, onlyZ), []Anomaly{Lost}},
		"one before and one after":        {join(tombstone, a, keyed("u", 0, true)[:1], onlyZ), nil},
		"that of another producer":        {join(ofAnother, a, onlyZ), nil},
		"one that is not idempotent":      {join(withAcks1, a, onlyZ), nil},
		"an earlier revocable write":      {join(revocable, a, onlyZ), []Anomaly{Lost}},
		"that is still there":             {join(revocable, a, z, final(compacted, "r..z")), []Anomaly{Lost}},
		"that is there at a later offset": {join(revocable, a, z, final(compacted, "..rz")), nil},
		"whose offset was taken back":     {join(unsynced, keyed("r", 2, false), outage, recovered, a, onlyZ), []Anomaly{Lost}},
	} {
		assert.ElementsMatch(t, c.want, anomalies(join(opening, pulse, healed, pulse, c.history)), name)
	}
}
