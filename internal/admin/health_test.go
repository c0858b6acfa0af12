package admin

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAdviceAfterAQuorumRecoveryIsToStartEveryBroker(t *testing.T) {
	problems := Status{
		Brokers: []Broker{{ID: 1, State: "live"}, {ID: 4, State: "fenced"}},
		Offline: 6, UnderReplicated: 6, AwaitingBrokers: 6,
	}.Problems()
	require.Len(t, problems, 2)
	require.Contains(t, problems[0].Advice, "'ikada broker remove 4 --accept-loss'")
	require.Contains(t, problems[1].What, "until every broker is running or removed (waiting for broker 4)")
	require.NotContains(t, fmt.Sprint(problems), "--unclean")
}
