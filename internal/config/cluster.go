package config

import (
	"cmp"
	"fmt"
	"slices"
)

const zookeeperConnect = "zookeeper.connect"

func (s *Settings) mentions(key string) bool {
	return slices.ContainsFunc(s.layers, func(l layer) bool { return l.values[key] != "" })
}

// resolveCluster settles the cluster port and the seeds, from Ikada's keys or else from KRaft's.
func (s *Settings) resolveCluster(bound *ports) error {
	controller, fromKRaft := s.controllerListener()
	bind := clusterListen.Get(s)
	if fromKRaft {
		bind = controller.address
	}
	if fromKRaft || s.isGiven(clusterListen.setting) {
		if err := bound.claim(cmp.Or(controller.name, clusterListen.key()), bind); err != nil {
			return err
		}
	} else {
		bind = s.claimDefault(bound, clusterListen.key(), bind)
	}
	seeds := s.seeds()
	bind, err := s.guardClusterPort(bind, controller.name, seeds)
	if err != nil {
		return err
	}
	advertised, err := s.reachable(s.advertisedClusterAddress(bind, controller.name, seeds), "the cluster port", clusterAdvertise.key())
	if err != nil {
		return err
	}
	s.node.ClusterListen, s.node.ClusterAdvertise = bind.String(), advertised.String()
	if len(seeds) != 1 || seeds[0] != advertised { // a node that names only itself has nobody to wait for
		for _, seed := range seeds {
			s.node.Seeds = append(s.node.Seeds, seed.String())
		}
	}
	s.warnOfMissingPeers(fromKRaft)
	return nil
}

// guardClusterPort returns where the port may be bound. Whoever reaches it can read and change everything.
func (s *Settings) guardClusterPort(bind address, controller string, seeds []address) (address, error) {
	s.node.SecretFile, s.node.Insecure = clusterSecretFile.Get(s), clusterInsecure.Get(s)
	if s.node.SecretFile != "" {
		return bind, nil
	}
	const remedy = "make a secret with 'ikada cluster secret FILE', copy it to every broker and set cluster.secret.file"
	if interBrokerProtocol.Get(s) != plaintext {
		return bind, fmt.Errorf("%s asks that brokers authenticate each other: %s", s.cite(interBrokerProtocol.setting), remedy)
	}
	for _, listener := range append([]string{interBrokerListener.Get(s)}, controllerListenerNames.Get(s)...) {
		if protocol, _ := s.protocolOf(listener); protocol != plaintext {
			return bind, fmt.Errorf("listener %s, between brokers, uses %s: %s", listener, protocol, remedy)
		}
	}
	if s.node.Insecure || bind.loopback() {
		return bind, nil
	}
	advertised := s.advertisedClusterAddress(bind, controller, seeds)
	remote := func(a address) bool { return !a.loopback() }
	if !bind.wildcard() || len(seeds) == 0 || slices.ContainsFunc(seeds, remote) || !advertised.wildcard() && remote(advertised) {
		return bind, fmt.Errorf("the cluster port, %s, would give whoever reaches it all of the cluster's data: %s; "+
			"or, on a network where everyone is trusted, set cluster.insecure=true", bind, remedy)
	}
	bind.host = seeds[0].host
	if !advertised.wildcard() {
		bind.host = advertised.host
	}
	if bind.localhost() {
		bind.host = "127.0.0.1"
	}
	s.notef("the cluster port binds only %s, as there is no cluster.secret.file and every seed is on loopback", bind)
	return bind, nil
}

// controllerListener also looks in weaker sources, so that --listen moves only the clients' port.
func (s *Settings) controllerListener() (namedAddress, bool) {
	names := controllerListenerNames.Get(s)
	if len(names) == 0 {
		return namedAddress{}, false
	}
	for o := range s.occurrences(listeners.setting) {
		a, found := findListener(o.value.([]namedAddress), names[0])
		if found && s.isGiven(clusterListen.setting) {
			s.notef("listener %s is not bound, because %s is the cluster port", names[0], s.cite(clusterListen.setting))
			break
		}
		if found {
			return namedAddress{names[0], a}, true
		}
	}
	return namedAddress{}, false
}

func (s *Settings) seeds() []address {
	if s.isGiven(clusterJoin.setting) {
		s.noteSuperseded(clusterJoin.setting, quorumVoters.setting, quorumBootstrap.setting)
		return clusterJoin.Get(s)
	}
	voters := quorumVoters.Get(s)
	if len(voters) == 0 {
		return quorumBootstrap.Get(s)
	}
	s.noteSuperseded(quorumVoters.setting, quorumBootstrap.setting)
	var seeds []address
	for _, voter := range voters {
		seeds = append(seeds, voter.right)
	}
	return seeds
}

// advertisedClusterAddress takes the most explicit statement of where others find this node.
// controller is the name of the listener that is the cluster port, if one is.
func (s *Settings) advertisedClusterAddress(bind address, controller string, seeds []address) address {
	if s.isGiven(clusterAdvertise.setting) {
		return clusterAdvertise.Get(s)
	}
	if a, listed := findListener(advertisedListeners.Get(s), controller); listed {
		return a
	}
	for _, voter := range quorumVoters.Get(s) {
		if controller != "" && voter.left == s.node.BrokerID {
			return voter.right
		}
	}
	if len(seeds) == 1 && seeds[0].localhost() && seeds[0].overlaps(bind) {
		return seeds[0]
	}
	return bind
}

// warnOfMissingPeers speaks up where a Kafka file leans on servers that Ikada does without.
func (s *Settings) warnOfMissingPeers(hasControllerListener bool) {
	if s.mentions(zookeeperConnect) && !s.isGiven(clusterJoin.setting) && s.node.Seeds == nil {
		s.warnf("brokers do not find each other through %s: on an empty data directory this one founds a cluster of its own; "+
			"to form one with others, set cluster.listen and cluster.join", zookeeperConnect)
	}
	brokerOnly := slices.Equal(processRoles.Get(s), []string{"broker"})
	if brokerOnly && !hasControllerListener && !s.isGiven(clusterListen.setting) {
		s.warnf("with %s there is no controller listener, so the cluster port is %s; every Ikada broker needs one that the others can reach "+
			"(cluster.listen), and the seeds (cluster.join) must be such ports", s.cite(processRoles.setting), s.node.ClusterListen)
	}
}
