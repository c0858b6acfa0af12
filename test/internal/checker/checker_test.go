package checker

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/test/internal/history"
)

type (
	event  = history.Event
	events = []history.Event
)

var (
	kept      = history.Partition{Topic: "kept"}
	other     = history.Partition{Topic: "kept", Index: 1}
	compacted = history.Partition{Topic: "compacted"}
	expiring  = history.Partition{Topic: "expiring"}
)

func send(p history.Partition, value, txn string) event {
	return event{Kind: history.Send, Client: "producer", Partition: p, Value: value, Txn: txn}
}

func ack(p history.Partition, value string, offset int64) event {
	return event{Kind: history.Ack, Partition: p, Value: value, Offset: offset}
}

func wrote(p history.Partition, value string, offset int64, txn string) events {
	return events{send(p, value, txn), ack(p, value, offset)}
}

func leaderAcked(value string, offset int64) events {
	written := wrote(kept, value, offset, "")
	written[0].LeaderAck = true
	return written
}

func keyed(value string, offset int64, tombstone bool) events {
	written := wrote(compacted, value, offset, "")
	written[0].Key, written[0].Tombstone = "k", tombstone
	return written
}

func derived(value string, offset int64, input string) events {
	written := wrote(other, value, offset, value)
	written[0].Input, written[0].Group = input, "g"
	return append(written, commit(value)...)
}

func commit(txn string) events {
	return events{{Kind: history.Committing, Txn: txn}, {Kind: history.Committed, Txn: txn}}
}

// records has a letter for the value at each offset, or a dot.
func records(layout string) []history.Record {
	var all []history.Record
	for offset, value := range layout {
		if value != '.' {
			all = append(all, history.Record{Offset: int64(offset), Value: string(value)})
		}
	}
	return all
}

func read(p history.Partition, layout string) events {
	return events{{Kind: history.Read, Client: "reader", Group: "g", Partition: p, Records: records(layout)}}
}

func final(p history.Partition, layout string) events {
	return events{{Kind: history.FinalLog, Partition: p, Records: records(layout)}, {Kind: history.Replica, Partition: p}}
}

// replica has a letter for the key at each offset, a capital for a tombstone, or a dot.
func replica(p history.Partition, layout string) events {
	e := event{Kind: history.Replica, Partition: p, Offset: int64(len(layout))}
	for _, r := range records(layout) {
		letter := r.Value[0]
		e.Entries = append(e.Entries, history.Entry{Offset: r.Offset, Digest: uint32(letter), Key: uint64(letter | 0x20), Tombstone: letter < 'a'})
	}
	return events{e}
}

func offset(kind history.Kind, offset int64) events {
	return events{{Kind: kind, Group: "g", Partition: kept, Offset: offset}}
}

func stored(n int64) events { return join(offset(history.Storing, n), offset(history.Stored, n)) }

// share is an event of the share group "g" in a leader epoch.
func share(kind history.Kind, epoch int32, layout string) events {
	return events{{Kind: kind, Client: "member", Group: "g", Partition: kept, Epoch: epoch, Records: records(layout)}}
}

func acquired(epoch int32, layout string) events {
	return join(share(history.Acquiring, epoch, ""), share(history.Acquired, epoch, layout))
}

// unanswered has share fetches that begin some time after the other events, and get no answer.
func unanswered(count int, after time.Duration) events {
	fetch := share(history.Acquiring, 1, "")
	fetch[0].Time = fetch[0].Time.Add(after)
	return slices.Repeat(fetch, count)
}

func logEnd(epoch int32, offset int64) events {
	return events{{Kind: history.LogEnd, Partition: kept, Epoch: epoch, Offset: offset}}
}

func join(parts ...events) events { return slices.Concat(parts...) }

func anomalies(all events) []Anomaly {
	c := New()
	for _, e := range all {
		c.Add(e)
	}
	return slices.Collect(maps.Keys(c.Finish().Violations))
}

var (
	pulse   = events{{Kind: history.LogEnd, Client: "watcher", Partition: history.Partition{Topic: "idle"}}}
	healed  = events{{Kind: history.Healed}}
	opening = events{
		{Kind: history.Workload, Client: "watcher"},
		{Kind: history.Topic, Topic: compacted.Topic, Cleanup: history.Compact},
		{Kind: history.Topic, Topic: expiring.Topic, Cleanup: history.Expire},
	}
)

func TestEachAnomalyIsFoundAndNothingElse(t *testing.T) {
	a, b := wrote(kept, "a", 0, ""), wrote(kept, "b", 1, "")
	pair := join(a, wrote(kept, "x", 1, "t"), wrote(other, "y", 0, "t"), wrote(other, "z", 1, ""))
	inDoubt, aborted := events{{Kind: history.Committing, Txn: "t"}}, events{{Kind: history.Aborted, Txn: "t"}}
	neither, both := join(final(kept, "a"), final(other, ".z")), join(final(kept, "ax"), final(other, "yz"))
	dirtyRead := read(kept, "ax")
	dirtyRead[0].Uncommitted = true
	retainsTwo := events{{Kind: history.Topic, Topic: expiring.Topic, Cleanup: history.Expire, Retained: 2}}
	fromStart := events{{Kind: history.Seek, Client: "reader", Partition: compacted}}
	x, y := leaderAcked("x", 1), leaderAcked("y", 2)
	planning, planned := events{{Kind: history.Planning}}, events{{Kind: history.Planned}}
	consumed := join(a, b, read(kept, "ab"), final(kept, "ab"))
	queued, acceptedA := join(a, b, final(kept, "ab"), acquired(1, "ab")), share(history.Accepted, 1, "a")
	onlyA, passed := join(queued, share(history.Accepting, 1, "a"), acceptedA), offset(history.FinalOffset, 2)

	for name, c := range map[string]struct {
		history events
		want    []Anomaly
	}{
		"all is well":               {consumed, nil},
		"acknowledged and lost":     {join(a, b, final(kept, "a")), []Anomaly{Lost}},
		"read and lost":             {join(a, events{send(kept, "b", "")}, read(kept, "ab"), final(kept, "a")), []Anomaly{Lost}},
		"never acknowledged":        {join(a, events{send(kept, "b", "")}, final(kept, "a")), nil},
		"written twice":             {join(a, b, final(kept, "aba")), []Anomaly{Duplicate}},
		"written out of order":      {join(wrote(kept, "a", 1, ""), wrote(kept, "b", 0, ""), final(kept, "ba")), []Anomaly{Reordered}},
		"read twice":                {join(consumed, read(kept, ".b")), []Anomaly{Reordered}},
		"read again after a seek":   {join(consumed, events{{Kind: history.Seek, Client: "reader"}}, read(kept, ".b")), nil},
		"passed over":               {join(a, b, wrote(kept, "c", 2, ""), read(kept, "a.c"), final(kept, "abc")), []Anomaly{Skipped}},
		"overwritten":               {join(a, wrote(kept, "b", 0, ""), final(kept, "b")), []Anomaly{Conflict, Lost}},
		"never sent":                {join(a, final(kept, "aq")), []Anomaly{Phantom}},
		"sent to another partition": {join(a, events{send(other, "q", "")}, final(kept, "aq")), []Anomaly{Phantom}},
		"no final read":             {a, []Anomaly{Incomplete}},
		"a problem of the run":      {events{{Kind: history.Problem, Name: "crash"}}, []Anomaly{"crash"}},

		"acquired again, not accepted":  {join(queued, acceptedA, acquired(2, ".b")), nil},
		"acquired again once accepted":  {join(queued, acceptedA, acquired(1, "a")), []Anomaly{Redelivered}},
		"acquired from a new leader":    {join(queued, acceptedA, acquired(2, "a")), []Anomaly{Redelivered}},
		"acquired from a deposed one":   {join(queued, acceptedA, acquired(0, "a")), nil},
		"acquired while being accepted": {join(queued, share(history.Acquiring, 1, ""), acceptedA, share(history.Acquired, 1, "a")), nil},
		"never acquired":                {join(a, b, final(kept, "ab"), acquired(1, ".b"), share(history.Accepting, 1, ".b"), passed), []Anomaly{Skipped}},

		"released and dropped":          {join(onlyA, passed), []Anomaly{Skipped}},
		"released and not yet passed":   {join(onlyA, offset(history.FinalOffset, 1)), nil},
		"released and accepted later":   {join(onlyA, acquired(1, ".b"), share(history.Accepting, 1, ".b"), passed), nil},
		"an acceptance arrives late":    {join(onlyA, share(history.Accepting, 1, ".b"), acquired(0, ".b"), passed), nil},
		"at the delivery limit":         {join(onlyA, unanswered(DeliveryLimit-1, time.Second), passed), nil},
		"below the delivery limit":      {join(onlyA, unanswered(DeliveryLimit-2, time.Second), passed), []Anomaly{Skipped}},
		"answers are lost much later":   {join(onlyA, unanswered(DeliveryLimit, time.Hour), passed), []Anomaly{Skipped}},
		"empty answers are no delivery": {join(onlyA, slices.Repeat(acquired(1, ""), DeliveryLimit), passed), []Anomaly{Skipped}},

		"acks=1 kept":                       {join(a, x, y, final(kept, "axy")), nil},
		"acks=1 lost, its offset reused":    {join(a, x, b, final(kept, "ab")), nil},
		"acks=1 from a deposed leader":      {join(a, b, read(kept, "ab"), x, final(kept, "ab")), nil},
		"acks=1 read before its ack":        {join(a, x[:1], read(kept, "ax"), x[1:], final(kept, "ax")), nil},
		"acks=1 read and lost":              {join(a, x, read(kept, "ax"), final(kept, "a")), []Anomaly{Lost}},
		"acks=1 read, its offset reused":    {join(a, x, read(kept, "ax"), b, final(kept, "ab")), []Anomaly{Conflict, Lost}},
		"acks=1 twice":                      {join(a, x, final(kept, "axx")), []Anomaly{Duplicate}},
		"acks=1 at another offset":          {join(a, x, final(kept, "a.x")), []Anomaly{Duplicate}},
		"acks=1 out of order":               {join(a, y, x, final(kept, "axy")), []Anomaly{Reordered}},
		"acks=1 lost, and a lower offset":   {join(a, y, x, final(kept, "ax")), nil},
		"acks=1 kept by a planned move":     {join(a, planning, x, read(kept, "ax"), planned, final(kept, "ax")), nil},
		"acks=1 lost in a planned move":     {join(a, planning, x, b, planned, final(kept, "ab")), []Anomaly{Lost}},
		"acks=1 lost after a planned move":  {join(a, planning, x, planned, b, final(kept, "ab")), nil},
		"acks=1 sent before a planned move": {join(a, x, planning, b, planned, final(kept, "ab")), nil},
		"acks=1 lost as a plan fails":       {join(a, planning, x, b, planning, planned, final(kept, "ab")), nil},
		"planned without planning":          {planned, []Anomaly{Incomplete}},

		"committed":              {join(pair, commit("t"), both), nil},
		"committed and lost":     {join(pair, commit("t"), neither), []Anomaly{Lost}},
		"aborted":                {join(pair, dirtyRead, aborted, neither), nil},
		"aborted and visible":    {join(pair, aborted, both), []Anomaly{AbortedRead}},
		"read before the commit": {join(pair, read(kept, "ax"), commit("t"), both), []Anomaly{AbortedRead}},
		"read and then aborted":  {join(pair, inDoubt, read(kept, "ax"), aborted, neither), []Anomaly{AbortedRead, Lost, Torn}},
		"in doubt and absent":    {join(pair, inDoubt, neither), nil},
		"in doubt and present":   {join(pair, inDoubt, both), nil},
		"in doubt and torn":      {join(pair, inDoubt, final(kept, "ax"), final(other, ".z")), []Anomaly{Torn}},

		"compacted":               {join(keyed("a", 0, false), keyed("b", 1, false), final(compacted, ".b")), nil},
		"an older value stays":    {join(keyed("a", 0, false), keyed("b", 1, false), final(compacted, "a")), []Anomaly{Lost}},
		"deleted":                 {join(keyed("a", 0, false), keyed("b", 1, true), wrote(compacted, "z", 2, ""), final(compacted, "..z")), nil},
		"back from the dead":      {join(keyed("a", 0, false), keyed("b", 1, true), final(compacted, "a")), []Anomaly{Lost}},
		"expired":                 {join(wrote(expiring, "a", 0, ""), wrote(expiring, "b", 1, ""), final(expiring, ".b")), nil},
		"expired too much":        {join(retainsTwo, wrote(expiring, "a", 0, ""), wrote(expiring, "b", 1, ""), final(expiring, ".b")), []Anomaly{Lost}},
		"compacted on one leader": {join(keyed("a", 0, false), keyed("b", 1, false), fromStart, read(compacted, ".b"), final(compacted, "ab")), nil},
		"a key's value is unread": {join(keyed("a", 0, false), wrote(compacted, "z", 1, ""), fromStart, read(compacted, ".z"), final(compacted, "az")), []Anomaly{Skipped}},
		"expired out of turn":     {join(wrote(expiring, "a", 0, ""), wrote(expiring, "b", 1, ""), final(expiring, "a")), []Anomaly{Lost}},
		"expired during the read": {join(wrote(expiring, "a", 0, ""), wrote(expiring, "b", 1, ""), wrote(expiring, "c", 2, ""), final(expiring, "a.c")), nil},

		"a new leader ends lower":   {join(logEnd(1, 5), logEnd(2, 4)), []Anomaly{LogBackwards}},
		"a deposed leader answers":  {join(logEnd(2, 5), logEnd(1, 4)), nil},
		"the final end is lower":    {join(logEnd(1, 5), replica(kept, "ab")), []Anomaly{LogBackwards}},
		"a commit is forgotten":     {join(stored(1), stored(2), offset(history.Fetched, 1)), []Anomaly{GroupBackwards}},
		"all commits are forgotten": {join(stored(1), offset(history.Fetched, -1)), []Anomaly{GroupBackwards}},
		"a failed commit is late":   {join(offset(history.Storing, 1), stored(2), offset(history.Fetched, 1)), nil},
		"an offset from nowhere":    {join(stored(1), offset(history.Fetched, 7)), []Anomaly{Phantom}},
		"a group commits unread":    {join(a, b, read(kept, "a"), final(kept, "ab"), offset(history.FinalOffset, 2)), []Anomaly{Skipped}},

		"derived once":           {join(consumed, derived("x", 0, "a"), final(other, "x"), offset(history.FinalOffset, 1)), nil},
		"derived twice":          {join(consumed, derived("x", 0, "a"), derived("y", 1, "a"), final(other, "xy"), offset(history.FinalOffset, 1)), []Anomaly{NotExactlyOnce}},
		"an offset, no output":   {join(consumed, derived("x", 0, "a"), final(other, "x"), offset(history.FinalOffset, 2)), []Anomaly{NotExactlyOnce}},
		"an output, no offset":   {join(consumed, derived("x", 0, "a"), final(other, "x"), offset(history.FinalOffset, -1)), []Anomaly{NotExactlyOnce}},
		"replicas agree":         {join(replica(kept, "abc"), replica(kept, "abc")), nil},
		"replicas fork":          {join(replica(kept, "abc"), replica(kept, "abd")), []Anomaly{ReplicasDiffer}},
		"a replica is short":     {join(replica(kept, "abc"), replica(kept, "ab.")), []Anomaly{ReplicasDiffer}},
		"a replica has a hole":   {join(replica(expiring, "abc"), replica(expiring, "a.c")), []Anomaly{ReplicasDiffer}},
		"one has expired more":   {join(replica(expiring, "abc"), replica(expiring, "..c")), nil},
		"one has compacted more": {join(replica(compacted, "abaB"), replica(compacted, "..a.")), nil},
		"one missed a tombstone": {join(replica(compacted, "..a."), replica(compacted, ".ba.")), []Anomaly{ReplicasDiffer}},
	} {
		assert.ElementsMatch(t, c.want, anomalies(join(opening, pulse, healed, pulse, c.history)), name)
	}
}

func TestARunThatAchievesNothingFails(t *testing.T) {
	for name, all := range map[string]events{
		"empty":            nil,
		"idle until heal":  join(opening, healed, pulse),
		"stuck after heal": join(opening, pulse, healed),
		"cut short":        join(opening, pulse),
	} {
		assert.Equal(t, []Anomaly{NoProgress}, anomalies(all), name)
	}
}

func TestAClientMustKeepWorkingUnderTheFaults(t *testing.T) {
	began := time.Now()
	fault := events{{Kind: history.Fault, Name: "kill", Time: began}}
	healedLater := events{{Kind: history.Healed, Time: began.Add(grace + 100*perRecord)}}
	busy := slices.Repeat(pulse, 100)
	assert.Empty(t, anomalies(join(opening, fault, busy, healedLater, pulse)))
	stretched := events{{Kind: history.Workload, Client: "watcher", Stretch: 4}}
	assert.Empty(t, anomalies(join(stretched, fault, busy[:25], healedLater, pulse)))

	uncommitted := join(wrote(kept, "a", 0, ""), read(kept, "a"), final(kept, "a"))
	for name, all := range map[string]events{
		"only before the faults":       join(opening, busy, fault, healedLater, busy),
		"too little even if stretched": join(stretched, fault, busy[:24], healedLater, busy),
		"hardly under them":            join(opening, fault, busy[1:], healedLater, busy),
	} {
		assert.Equal(t, []Anomaly{LittleProgress}, anomalies(all), name)
	}
	neverCommits := join(opening, events{{Kind: history.Workload, Client: "reader"}}, pulse, uncommitted, healed, pulse, events{{Kind: history.LogEnd, Client: "reader"}})
	assert.Equal(t, []Anomaly{NoProgress}, anomalies(neverCommits))
}
