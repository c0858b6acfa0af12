package config

import (
	"errors"
	"fmt"
	"slices"

	clustersecret "github.com/ikada-io/ikada/internal/secret"
)

// ErrNeedsSecret matches the refusal of a broker that has other brokers to talk to, but no secret.
var ErrNeedsSecret = errors.New("make a secret with 'ikada cluster secret FILE', copy it to every broker and set cluster.secret.file")

// AddSecretIfNeeded is for a program that runs all brokers of a cluster itself. If a broker's
// settings need a secret, it sets cluster.secret.file to path, and writes a secret there if there is none.
func AddSecretIfNeeded(overrides map[string]string, path string) error {
	if _, err := Load(Sources{Overrides: overrides}); !errors.Is(err, ErrNeedsSecret) {
		return nil // The start reports any other error.
	}
	overrides[clusterSecretFile.key()] = path
	return clustersecret.Ensure(path)
}

// Admission says which nodes may use the cluster port. A node that is admitted can read and change
// everything.
type Admission int

const (
	// AdmitSameSecret admits the nodes that share this one's secret or, if it has none, those that have none.
	AdmitSameSecret Admission = iota
	// AdmitAnyNode also admits every node without a secret.
	AdmitAnyNode
	// AdmitMembers also admits the nodes without a secret that are members already. With it a
	// cluster that has logins gets its first secret, while no new node can join without.
	AdmitMembers
	// AdmitNobody is for a single broker that needs a secret to talk to others, and has none.
	AdmitNobody
)

// guardClusterPort decides which nodes may use the cluster port, and returns the address to bind.
// controller is the name of the listener that is the cluster port, if there is one.
func (s *Settings) guardClusterPort(bind address, controller string, seeds []address) (address, error) {
	insecure := clusterInsecure.Get(s)
	if s.node.SecretFile = clusterSecretFile.Get(s); s.node.SecretFile != "" {
		if insecure && s.RequiresLogin() {
			s.node.Admission = AdmitMembers
			s.warnf("%s lets the present members use the cluster port without the secret; remove it once every broker has the secret", s.cite(clusterInsecure.setting))
		} else if insecure {
			s.node.Admission = AdmitAnyNode
		}
		return bind, nil
	}
	if !insecure {
		bind = s.narrowToLoopback(bind, s.advertisedClusterAddress(bind, controller, seeds), seeds)
	}
	alone := len(seeds) == 0 || len(seeds) == 1 && isSelf(seeds[0], s.advertisedClusterAddress(bind, controller, seeds))
	reason := s.whySecretIsNeeded()
	exposed := !insecure && !bind.loopback()
	switch {
	// A single-node KRaft file binds its controller listener for no other broker's sake.
	case alone && (reason != "" || exposed && controller != "" && len(seeds) == 1):
		s.node.Admission = AdmitNobody
		s.notef("no other broker can join this one until it has a %s", clusterSecretFile.key())
		if insecure {
			s.warnf("%s has no effect, because %s", s.cite(clusterInsecure.setting), reason)
		}
	case reason != "":
		return bind, fmt.Errorf("%s, so the cluster port needs a secret: %w", reason, ErrNeedsSecret)
	case exposed:
		return bind, fmt.Errorf("the cluster port, %s, would give whoever reaches it all of the cluster's data: %w; "+
			"or, on a network where everyone is trusted, set cluster.insecure=true", bind, ErrNeedsSecret)
	}
	return bind, nil
}

// isSelf says whether a seed is this node's advertised cluster address.
func isSelf(seed, advertised address) bool {
	if advertised.wildcard() {
		advertised.host, _ = machineName() // resolveCluster reports the failure
	}
	return seed == advertised
}

// whySecretIsNeeded names the setting that an open cluster port would defeat. It is empty if there is none.
func (s *Settings) whySecretIsNeeded() string {
	if interBrokerProtocol.Get(s) != plaintext {
		return s.cite(interBrokerProtocol.setting) + " asks that brokers authenticate each other"
	}
	for _, listener := range append([]string{interBrokerListener.Get(s)}, controllerListenerNames.Get(s)...) {
		if protocol, _ := s.protocolOf(listener); protocol != plaintext {
			return fmt.Sprintf("listener %s, between brokers, uses %s", listener, protocol)
		}
	}
	if s.RequiresLogin() {
		return "this broker has logins or ACLs, which any node that joined would get past"
	}
	return ""
}

// narrowToLoopback binds a wildcard address on loopback if that is where all brokers are, as in Kafka's stock file.
func (s *Settings) narrowToLoopback(bind, advertised address, seeds []address) address {
	remote := func(a address) bool { return !a.loopback() }
	if !bind.wildcard() || len(seeds) == 0 || slices.ContainsFunc(seeds, remote) || !advertised.wildcard() && remote(advertised) {
		return bind
	}
	bind.host = seeds[0].host
	if !advertised.wildcard() {
		bind.host = advertised.host
	}
	if bind.localhost() {
		bind.host = "127.0.0.1"
	}
	s.notef("the cluster port binds only %s, as there is no cluster.secret.file and every seed is on loopback", bind)
	return bind
}
