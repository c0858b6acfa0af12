package workload

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASubsetGetsTheProducersAndTopicsThatItNeeds(t *testing.T) {
	for _, c := range []struct{ asked, clients, topics []string }{
		{nil, Names(), []string{"plain", "unsynced", "ledger", "derived", "compacted", "expiring"}},
		{[]string{"expiring-producer"}, []string{"expiring-producer"}, []string{"expiring"}},
		{[]string{"rereader", "acks-1-producer"}, []string{"acks-1-producer", "rereader"}, []string{"plain"}},
		{[]string{"rereader", "expiring-producer"}, []string{"expiring-producer", "rereader", "plain-producer"}, []string{"plain", "expiring"}},
		{[]string{"consumer-member-2"}, []string{"consumer-member-2", "transformer-1", "transactor"}, []string{"ledger", "derived", "compacted"}},
	} {
		chosen, err := choose(c.asked)
		require.NoError(t, err)
		var clients, topics []string
		for _, r := range chosen {
			clients = append(clients, r.name)
		}
		for _, t := range topicsOf(chosen) {
			topics = append(topics, t.name)
		}
		require.Equal(t, c.clients, clients)
		require.Equal(t, c.topics, topics)
	}
	_, err := choose([]string{"nobody"})
	require.ErrorContains(t, err, `there is no client "nobody"`)
}

func TestATopicIsExpendableUnlessATransactionOrAGroupUsesIt(t *testing.T) {
	require.Equal(t, []string{"unsynced", "expiring"}, Expendable(nil))
	require.Equal(t, []string{"plain", "compacted"}, Expendable([]string{"compacted-producer", "acks-1-producer", "rereader"}))
	require.Empty(t, Expendable([]string{"compacted-producer", "transactor", "classic-member-1"}))
}
