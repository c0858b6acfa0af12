package config

import "cmp"

// resolveCluster determines the cluster port and the seeds, from Ikada's keys or else from KRaft's.
func (s *Settings) resolveCluster(bound *ports) error {
	controller, fromKRaft := s.controllerListener()
	bind := clusterListen.Get(s)
	if fromKRaft {
		bind = controller.address
	}
	if fromKRaft || s.isChosen(clusterListen.setting) {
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
	s.warnOfMissingControllerListener(fromKRaft)
	return nil
}

// controllerListener finds the listener that controller.listener.names selects. It also looks in
// sources of lower precedence, so that --listen changes only the clients' port.
func (s *Settings) controllerListener() (namedAddress, bool) {
	names := controllerListenerNames.Get(s)
	if len(names) == 0 {
		return namedAddress{}, false
	}
	for o := range s.occurrences(listeners.setting) {
		a, found := findListener(o.value.([]namedAddress), names[0])
		if found && s.isChosen(clusterListen.setting) {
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

// warnOfMissingControllerListener warns about a Kafka file that expects dedicated controllers, which
// Ikada does not have.
func (s *Settings) warnOfMissingControllerListener(hasControllerListener bool) {
	if s.isBrokerOnly() && !hasControllerListener && !s.isGiven(clusterListen.setting) {
		s.warnf("with %s there is no controller listener, so the cluster port is %s; every Ikada broker needs one that the others can reach "+
			"(cluster.listen), and the seeds (cluster.join) must be such ports", s.cite(processRoles.setting), s.node.ClusterListen)
	}
}
