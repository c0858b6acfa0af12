package checker

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/test/internal/history"
)

// A part adds to an observation of the partition kept.
type part func(*history.Observation)

var keptID = history.PartitionID{Partition: kept, TopicID: "id"}

func seen(parts ...part) events {
	var o history.Observation
	for _, add := range parts {
		add(&o)
	}
	return events{{Kind: history.Observed, Observation: &o}}
}

// process 21 is the second one of broker 1.
func process(serial int) history.Process {
	return history.Process{Broker: int32(serial % 10), Serial: uint32(serial)}
}

// state has the replicas 1, 2 and 3. The first of the ISR leads.
func state(epoch int32, isr []int32, changes ...func(*history.PartitionState)) part {
	s := history.PartitionState{ID: keptID, Replicas: []int32{1, 2, 3}, ISR: isr, MinISR: 2, Leader: -1, Epoch: epoch}
	if len(isr) > 0 {
		s.Leader = isr[0]
	}
	for _, change := range changes {
		change(&s)
	}
	return func(o *history.Observation) { o.Partitions = append(o.Partitions, s) }
}

func in(brokers ...int32) []int32 { return brokers }

func eligible(brokers ...int32) func(*history.PartitionState) {
	return func(s *history.PartitionState) { s.ELR = brokers }
}

func isUnsynced(s *history.PartitionState)  { s.Unsynced = true }
func isCompacted(s *history.PartitionState) { s.Compacted = true }
func isExpiring(s *history.PartitionState)  { s.Expiring = true }
func needsOne(s *history.PartitionState)    { s.MinISR = 1 }

// entries has a letter for the key at each offset, a capital for a tombstone, a digit for a record of a
// transaction, + and - for its markers, and anything else for no record.
func entries(layout string) (all []history.Entry) {
	for offset, c := range layout {
		e := history.Entry{Offset: int64(offset), Digest: uint32(c), Key: uint64(c | 0x20), Tombstone: 'A' <= c && c <= 'Z'}
		e.Marker = map[rune]history.Kind{'+': history.Committed, '-': history.Aborted}[c]
		if e.Hidden = e.Marker != "" || '0' <= c && c <= '9'; e.Hidden || e.Tombstone || 'a' <= c && c <= 'z' {
			all = append(all, e)
		}
	}
	return all
}

// holds gives a whole log. An underscore is below its start, and a question mark cannot be read.
func holds(serial int, layout string, changes ...func(*history.LogState)) part {
	s := history.LogState{ID: keptID, Process: process(serial), BrokerEpoch: int64(serial), End: int64(len(layout)), Entries: entries(layout)}
	for offset, c := range layout {
		switch c {
		case '_':
			s.Start++
		case '?':
			s.Unread = append(s.Unread, history.Range{From: int64(offset), To: int64(offset + 1)})
		}
	}
	for _, change := range changes {
		change(&s)
	}
	return func(o *history.Observation) { o.Logs = append(o.Logs, s) }
}

// from gives only the end of a log.
func from(offset int64) func(*history.LogState) {
	return func(s *history.LogState) { s.From, s.Entries = offset, s.Entries[offset:] }
}

func leads(serial int, epoch int32, highWatermark int64, began bool) part {
	l := history.Leader{ID: keptID, Process: process(serial), Epoch: epoch, HighWatermark: highWatermark, Began: began}
	return func(o *history.Observation) { o.Leaders = append(o.Leaders, l) }
}

func end(serials ...int) part {
	return func(o *history.Observation) {
		for _, serial := range serials {
			o.Ended = append(o.Ended, process(serial))
		}
	}
}

func fault(kind history.Kind, brokers ...int32) (all events) {
	for _, broker := range brokers {
		all = append(all, event{Kind: kind, Broker: broker})
	}
	return all
}

// committed has all three replicas in sync, and broker 1 leading.
func committed(layout string, changes ...func(*history.PartitionState)) events {
	return seen(state(0, in(1, 2, 3), changes...), holds(1, layout), holds(2, layout), holds(3, layout), leads(1, 0, int64(len(layout)), true))
}

func view(broker int32, layout string) events {
	return events{{Kind: history.View, Partition: kept, Name: keptID.TopicID, Broker: broker, Offset: int64(len(layout)), Entries: entries(layout)}}
}

func checkEach(t *testing.T, tests map[string]observed) {
	t.Helper()
	for name, test := range tests {
		c := New()
		for _, e := range test.events {
			c.Add(e)
		}
		var want []Anomaly
		if test.want != "" {
			want = []Anomaly{test.want}
		}
		assert.Equal(t, want, slices.Collect(maps.Keys(c.Report().Violations)), "%s\n%s", name, c.Report())
	}
}

type observed struct {
	events events
	want   Anomaly
}

func TestMetadataAndControllersAreUnique(t *testing.T) {
	applied := func(serial int, cluster string, version uint64, digest uint32) part {
		return func(o *history.Observation) {
			o.Metadata = append(o.Metadata, history.Metadata{Process: process(serial), Cluster: cluster, Version: version, Digest: digest})
		}
	}
	controls := func(serial int, cluster string, term uint64) part {
		return func(o *history.Observation) {
			o.Controllers = append(o.Controllers, history.Controller{Process: process(serial), Cluster: cluster, Term: term})
		}
	}
	checkEach(t, map[string]observed{
		"equal":                    {seen(applied(1, "c", 5, 1), applied(2, "c", 5, 1), applied(3, "c", 4, 2)), ""},
		"different":                {join(seen(applied(1, "c", 5, 1)), seen(applied(2, "c", 5, 2))), MetadataDiffers},
		"after a quorum recovery":  {seen(applied(1, "c", 5, 1), applied(2, "d", 5, 2), controls(1, "c", 2), controls(2, "d", 2)), ""},
		"one after the other":      {seen(controls(1, "c", 2), controls(1, "c", 2), controls(2, "c", 3)), ""},
		"two in a term":            {seen(controls(1, "c", 2), controls(2, "c", 2)), TwoControllers},
		"a restart resumes a term": {seen(controls(1, "c", 2), controls(21, "c", 2)), TwoControllers},
	})
}

func TestLeadersAgreeOnWhatIsCommitted(t *testing.T) {
	ab := committed("ab")
	checkEach(t, map[string]observed{
		"a failover":                    {join(ab, seen(state(1, in(2, 3)), leads(2, 1, 1, true)), seen(leads(2, 1, 2, false))), ""},
		"two brokers in an epoch":       {join(ab, seen(leads(2, 0, 2, true))), TwoLeaders},
		"a restart resumes an epoch":    {join(ab, seen(end(1)), seen(leads(21, 0, 2, true))), TwoLeaders},
		"one process resumes an epoch":  {join(ab, seen(leads(1, 0, 2, true))), TwoLeaders},
		"the high watermark falls":      {join(ab, seen(leads(1, 0, 1, false))), WatermarkFell},
		"an uncommitted record changes": {join(ab, seen(holds(1, "abc")), seen(state(1, in(2, 3)), holds(2, "abd"), holds(3, "abd"), leads(2, 1, 3, true))), ""},
		"a deposed leader commits": {
			join(ab, seen(state(1, in(2, 3)), holds(2, "abd"), holds(3, "abd"), leads(2, 1, 3, true)), seen(holds(1, "abc"), leads(1, 0, 3, false))), Conflict,
		},
		"a record that is read late": {join(ab, seen(holds(1, "ab?"), holds(2, "abd"), holds(3, "abd"), leads(1, 0, 3, false)), seen(holds(1, "abc"))), ElectableLacks},
	})
}

func TestAMirrorGivesUpOnlyWhatItIsToldTo(t *testing.T) {
	cut := join(committed("abc"), seen(state(1, in(1, 2, 3), func(s *history.PartitionState) { s.TruncatedIn, s.TruncatedTo = 1, 1 })))
	checkEach(t, map[string]observed{
		"other records take the offsets":  {join(cut, seen(holds(1, "ad"), holds(2, "ad"), holds(3, "ad"), leads(1, 1, 2, true))), ""},
		"the old leader has not heard":    {join(cut, seen(holds(2, "a"), leads(1, 0, 3, false))), ""},
		"a record below the cut goes too": {join(cut, seen(holds(2, ""))), ElectableLacks},
		"a follower keeps the old ones":   {join(cut, seen(holds(1, "ad"), holds(2, "ad"), leads(1, 1, 2, true))), ElectableLacks},
	})
}

func TestAnElectableReplicaHasEveryCommittedRecord(t *testing.T) {
	ab := committed("ab")

	checkEach(t, map[string]observed{
		"all have the next":          {join(ab, seen(holds(1, "abc", from(2)), holds(2, "abc", from(2)), holds(3, "abc", from(1)), leads(1, 0, 3, false))), ""},
		"one lacks the next":         {join(ab, seen(holds(1, "abc"), holds(2, "abc"), leads(1, 0, 3, false))), ElectableLacks},
		"it has left the ISR":        {join(ab, seen(state(0, in(1, 2)), holds(1, "abc"), holds(2, "abc"), leads(1, 0, 3, false))), ""},
		"it is eligible":             {join(ab, seen(state(0, in(1), eligible(2)), holds(1, "abc"), leads(1, 0, 3, false))), ElectableLacks},
		"it joins too early":         {join(ab, seen(state(0, in(1, 2)), holds(3, "a")), seen(state(0, in(1, 2, 3)))), ElectableLacks},
		"it truncates":               {join(ab, seen(holds(2, "a", from(1)))), ElectableLacks},
		"it has another record":      {join(ab, seen(holds(2, "ax"))), ElectableLacks},
		"it has a gap":               {join(ab, seen(holds(2, ".b"))), ElectableLacks},
		"it deletes a record":        {join(ab, seen(holds(2, "_b", func(s *history.LogState) { s.From, s.Entries = 2, nil }))), ElectableLacks},
		"retention":                  {join(committed("ab", isExpiring), seen(holds(2, "_b"))), ""},
		"it cannot be read":          {join(ab, seen(holds(2, "?b"))), ""},
		"it is known to be corrupt":  {join(ab, seen(holds(2, "a", func(s *history.LogState) { s.Corrupt, s.CorruptFrom = true, 1 }))), ""},
		"it is offline":              {join(ab, seen(holds(2, "", func(s *history.LogState) { s.Offline = true }))), ""},
		"compaction":                 {join(committed("abaB1-2+", isCompacted), seen(holds(2, "..a...2."))), ""},
		"of the latest value":        {join(committed("aba", isCompacted), seen(holds(2, "..a"))), ElectableLacks},
		"for an open transaction":    {join(committed("1+1", isCompacted), seen(holds(2, ".+1"))), ElectableLacks},
		"for an aborted transaction": {join(committed("1+1-", isCompacted), seen(holds(2, ".+1-"))), ElectableLacks},
		"of another kind of topic":   {join(committed("aba"), seen(holds(2, ".ba"))), ElectableLacks},
	})
}

func TestARestartLosesOnlyWhatAFaultMayTake(t *testing.T) {
	flushedOne := seen(holds(3, "ab", func(s *history.LogState) { s.Flushed = 1 }))
	hasGap := func(s *history.LogState) { s.GapUnflushed = true }
	down, returns := seen(end(3)), func(layout string) events { return seen(state(1, in(1, 2)), holds(23, layout)) }
	ab, unsynced, cut := committed("ab"), committed("ab", isUnsynced), fault(history.PowerCut, 3)
	checkEach(t, map[string]observed{
		"a kill":                      {join(unsynced, down, returns("a")), RestartLost},
		"uncommitted records":         {join(ab, seen(holds(3, "abc")), down, returns("ab")), ""},
		"a power cut":                 {join(ab, down, cut, returns("a")), RestartLost},
		"of an unsynced topic":        {join(unsynced, flushedOne, down, cut, returns("a")), ""},
		"of what was flushed":         {join(unsynced, flushedOne, down, cut, returns("")), RestartLost},
		"of a replica that lags":      {join(committed("a"), seen(state(0, in(1, 2)), holds(1, "ab"), holds(2, "ab"), holds(3, "ab", from(1)), leads(1, 0, 2, false)), down, cut, returns("a")), ""},
		"a gap while it catches up":   {join(ab, seen(state(0, in(1, 2)), holds(3, "ab", hasGap)), down, returns("a")), ""},
		"a gap while it is in sync":   {join(ab, seen(holds(3, "ab", hasGap)), down, returns("a")), RestartLost},
		"a lost disk":                 {join(ab, down, fault(history.DataLoss, 3), returns("")), ""},
		"the lost disk of another":    {join(ab, down, fault(history.DataLoss, 2), returns("")), RestartLost},
		"a lost disk that is trusted": {join(ab, down, fault(history.DataLoss, 3), seen(holds(23, ""))), ElectableLacks},
	})
}

func TestALossIsAllowedOnlyIfNothingCouldPreventIt(t *testing.T) {
	ab, unsynced, allDown := committed("ab"), committed("ab", isUnsynced), seen(state(1, nil), end(1, 2, 3))
	cut, wiped := fault(history.PowerCut, 1, 2, 3), fault(history.DataLoss, 1, 2, 3)
	elected := func(layouts ...string) events {
		return seen(state(2, in(1)), holds(21, layouts[0]), holds(22, layouts[1]), holds(23, layouts[2]), leads(21, 2, 0, true))
	}
	goesOn := seen(state(2, in(1, 2)), holds(21, "ax"), holds(22, "ax"), leads(21, 2, 2, false))
	alone := func(changes ...func(*history.PartitionState)) events {
		return join(committed("a", changes...), seen(state(0, in(1), changes...), holds(1, "ab"), leads(1, 0, 2, false)))
	}
	leaderWiped := join(seen(state(1, nil), end(1)), fault(history.DataLoss, 1), seen(holds(21, "")), seen(state(2, in(2))))
	away, asked := seen(state(1, nil, eligible(1))), events{{Kind: history.UncleanElection, Partition: kept}}
	takesOver := seen(state(2, in(2), needsOne), holds(2, "a"), leads(2, 2, 1, true))
	diverges := seen(holds(2, "ax"), leads(2, 2, 2, false))
	checkEach(t, map[string]observed{
		"all lose power":             {join(unsynced, allDown, cut, elected("a", "a", ""), goesOn), ""},
		"one keeps the record":       {join(unsynced, allDown, cut, elected("a", "ab", "")), ElectableLacks},
		"one keeps a part":           {join(unsynced, allDown, cut, elected("", "a", "")), ElectableLacks},
		"one is still down":          {join(unsynced, allDown, cut[:2], seen(state(2, in(1)), holds(21, "a"), holds(22, "a"))), ElectableLacks},
		"all lose their disks":       {join(ab, allDown, wiped, elected("", "", "")), ""},
		"the only copy":              {join(alone(needsOne), leaderWiped), ""},
		"there had to be two":        {join(alone(), leaderWiped), ElectableLacks},
		"an unclean election":        {join(alone(needsOne), away, asked, takesOver, diverges), ""},
		"that the topic allows":      {join(alone(needsOne), seen(state(1, nil, eligible(1), func(s *history.PartitionState) { s.Unclean = true })), takesOver), ""},
		"that nobody asked for":      {join(alone(needsOne), away, takesOver), ElectableLacks},
		"that was asked for earlier": {join(asked, committed("a"), asked, seen(state(0, in(1, 2, 3))), alone(needsOne)[1:], away, takesOver), ElectableLacks},
		"the old leader goes on":     {join(alone(needsOne), away, asked, takesOver, diverges, seen(holds(1, "abc"), leads(1, 0, 3, false))), ""},
		"it excuses nothing later":   {join(alone(needsOne), away, asked, takesOver, diverges, seen(holds(2, "a"))), ElectableLacks},
	})

	written := join(opening, pulse, wrote(kept, "a", 0, ""), wrote(kept, "b", 1, ""), logEnd(0, 2))
	lost := join(written, unsynced, allDown, cut, elected("a", "a", ""), wrote(kept, "x", 1, ""), wrote(kept, "y", 2, ""), logEnd(0, 2), logEnd(2, 1))
	finalLog := func(layout string) events { return join(healed, pulse, final(kept, layout)[:1], replica(kept, "abc")) }
	assert.Empty(t, anomalies(join(lost, finalLog("axy"))))
	assert.Equal(t, []Anomaly{Lost}, anomalies(join(lost, finalLog(".xy"))), "a record before the loss")
	assert.Equal(t, []Anomaly{Lost}, anomalies(join(lost, finalLog("a.y"))), "a record after the loss")
}

func TestEachReplicaShowsTheCommittedRecordsInTheEnd(t *testing.T) {
	txns, table, viewed := committed("a1+2-"), committed("abaB", isCompacted), events{{Kind: history.Viewed}}
	checkEach(t, map[string]observed{
		"all agree":               {join(txns, view(1, "a1..."), view(2, "a1..."), view(3, "a1..."), viewed), ""},
		"one is missing":          {join(txns, view(1, "a1..."), view(2, "a1..."), viewed), Misplaced},
		"one is not assigned":     {join(txns, view(4, "a1...")), Misplaced},
		"a broker has two":        {join(txns, view(1, "a1..."), view(1, "a1...")), Misplaced},
		"an aborted record":       {join(txns, view(1, "a1.2.")), ViewDiffers},
		"a committed one hidden":  {join(txns, view(1, "a....")), ViewDiffers},
		"another record":          {join(txns, view(1, "b1...")), ViewDiffers},
		"an open transaction":     {join(committed("a1"), view(1, "a")), ViewDiffers},
		"compacted more or less":  {join(table, view(1, "abaB"), view(2, "..aB"), view(3, "..a."), viewed), ""},
		"a deleted key returns":   {join(table, view(1, ".ba.")), ViewDiffers},
		"the latest value hidden": {join(table, view(1, "a..B")), ViewDiffers},
	})
}
