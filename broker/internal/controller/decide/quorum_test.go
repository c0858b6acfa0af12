package decide

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

// parseNodes reads nodes such as "a:voter,rack=x". By default each is a live member that is caught up.
func parseNodes(text string) []RaftNode {
	var nodes []RaftNode
	for word := range strings.FieldsSeq(text) {
		node, traits, _ := strings.Cut(word, ":")
		has := func(trait string) bool { return strings.Contains(traits, trait) }
		s := RaftNode{
			ID: metadata.NodeID(node), Member: !has("outsider"), Voter: has("voter"), Registered: !has("unregistered"), State: metadata.Live,
			Expired: has("absent") || has("dead"), Dead: has("dead"),
		}
		s.Heartbeating = !s.Expired
		s.CaughtUp = s.Heartbeating && !has("behind")
		_, s.Rack, _ = strings.Cut(traits, "rack=")
		if has("stopping") {
			s.State = metadata.InControlledShutdown
		}
		nodes = append(nodes, s)
	}
	return nodes
}

func TestRaftMembershipChangesOneSafeStepAtATime(t *testing.T) {
	for _, test := range []struct {
		nodes   string
		wanted  int
		want    QuorumChange
		settled bool
	}{
		{"a:voter", 3, QuorumChange{}, true},
		{"a:voter b:outsider,unregistered", 3, QuorumChange{AddNonvoter, "b"}, true},
		{"a:voter b", 3, QuorumChange{}, true},
		{"a:voter b c:behind", 3, QuorumChange{}, false},
		{"a:voter b c:absent", 3, QuorumChange{}, true},
		{"a:voter b c:stopping", 3, QuorumChange{}, true},
		{"a:voter b c", 3, QuorumChange{Promote, "b"}, false},
		{"a:voter b c", 1, QuorumChange{}, true},
		{"a:voter b:voter,behind c", 3, QuorumChange{}, false},
		{"a:voter b:voter c", 3, QuorumChange{Promote, "c"}, false},
		{"a:voter,rack=x b:voter,rack=y c:rack=x d:rack=z", 3, QuorumChange{Promote, "d"}, false},
		{"a:voter b:voter c:voter d", 5, QuorumChange{}, true},
		{"a:voter b:voter c:voter d e", 5, QuorumChange{Promote, "d"}, false},
		{"a:voter b:voter c:voter,absent d", 3, QuorumChange{}, true},
		{"a:voter b:voter c:voter,dead", 3, QuorumChange{}, true},
		{"a:voter b:voter c:voter,dead d", 3, QuorumChange{Demote, "c"}, true},
		{"a:voter b:voter,behind c:voter,dead d", 3, QuorumChange{}, false},
		{"a:voter b:voter c:voter,dead,unregistered d", 3, QuorumChange{Demote, "c"}, false},
		{"a:voter b:dead c:dead,unregistered", 3, QuorumChange{Remove, "c"}, true},
		{"a:voter,rack=x b:voter,rack=y c:voter,rack=x", 1, QuorumChange{Demote, "c"}, true},
	} {
		nodes := parseNodes(test.nodes)
		require.Equal(t, test.want, NextQuorumChange(nodes, "a", test.wanted), test.nodes)
		require.Equal(t, test.settled, VotersIncomplete(nodes, test.wanted) == "", test.nodes)
	}
}

func TestTheLeadershipPassesOnlyToALiveVoter(t *testing.T) {
	for text, want := range map[string]struct {
		node     metadata.NodeID
		expected bool
	}{
		"a:voter b:voter,stopping c:voter":        {"c", true},
		"a:voter b:voter,behind":                  {"", true},
		"a:voter b:voter,stopping c:voter,absent": {"", false},
		"a:voter b": {"", false},
	} {
		node, expected := RaftTransferTarget(parseNodes(text), "a")
		require.Equal(t, want.node, node, text)
		require.Equal(t, want.expected, expected, text)
	}
}
