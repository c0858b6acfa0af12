package fdbudget

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"pgregory.net/rapid"
)

func plainBroker(limit int) Options {
	return Options{Limit: limit, LogDirs: 1, Listeners: 1, Fetchers: 1, Logger: zap.NewNop()}
}

func TestTheSharesOfAllBrokersNeverExceedTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b Budget
		limit := rapid.IntRange(0, 20_000).Draw(t, "limit")
		for range 20 {
			if len(b.accounts) > 0 && rapid.Bool().Draw(t, "leaves") {
				rapid.SampledFrom(b.accounts).Draw(t, "broker").Close()
			} else {
				options := plainBroker(limit)
				options.LogDirs = rapid.IntRange(1, 12).Draw(t, "directories")
				_, _ = b.Join(options) // A broker that is refused takes nothing.
			}
			total := reserved(b.accounts)
			for _, a := range b.accounts {
				s := a.Shares()
				total += s.Clients + s.LogFiles + s.Calls + s.Handshakes + s.HTTP
				require.GreaterOrEqual(t, min(s.Clients, s.LogFiles, s.Calls, s.Handshakes, s.HTTP), minShared/16)
				require.LessOrEqual(t, s.LogFiles, a.MaxShares().LogFiles)
			}
			require.True(t, len(b.accounts) == 0 || total <= limit, "%d of %d", total, limit)
		}
	})
}

// These are the figures in docs/reference/limits.md.
func TestSharesFollowTheBrokersOfAProcessAndTheNodesOfACluster(t *testing.T) {
	var b Budget
	first, err := b.Join(plainBroker(1024))
	require.NoError(t, err)
	alone := Shares{Clients: 432, LogFiles: 216, Calls: 108, Handshakes: 54, HTTP: 54}
	require.Equal(t, alone, first.Shares())

	second, err := b.Join(plainBroker(1024))
	require.NoError(t, err)
	third, err := b.Join(plainBroker(1024))
	require.NoError(t, err)
	require.Equal(t, Shares{Clients: 101, LogFiles: 50, Calls: 25, Handshakes: 12, HTTP: 12}, first.Shares())
	_, err = b.Join(plainBroker(1024))
	require.ErrorContains(t, err, "4 brokers in one process need at least 1312")
	second.Close()
	third.Close()
	require.Equal(t, alone, first.Shares())

	first.SetLinkConnections(24)
	require.Equal(t, alone.Clients-24/2, first.Shares().Clients)
	first.SetLinkConnections(0)
	first.SetNodes(10)
	require.Equal(t, alone.Clients-7*18/2, first.Shares().Clients)
	first.SetNodes(1000)
	require.Equal(t, split(minShared), first.Shares())

	large, err := new(Budget).Join(plainBroker(524_288))
	require.NoError(t, err)
	require.Equal(t, Shares{Clients: 262_064, LogFiles: 65_536, Calls: 65_516, Handshakes: 512, HTTP: 256}, large.Shares())
}

func TestARefusalNamesALimitThatIsAccepted(t *testing.T) {
	for dirs, least := range map[int]int{1: 352, 200: 11_496} {
		options := plainBroker(least - 1)
		options.LogDirs = dirs
		_, err := new(Budget).Join(options)
		require.ErrorContains(t, err, "this broker needs at least "+strconv.Itoa(least))
		advised, err := strconv.Atoi(regexp.MustCompile(`ulimit -n (\d+)`).FindStringSubmatch(err.Error())[1])
		require.NoError(t, err)
		for _, options.Limit = range []int{least, advised} {
			_, err = new(Budget).Join(options)
			require.NoError(t, err)
		}
	}
}

func TestEachStoreInUseHasDescriptorsSetAside(t *testing.T) {
	account := Alone(4096)
	before := account.Shares().Clients
	account.AddStoreRequests(100)
	account.AddStoreRequests(100)
	require.Equal(t, before-100, account.Shares().Clients, "clients have half of what is shared out")
}
