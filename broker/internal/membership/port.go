package membership

import (
	"maps"

	"github.com/ikada-io/ikada/broker/internal/membership/identity"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
)

// newAuthenticator returns the Authenticator that the settings ask for. Where they admit members without
// the secret, the members are the nodes whose addresses were saved before this start.
func newAuthenticator(options Options, saved *peer.AddressBook) (peer.Authenticator, error) {
	settings := options.Settings.Node()
	if settings.Admission == config.AdmitNobody {
		return peer.NewClosedAuthenticator()
	}
	authenticator, err := peer.NewAuthenticator(options.Env.FS, settings.SecretFile, settings.Admission == config.AdmitAnyNode)
	if settings.Admission == config.AdmitMembers {
		authenticator = authenticator.AllowPlaintextFrom(maps.Keys(saved.Addresses()))
	}
	return authenticator, err
}

// bindPort binds the cluster port, with the node's stored identity.
func bindPort(options Options, authenticator peer.Authenticator, local *identity.Local) (*peer.Port, error) {
	settings, stored := options.Settings.Node(), local.Store.Identity()
	port, err := peer.Listen(peer.Options{
		Network: options.Env.Network, Listen: settings.ClusterListen, Authenticator: authenticator, AddressBook: local.AddressBook, Logger: options.Logger,
		Descriptors: options.Descriptors,
		Self: peer.Identity{
			Cluster: stored.Cluster, ClusterEpoch: stored.ClusterEpoch, Node: local.ID, Address: settings.ClusterAdvertise,
			Levels: peer.Levels{Min: version.MinLevel, Max: version.MaxLevel, InForce: stored.Level},
		},
	})
	if err == nil {
		local.AddressBook.Learn(local.ID, port.Self().Address) // A copy of this directory will look for its original there.
	}
	return port, err
}
