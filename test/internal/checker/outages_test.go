package checker

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/test/internal/history"
)

func TestAnOutageExcusesOnlyTheLossOfUnsyncedRecords(t *testing.T) {
	unsynced := events{{Kind: history.Topic, Topic: kept.Topic, Unsynced: true}}
	outage, recovered := events{{Kind: history.Outage}}, events{{Kind: history.Recovered}}
	before := join(wrote(kept, "a", 0, ""), wrote(kept, "b", 1, ""), read(kept, "ab"), logEnd(1, 2))
	lost := join(unsynced, before, outage, logEnd(2, 0), recovered)
	x, y := wrote(kept, "x", 0, ""), wrote(kept, "y", 1, "")
	notices := events{{Kind: history.Problem, Name: "loss", Client: "reader", Partition: kept}}

	for name, c := range map[string]struct {
		history events
		want    []Anomaly
	}{
		"lost, and the offsets reused": {join(lost, x, notices, read(kept, "x"), final(kept, "x")), nil},
		"sent during the outage":       {join(unsynced, outage, x, recovered, wrote(kept, "y", 0, ""), final(kept, "y")), nil},
		"two outages":                  {join(lost, x, read(kept, "x"), outage, recovered, notices, wrote(kept, "y", 0, ""), final(kept, "y")), nil},
		"a topic that syncs":           {join(before, outage, recovered, final(kept, "a")), []Anomaly{Lost, LogBackwards}},
		"no outage":                    {join(unsynced, before, notices, final(kept, "a")), []Anomaly{Lost, LogBackwards, "loss"}},
		"lost after the recovery":      {join(lost, x, y, final(kept, "x")), []Anomaly{Lost}},
		"noticed after the recovery":   {join(lost, x, read(kept, "x"), notices, final(kept, "x")), []Anomaly{"loss"}},
		"read twice afterwards":        {join(lost, x, read(kept, "x"), read(kept, "x"), final(kept, "x")), []Anomaly{Reordered}},
		"the end falls afterwards":     {join(lost, logEnd(2, 1), logEnd(3, 0)), []Anomaly{LogBackwards}},
		"never sent":                   {join(lost, final(kept, "aq")), []Anomaly{Phantom}},
		"the replicas fork":            {join(lost, replica(kept, "ab"), replica(kept, "ax")), []Anomaly{ReplicasDiffer}},
	} {
		assert.ElementsMatch(t, c.want, anomalies(join(opening, pulse, healed, pulse, c.history)), name)
	}
}
