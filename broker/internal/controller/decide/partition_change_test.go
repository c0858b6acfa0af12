package decide

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/metadata"
)

var threeReplicas = []int32{1, 2, 3}

func TestLeadershipScenarios(t *testing.T) {
	type key = metadata.TopicIDPartition
	fenceAll := func(w *fixture) { w.fence(3); w.fence(2); w.fence(1) }
	for name, test := range map[string]struct {
		events func(*fixture, key)
		want   string
	}{
		"a fenced leader is succeeded from the ISR": {
			func(w *fixture, _ key) { w.fence(1) }, "leader 2@1 isr [2 3] eligible []"},
		"replicas that leave below the minimum stay eligible": {
			func(w *fixture, _ key) { fenceAll(w) }, "leader -1@1 isr [] eligible [1 2]"},
		"a replica that left earlier is not elected": {
			func(w *fixture, _ key) { fenceAll(w); w.unfence(3) }, "leader -1@1 isr [] eligible [1 2]"},
		"an eligible replica is elected after a clean restart": {
			func(w *fixture, _ key) { fenceAll(w); w.restart(2, true); w.unfence(2) }, "leader 2@2 isr [2] eligible [1]"},
		"the last in-sync replica is not trusted after a crash": {
			func(w *fixture, _ key) { fenceAll(w); w.restart(1, false); w.unfence(1) }, "leader -1@1 isr [] eligible [2]"},
		"nor with the marker of an earlier stop": {
			func(w *fixture, _ key) {
				stale := w.request(1, nodeOf(1)).Replaces
				fenceAll(w)
				w.restart(1, true)
				request := w.request(1, nodeOf(1))
				request.Registration.CleanEpoch = stale
				w.register(request)
			}, "leader -1@1 isr [] eligible [2]"},
		"unless it flushed all it acknowledged": {
			func(w *fixture, k key) { fenceAll(w); w.restart(1, false, k); w.unfence(1) }, "leader 1@2 isr [1] eligible [2]"},
		"a process never resumes its predecessor's epoch": {
			func(w *fixture, k key) { w.fence(2); w.fence(3); w.restart(1, true); w.unfence(1) }, "leader 1@2 isr [1] eligible [3]"},
		"a restored ISR empties the eligible set": {
			func(w *fixture, k key) {
				w.alterPartition(1, w.isrChange(k, 1))
				w.alterPartition(1, w.isrChange(k, 1, 3))
			}, "leader 1@0 isr [1 3] eligible []"},
		"a stopping leader hands over": {
			func(w *fixture, _ key) { w.stop(1) }, "leader 2@1 isr [2 3] eligible []"},
		"the last in-sync replica leads until it exits": {
			func(w *fixture, _ key) { w.stop(1); w.stop(2); w.stop(3) }, "leader 3@2 isr [3] eligible [2]"},
		"a leader that lost its log gives way to an eligible replica": {
			func(w *fixture, k key) { w.alterPartition(1, w.isrChange(k, 1)); w.lose(1, k) }, "leader 2@1 isr [2] eligible [3]"},
		"fencing a former process spares the present one": {
			func(w *fixture, k key) {
				old := w.process(3)
				w.restart(3, true)
				w.unfence(3)
				w.alterPartition(1, w.isrChange(k, 1, 2, 3))
				Fence(w.Draft, old)
			}, "leader 1@0 isr [1 2 3] eligible []"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t, 3)
			k := w.partitionOn(threeReplicas)
			test.events(w, k)
			require.Equal(t, test.want, w.show(k))
		})
	}
}

func TestAnISRExpansionIsDeclinedButAlwaysSettled(t *testing.T) {
	for name, test := range map[string]struct {
		spoil     func(*fixture, *metadata.ISRChange)
		epochRise int32
	}{
		"the follower restarted":     {func(w *fixture, _ *metadata.ISRChange) { w.restart(3, false); w.unfence(3) }, 1},
		"the follower is fenced":     {func(w *fixture, _ *metadata.ISRChange) { w.fence(3) }, 1},
		"the follower stops":         {func(w *fixture, _ *metadata.ISRChange) { w.stop(3) }, 1},
		"no broker epoch":            {func(_ *fixture, c *metadata.ISRChange) { c.Members[2].BrokerEpoch = 0 }, 1},
		"without the leader":         {func(_ *fixture, c *metadata.ISRChange) { c.Members = c.Members[1:] }, 1},
		"a member twice":             {func(_ *fixture, c *metadata.ISRChange) { c.Members[1] = c.Members[2] }, 1},
		"not a replica":              {func(w *fixture, c *metadata.ISRChange) { *c = w.isrChange(c.Key, 1, 2, 4) }, 1},
		"the follower's log is lost": {func(w *fixture, c *metadata.ISRChange) { w.lose(3, c.Key) }, 0},
		"another leader epoch":       {func(_ *fixture, c *metadata.ISRChange) { c.LeaderEpoch++ }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t, 4)
			key := w.partitionOn(threeReplicas)
			w.alterPartition(1, w.isrChange(key, 1, 2))
			change := w.isrChange(key, 1, 2, 3)
			test.spoil(w, &change)
			epoch := w.image.Partition(key).PartitionEpoch
			w.alterPartition(1, change, change)
			require.Equal(t, []int32{1, 2}, w.image.Partition(key).ISR)
			require.Equal(t, epoch+test.epochRise, w.image.Partition(key).PartitionEpoch)
		})
	}
}

func TestOnlyTheLeadersPresentProcessChangesAnISR(t *testing.T) {
	w := newFixture(t, 3)
	key := w.partitionOn(threeReplicas)
	change := w.isrChange(key, 1, 2)
	change.Members[1].BrokerEpoch = 0 // a present member that has not fetched yet
	w.alterPartition(2, change)
	_, err := AlterPartition(w.Draft, Report[metadata.ISRChange]{BrokerIDAndEpoch{1, 99}, []metadata.ISRChange{change}})
	require.ErrorIs(t, err, kerr.StaleBrokerEpoch)
	require.Equal(t, threeReplicas, w.image.Partition(key).ISR)
	w.alterPartition(1, change)
	require.Equal(t, []int32{1, 2}, w.image.Partition(key).ISR)
}

func TestElectingTheLongestLog(t *testing.T) {
	type ends = map[int32]metadata.LogEnd
	short, long := metadata.LogEnd{LastEpoch: 1, Offset: 5}, metadata.LogEnd{LastEpoch: 1, Offset: 9}
	nothing := func(*fixture, []LogEndQuery) {}
	for name, test := range map[string]struct {
		ends    ends
		unclean string
		then    func(*fixture, []LogEndQuery)
		want    int32
	}{
		"by offset":                  {ends{1: short, 2: long, 3: short}, "false", nothing, 2},
		"by epoch first":             {ends{1: long, 2: long, 3: {LastEpoch: 2, Offset: 1}}, "false", nothing, 3},
		"earlier damage wins a tie":  {ends{1: {LastEpoch: 1, Offset: 9, Corrupt: true, CorruptOffset: 5}, 2: {LastEpoch: 1, Offset: 9, Corrupt: true, CorruptOffset: 2}, 3: {LastEpoch: 1}}, "false", nothing, 2},
		"damage loses a tie":         {ends{1: {LastEpoch: 1, Offset: 9, Corrupt: true}, 2: long, 3: long}, "false", nothing, 2},
		"every replica must answer":  {ends{1: short, 2: long}, "false", nothing, metadata.NoBroker},
		"a fenced one is waited for": {ends{1: short, 2: long}, "false", func(w *fixture, _ []LogEndQuery) { w.fence(3) }, metadata.NoBroker},
		"unless the topic says not":  {ends{1: short, 2: long}, "true", func(w *fixture, _ []LogEndQuery) { w.fence(3) }, 2},
		"a restart voids an answer": {ends{1: short, 2: long, 3: short}, "false",
			func(w *fixture, _ []LogEndQuery) { w.restart(2, false); w.unfence(2) }, metadata.NoBroker},
		"a loss voids an answer": {ends{1: short, 2: long, 3: short}, "false",
			func(w *fixture, q []LogEndQuery) { w.lose(2, q[0].Partition.Key) }, metadata.NoBroker},
		"an answer from an older epoch is void": {ends{1: short, 2: long, 3: short}, "false",
			func(w *fixture, q []LogEndQuery) { q[0].Answers[1] = LogEndAnswer{w.process(1).Epoch, short} }, metadata.NoBroker},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t, 3)
			key := w.partitionOn(threeReplicas, "unclean.leader.election.enable="+test.unclean)
			for _, id := range threeReplicas {
				w.restart(id, false)
				w.unfence(id)
			}
			require.Equal(t, "leader -1@3 isr [] eligible []", w.show(key))
			queries := w.query(key, test.ends)
			test.then(w, queries)
			ElectLongestLogs(w.Draft, queries)
			require.Equal(t, test.want, w.image.Partition(key).Leader)
		})
	}
}

// TestWhoeverMayLeadHoldsEveryCommittedRecord drives one partition through random events, beside
// a model of how many committed records each replica holds.
func TestWhoeverMayLeadHoldsEveryCommittedRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		replicas := []int32{1, 2, 3, 4}[:rapid.IntRange(1, 4).Draw(t, "replicas")]
		w := newFixture(t, len(replicas))
		key := w.partitionOn(replicas, "min.insync.replicas="+rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "minimum"))
		held, committed, last := map[int32]int64{}, int64(0), w.image.Partition(key)
		broker := func(act func(int32)) func(*rapid.T) {
			return func(t *rapid.T) { act(rapid.SampledFrom(replicas).Draw(t, "broker")) }
		}
		asLeader := func(act func(int32)) func(*rapid.T) {
			return broker(func(id int32) {
				if last.Leader != metadata.NoBroker {
					act(id)
				}
			})
		}
		t.Repeat(map[string]func(*rapid.T){
			"fence": broker(w.fence), "unfence": broker(w.unfence), "stop": broker(w.stop),
			"restart": broker(func(id int32) { w.restart(id, true); w.unfence(id) }),
			"crash":   broker(func(id int32) { held[id] /= 2; w.restart(id, false); w.unfence(id) }),
			"lose":    broker(func(id int32) { held[id] = 0; w.lose(id, key) }),
			"shrink":  asLeader(func(id int32) { w.alterPartition(last.Leader, w.isrChange(key, without(last.ISR, id)...)) }),
			"expand": asLeader(func(id int32) {
				held[id] = committed
				w.alterPartition(last.Leader, w.isrChange(key, append(slices.Clone(last.ISR), id)...))
			}),
			"commit": asLeader(func(int32) {
				if len(last.ISR) >= int(last.MinISR) {
					committed++
					for _, id := range last.ISR {
						held[id] = committed
					}
				}
			}),
			"ask": func(t *rapid.T) {
				ends, longest := map[int32]metadata.LogEnd{}, int64(0)
				for _, id := range replicas {
					ends[id], longest = metadata.LogEnd{Offset: held[id]}, max(longest, held[id])
				}
				ElectLongestLogs(w.Draft, w.query(key, ends))
				if w.image.Partition(key) != last {
					committed = longest // less only if no replica kept it
				}
			},
			"": func(t *rapid.T) {
				p := w.image.Partition(key)
				for _, id := range slices.Concat(p.ISR, p.ELR) {
					require.Equal(t, committed, held[id], "broker %d in %s", id, w.show(key))
				}
				checkPartition(t, w, last, p)
				last = p
			},
		})
	})
}

func checkPartition(t *rapid.T, w *fixture, last, p *metadata.Partition) {
	require.Equal(t, p.Leader == metadata.NoBroker, len(p.ISR) == 0)
	if p.Leader == metadata.NoBroker {
		require.False(t, slices.ContainsFunc(p.ELR, w.isLive), "a live eligible replica leads")
	} else {
		require.Contains(t, p.ISR, p.Leader)
	}
	for _, id := range p.ISR {
		require.NotEqual(t, metadata.Fenced, w.image.Broker(id).State)
		require.NotContains(t, p.ELR, id)
	}
	require.True(t, len(p.ISR) < int(p.MinISR) || len(p.ELR) == 0)
	require.True(t, p == last || p.PartitionEpoch > last.PartitionEpoch)
	require.True(t, p.Leader == last.Leader || p.LeaderEpoch > last.LeaderEpoch)
}
