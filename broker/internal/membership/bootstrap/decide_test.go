package bootstrap

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/membership/discovery"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

func TestDecide(t *testing.T) {
	self := peer.Identity{Node: "self", Levels: peer.Levels{Min: 1, Max: 1}}
	abc := []string{"a", "b", "c"}
	empty := func(node metadata.NodeID, seeds ...string) discovery.ProbeResult {
		return discovery.ProbeResult{Identity: peer.Identity{Node: node}, ProbeReply: peer.ProbeReply{Seeds: seeds}}
	}
	member := func(cluster string) discovery.ProbeResult {
		return discovery.ProbeResult{Identity: peer.Identity{Node: "m", Cluster: cluster}}
	}
	me, x, y, silent := empty("self", abc...), empty("x", abc...), empty("y", abc...), discovery.ProbeResult{Err: errors.New("timeout")}
	newer := discovery.ProbeResult{Err: &peer.RefusedError{By: peer.Identity{Cluster: "k", Levels: peer.Levels{InForce: 2}}, Reason: "levels"}}
	type seen = seedResults

	for name, test := range map[string]struct {
		seeds      []string
		seen       seen
		found      int32
		join, wait string
		fails      bool
	}{
		"the first seed founds":             {seeds: abc, seen: seen{"a": {me}, "b": {x}, "c": {y}}, found: 3},
		"two names of one node count once":  {seeds: abc, seen: seen{"a": {me}, "b": {x}, "c": {x}}, found: 2},
		"one address of a name suffices":    {seeds: abc, seen: seen{"a": {silent, me}, "b": {x}, "c": {y}}, found: 3},
		"a later seed waits":                {seeds: abc, seen: seen{"a": {x}, "b": {me}, "c": {y}}, wait: "a, the first seed"},
		"a first seed of two nodes waits":   {seeds: abc, seen: seen{"a": {me, x}, "b": {x}, "c": {y}}, wait: "a, the first seed"},
		"silence means wait":                {seeds: abc, seen: seen{"a": {me}, "b": {x}, "c": {silent}}, wait: "c does not answer (timeout)"},
		"another list means wait":           {seeds: abc, seen: seen{"a": {me}, "b": {empty("x", "b", "c")}, "c": {y}}, wait: `b has other seeds, "b,c"`},
		"a single seed never founds":        {seeds: []string{"a"}, seen: seen{"a": {empty("self", "a")}}, wait: "never founds"},
		"any member is joined":              {seeds: abc, seen: seen{"a": {me}, "b": {silent}, "c": {member("k")}}, join: "k"},
		"a member behind a shared name":     {seeds: []string{"a"}, seen: seen{"a": {empty("self", "a"), member("k")}}, join: "k"},
		"seeds of two clusters mean wait":   {seeds: abc, seen: seen{"a": {me}, "b": {member("k")}, "c": {member("l")}}, wait: "different clusters"},
		"a cluster beyond the range is out": {seeds: abc, seen: seen{"a": {me}, "b": {newer}, "c": {y}}, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			v := decide(self, test.seeds, test.seen)
			require.Equal(t, test.found, v.found)
			require.Equal(t, test.fails, v.fail != nil)
			require.Equal(t, test.wait != "", v.wait != "")
			require.Contains(t, v.wait, test.wait)
			require.Equal(t, test.join != "", v.join != nil)
			if v.join != nil {
				require.Equal(t, test.join, v.join.Cluster)
			}
		})
	}
}

func TestABrokerOnLoopbackThatWaitsForOtherMachinesSaysSo(t *testing.T) {
	reason := func(own string, seeds ...string) string { return decide(peer.Identity{Address: own}, seeds, nil).wait }
	require.Contains(t, reason("127.0.0.1:9093", "a:9093", "b:9093"), "own cluster port is 127.0.0.1:9093")
	require.NotContains(t, reason("a:9093", "a:9093", "b:9093"), "own cluster port")
	require.NotContains(t, reason("127.0.0.1:9093", "localhost:9093", "localhost:9096"), "own cluster port")
}
