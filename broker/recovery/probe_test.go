package recovery

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// runningBroker starts a cluster port that answers probes, and returns the settings of a node that has it as its seed.
func runningBroker(t *testing.T, level int32, clusterEpoch metadata.ClusterEpoch, leads func() bool) config.Node {
	self := peer.Identity{Levels: peer.Levels{Min: 1, Max: level, InForce: level}, Cluster: "k", Node: "n", Address: "127.0.0.1:0", ClusterEpoch: clusterEpoch}
	port, err := peer.Listen(peer.Options{Listen: self.Address, Self: self, AddressBook: peer.NewAddressBook(nil), Logger: zap.NewNop(), Network: env.TCP{}})
	require.NoError(t, err)
	peer.Serve(port, peer.Probe, func(context.Context, struct{}) peer.ProbeReply { return peer.ProbeReply{IsController: leads()} })
	port.Open(peer.Hooks{})
	t.Cleanup(port.Close)
	return config.Node{Seeds: []string{port.Self().Address}}
}

func TestABrokerThatIsAboutToBeElectedStopsARecovery(t *testing.T) {
	var asked atomic.Int32
	_, err := probeRunningBrokers(t.Context(), env.OS(), "k", nil, runningBroker(t, 1, metadata.ClusterEpoch{}, func() bool { return asked.Add(1) > 1 }))
	require.ErrorContains(t, err, "needs no recovery")
}

func TestABrokerOfAHigherLevelStopsARecovery(t *testing.T) {
	node := runningBroker(t, version.MaxLevel+1, metadata.ClusterEpoch{}, func() bool { return false })
	_, err := probeRunningBrokers(t.Context(), env.OS(), "k", nil, node)
	require.ErrorContains(t, err, "may be the controller")
	_, err = probeRunningBrokers(t.Context(), env.OS(), "another", nil, node)
	require.NoError(t, err)
}

func TestARecoveryWithoutTheSecretAsksForIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cluster.secret")
	require.NoError(t, secret.Ensure(file))
	authenticator, err := peer.NewAuthenticator(env.OS().FS, file, false)
	require.NoError(t, err)
	self := peer.Identity{Levels: peer.Levels{Min: 1, Max: 1, InForce: 1}, Cluster: "k", Node: "n", Address: "127.0.0.1:0"}
	port, err := peer.Listen(peer.Options{
		Listen: self.Address, Self: self, Authenticator: authenticator, AddressBook: peer.NewAddressBook(nil), Logger: zap.NewNop(), Network: env.TCP{},
	})
	require.NoError(t, err)
	port.Open(peer.Hooks{})
	t.Cleanup(port.Close)

	_, err = probeRunningBrokers(t.Context(), env.OS(), "k", nil, config.Node{Seeds: []string{port.Self().Address}})
	require.ErrorContains(t, err, "give this command that broker's secret with --secret-file")
	require.NotContains(t, err.Error(), "ikada cluster secret", "a new secret would not help")
}
