package controller

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// parseSeats reads seats such as "a:voter,rack=x", each of which is otherwise a current, live member.
func parseSeats(text string) []seat {
	var seats []seat
	for word := range strings.FieldsSeq(text) {
		node, traits, _ := strings.Cut(word, ":")
		has := func(trait string) bool { return strings.Contains(traits, trait) }
		s := seat{
			node: metadata.NodeID(node), member: !has("outsider"), voter: has("voter"), registered: !has("unregistered"), state: metadata.Live,
			absent: has("absent") || has("dead"), dead: has("dead"),
		}
		s.present = !s.absent
		s.current = s.present && !has("behind")
		_, s.rack, _ = strings.Cut(traits, "rack=")
		if has("stopping") {
			s.state = metadata.InControlledShutdown
		}
		seats = append(seats, s)
	}
	return seats
}

func TestMembershipMovesOneSafeStepAtATime(t *testing.T) {
	for _, test := range []struct {
		seats   string
		wanted  int
		want    step
		settled bool
	}{
		{"a:voter", 3, step{}, true},
		{"a:voter b:outsider,unregistered", 3, step{raftfsm.AddNonvoter, "b"}, true},
		{"a:voter b", 3, step{}, true},
		{"a:voter b c:behind", 3, step{}, false},
		{"a:voter b c:absent", 3, step{}, true},
		{"a:voter b c:stopping", 3, step{}, true},
		{"a:voter b c", 3, step{raftfsm.Promote, "b"}, false},
		{"a:voter b c", 1, step{}, true},
		{"a:voter b:voter,behind c", 3, step{}, false},
		{"a:voter b:voter c", 3, step{raftfsm.Promote, "c"}, false},
		{"a:voter,rack=x b:voter,rack=y c:rack=x d:rack=z", 3, step{raftfsm.Promote, "d"}, false},
		{"a:voter b:voter c:voter d", 5, step{}, true},
		{"a:voter b:voter c:voter d e", 5, step{raftfsm.Promote, "d"}, false},
		{"a:voter b:voter c:voter,absent d", 3, step{}, true},
		{"a:voter b:voter c:voter,dead", 3, step{}, true},
		{"a:voter b:voter c:voter,dead d", 3, step{raftfsm.Demote, "c"}, true},
		{"a:voter b:voter,behind c:voter,dead d", 3, step{}, false},
		{"a:voter b:voter c:voter,dead,unregistered d", 3, step{raftfsm.Demote, "c"}, false},
		{"a:voter b:dead c:dead,unregistered", 3, step{raftfsm.Remove, "c"}, true},
		{"a:voter,rack=x b:voter,rack=y c:voter,rack=x", 1, step{raftfsm.Demote, "c"}, true},
	} {
		seats := parseSeats(test.seats)
		require.Equal(t, test.want, nextStep(seats, "a", test.wanted), test.seats)
		require.Equal(t, test.settled, unsettled(seats, test.wanted) == "", test.seats)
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
		node, expected := successor(parseSeats(text), "a")
		require.Equal(t, want.node, node, text)
		require.Equal(t, want.expected, expected, text)
	}
}
