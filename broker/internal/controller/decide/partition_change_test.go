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
	fenceAll := func(f *fixture) { f.fence(3); f.fence(2); f.fence(1) }
	for name, test := range map[string]struct {
		events func(*fixture, key)
		want   string
	}{
		"a fenced leader is succeeded from the ISR": {
			func(f *fixture, _ key) { f.fence(1) }, "leader 2@1 isr [2 3] elr []"},
		"replicas that leave below the minimum stay eligible": {
			func(f *fixture, _ key) { fenceAll(f) }, "leader -1@1 isr [] elr [1 2]"},
		"a replica that left earlier is not elected": {
			func(f *fixture, _ key) { fenceAll(f); f.unfence(3) }, "leader -1@1 isr [] elr [1 2]"},
		"an eligible replica is elected after a clean restart": {
			func(f *fixture, _ key) { fenceAll(f); f.restart(2, true); f.unfence(2) }, "leader 2@2 isr [2] elr [1]"},
		"the last in-sync replica is not trusted after a crash": {
			func(f *fixture, _ key) { fenceAll(f); f.restart(1, false); f.unfence(1) }, "leader -1@1 isr [] elr [2]"},
		"nor with the marker of an earlier stop": {
			func(f *fixture, _ key) {
				stale := f.request(1, nodeOf(1)).Replaces
				fenceAll(f)
				f.restart(1, true)
				request := f.request(1, nodeOf(1))
				request.Registration.CleanEpoch = stale
				f.register(request)
			}, "leader -1@1 isr [] elr [2]"},
		"unless it flushed all it acknowledged": {
			func(f *fixture, k key) { fenceAll(f); f.restart(1, false, k); f.unfence(1) }, "leader 1@2 isr [1] elr [2]"},
		"a process never resumes its predecessor's epoch": {
			func(f *fixture, k key) { f.fence(2); f.fence(3); f.restart(1, true); f.unfence(1) }, "leader 1@2 isr [1] elr [3]"},
		"a restored ISR empties the ELR": {
			func(f *fixture, k key) {
				f.alterPartition(1, f.isrChange(k, 1))
				f.alterPartition(1, f.isrChange(k, 1, 3))
			}, "leader 1@0 isr [1 3] elr []"},
		"a leader in controlled shutdown is replaced": {
			func(f *fixture, _ key) { f.stop(1) }, "leader 2@1 isr [2 3] elr []"},
		"the last in-sync replica leads until it exits": {
			func(f *fixture, _ key) { f.stop(1); f.stop(2); f.stop(3) }, "leader 3@2 isr [3] elr [2]"},
		"a leader that lost its log gives way to an eligible replica": {
			func(f *fixture, k key) { f.alterPartition(1, f.isrChange(k, 1)); f.lose(1, k) }, "leader 2@1 isr [2] elr [3]"},
		"fencing a former process spares the present one": {
			func(f *fixture, k key) {
				old := f.process(3)
				f.restart(3, true)
				f.unfence(3)
				f.alterPartition(1, f.isrChange(k, 1, 2, 3))
				Fence(f.Draft, old)
			}, "leader 1@0 isr [1 2 3] elr []"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 3)
			k := f.partitionOn(threeReplicas)
			test.events(f, k)
			require.Equal(t, test.want, f.show(k))
		})
	}
}

func TestAnISRExpansionIsRejectedButStillRaisesThePartitionEpoch(t *testing.T) {
	for name, test := range map[string]struct {
		spoil     func(*fixture, *metadata.ISRChange)
		epochRise int32
	}{
		"the follower restarted":     {func(f *fixture, _ *metadata.ISRChange) { f.restart(3, false); f.unfence(3) }, 1},
		"the follower is fenced":     {func(f *fixture, _ *metadata.ISRChange) { f.fence(3) }, 1},
		"the follower stops":         {func(f *fixture, _ *metadata.ISRChange) { f.stop(3) }, 1},
		"no broker epoch":            {func(_ *fixture, c *metadata.ISRChange) { c.Members[2].BrokerEpoch = 0 }, 1},
		"without the leader":         {func(_ *fixture, c *metadata.ISRChange) { c.Members = c.Members[1:] }, 1},
		"a member twice":             {func(_ *fixture, c *metadata.ISRChange) { c.Members[1] = c.Members[2] }, 1},
		"not a replica":              {func(f *fixture, c *metadata.ISRChange) { *c = f.isrChange(c.Key, 1, 2, 4) }, 1},
		"the follower's log is lost": {func(f *fixture, c *metadata.ISRChange) { f.lose(3, c.Key) }, 0},
		"another leader epoch":       {func(_ *fixture, c *metadata.ISRChange) { c.LeaderEpoch++ }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 4)
			key := f.partitionOn(threeReplicas)
			f.alterPartition(1, f.isrChange(key, 1, 2))
			change := f.isrChange(key, 1, 2, 3)
			test.spoil(f, &change)
			epoch := f.image.Partition(key).PartitionEpoch
			f.alterPartition(1, change, change)
			require.Equal(t, []int32{1, 2}, f.image.Partition(key).ISR)
			require.Equal(t, epoch+test.epochRise, f.image.Partition(key).PartitionEpoch)
		})
	}
}

func TestOnlyTheLeadersCurrentProcessChangesAnISR(t *testing.T) {
	f := newFixture(t, 3)
	key := f.partitionOn(threeReplicas)
	change := f.isrChange(key, 1, 2)
	change.Members[1].BrokerEpoch = 0 // a present member that has not fetched yet
	f.alterPartition(2, change)
	_, err := AlterPartition(f.Draft, Report[metadata.ISRChange]{BrokerIDAndEpoch{1, 99}, []metadata.ISRChange{change}})
	require.ErrorIs(t, err, kerr.StaleBrokerEpoch)
	require.Equal(t, threeReplicas, f.image.Partition(key).ISR)
	f.alterPartition(1, change)
	require.Equal(t, []int32{1, 2}, f.image.Partition(key).ISR)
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
		"by offset":                     {ends{1: short, 2: long, 3: short}, "false", nothing, 2},
		"by epoch first":                {ends{1: long, 2: long, 3: {LastEpoch: 2, Offset: 1}}, "false", nothing, 3},
		"earlier corruption wins a tie": {ends{1: {LastEpoch: 1, Offset: 9, Corrupt: true, CorruptOffset: 5}, 2: {LastEpoch: 1, Offset: 9, Corrupt: true, CorruptOffset: 2}, 3: {LastEpoch: 1}}, "false", nothing, 2},
		"corruption loses a tie":        {ends{1: {LastEpoch: 1, Offset: 9, Corrupt: true}, 2: long, 3: long}, "false", nothing, 2},
		"every replica must answer":     {ends{1: short, 2: long}, "false", nothing, metadata.NoBroker},
		"a fenced one is waited for":    {ends{1: short, 2: long}, "false", func(f *fixture, _ []LogEndQuery) { f.fence(3) }, metadata.NoBroker},
		"unless the topic says not":     {ends{1: short, 2: long}, "true", func(f *fixture, _ []LogEndQuery) { f.fence(3) }, 2},
		"a restart voids an answer": {ends{1: short, 2: long, 3: short}, "false",
			func(f *fixture, _ []LogEndQuery) { f.restart(2, false); f.unfence(2) }, metadata.NoBroker},
		"a loss voids an answer": {ends{1: short, 2: long, 3: short}, "false",
			func(f *fixture, q []LogEndQuery) { f.lose(2, q[0].Partition.Key) }, metadata.NoBroker},
		"an answer from an older epoch is void": {ends{1: short, 2: long, 3: short}, "false",
			func(f *fixture, q []LogEndQuery) { q[0].Answers[1] = LogEndAnswer{f.process(1).Epoch, short} }, metadata.NoBroker},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 3)
			key := f.partitionOn(threeReplicas, "unclean.leader.election.enable="+test.unclean)
			for _, id := range threeReplicas {
				f.restart(id, false)
				f.unfence(id)
			}
			require.Equal(t, "leader -1@3 isr [] elr []", f.show(key))
			queries := f.query(key, test.ends)
			test.then(f, queries)
			ElectLongestLogs(f.Draft, queries)
			require.Equal(t, test.want, f.image.Partition(key).Leader)
		})
	}
}

// TestWhoeverMayLeadHoldsEveryCommittedRecord drives one partition through random events, beside
// a model of how many committed records each replica holds.
func TestWhoeverMayLeadHoldsEveryCommittedRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		replicas := []int32{1, 2, 3, 4}[:rapid.IntRange(1, 4).Draw(t, "replicas")]
		f := newFixture(t, len(replicas))
		key := f.partitionOn(replicas, "min.insync.replicas="+rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "minimum"))
		held, committed, last := map[int32]int64{}, int64(0), f.image.Partition(key)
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
			"fence": broker(f.fence), "unfence": broker(f.unfence), "stop": broker(f.stop),
			"restart": broker(func(id int32) { f.restart(id, true); f.unfence(id) }),
			"crash":   broker(func(id int32) { held[id] /= 2; f.restart(id, false); f.unfence(id) }),
			"lose":    broker(func(id int32) { held[id] = 0; f.lose(id, key) }),
			"shrink":  asLeader(func(id int32) { f.alterPartition(last.Leader, f.isrChange(key, without(last.ISR, id)...)) }),
			"expand": asLeader(func(id int32) {
				held[id] = committed
				f.alterPartition(last.Leader, f.isrChange(key, append(slices.Clone(last.ISR), id)...))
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
				ElectLongestLogs(f.Draft, f.query(key, ends))
				if f.image.Partition(key) != last {
					committed = longest // less only if no replica kept it
				}
			},
			"": func(t *rapid.T) {
				p := f.image.Partition(key)
				for _, id := range slices.Concat(p.ISR, p.ELR) {
					require.Equal(t, committed, held[id], "broker %d in %s", id, f.show(key))
				}
				checkPartition(t, f, last, p)
				last = p
			},
		})
	})
}

func checkPartition(t *rapid.T, f *fixture, last, p *metadata.Partition) {
	require.Equal(t, p.Leader == metadata.NoBroker, len(p.ISR) == 0)
	if p.Leader == metadata.NoBroker {
		require.False(t, slices.ContainsFunc(p.ELR, f.isLive), "a live eligible replica leads")
	} else {
		require.Contains(t, p.ISR, p.Leader)
	}
	for _, id := range p.ISR {
		require.NotEqual(t, metadata.Fenced, f.image.Broker(id).State)
		require.NotContains(t, p.ELR, id)
	}
	require.True(t, len(p.ISR) < int(p.MinISR) || len(p.ELR) == 0)
	require.True(t, p == last || p.PartitionEpoch > last.PartitionEpoch)
	require.True(t, p.Leader == last.Leader || p.LeaderEpoch > last.LeaderEpoch)
}

func TestALeaderGetsANewEpochOnRequestButOnlyOnce(t *testing.T) {
	f := newFixture(t, 3)
	key := f.partitionOn([]int32{1, 2, 3})
	change := f.isrChange(key, 1, 2)
	change.NewLeaderEpoch = true
	for range 2 {
		f.alterPartition(1, change)
		require.Equal(t, "leader 1@1 isr [1 2] elr []", f.show(key))
	}
}
