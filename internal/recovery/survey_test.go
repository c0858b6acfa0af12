package recovery

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
)

func TestABrokerOfAHigherLevelStopsARecovery(t *testing.T) {
	const level = version.MaxLevel + 1
	self := peer.Identity{Levels: peer.Levels{Min: 1, Max: level, InForce: level}, Cluster: "k", Node: "n", Address: "127.0.0.1:0"}
	port, err := peer.Listen(peer.Options{Listen: self.Address, Self: self, Book: peer.NewBook(nil), Logger: zap.NewNop(), OnCall: func(peer.Identity) {}})
	require.NoError(t, err)
	port.Open()
	defer port.Close()
	node := config.Node{Seeds: []string{port.Self().Address}}
	_, err = survey(t.Context(), "k", nil, node)
	require.ErrorContains(t, err, "may be the controller")
	_, err = survey(t.Context(), "another", nil, node)
	require.NoError(t, err)
}
