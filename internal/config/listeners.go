package config

import (
	"cmp"
	"fmt"
	"slices"
)

const maxListeners = 32

func (s *Settings) resolveListeners(bound *ports) error {
	binds := s.boundListeners()
	if err := s.checkListeners(binds); err != nil {
		return err
	}
	for _, bind := range binds {
		if s.isControllerListener(bind.name) {
			continue
		}
		if err := bound.claim("listener "+bind.name, bind.address); err != nil {
			return err
		}
		advertised, err := s.reachable(s.advertisedAddress(bind), "listener "+bind.name, advertisedListeners.key())
		if err != nil {
			return err
		}
		s.node.Listeners = append(s.node.Listeners, Listener{bind.name, bind.String(), advertised.host, advertised.port})
	}
	if s.node.Listeners == nil {
		return fmt.Errorf("%s has no listener for clients, only those in %s", s.cite(listeners.setting), s.cite(controllerListenerNames.setting))
	}
	return nil
}

// boundListeners falls back to host.name and port, as Kafka did before 3.0.
func (s *Settings) boundListeners() []namedAddress {
	if s.isGiven(listeners.setting) {
		s.noteSuperseded(listeners.setting, legacyHost.setting, legacyPort.setting)
		return listeners.Get(s)
	}
	if !s.isGiven(legacyHost.setting) && (s.isGiven(legacyPort.setting) || s.zookeeper() != "") {
		s.warnf("listeners is unset, so only this machine can connect, where Kafka would bind every interface; "+
			"set listeners=PLAINTEXT://:%d for that", legacyPort.Get(s))
	}
	return []namedAddress{{plaintext, address{legacyHost.Get(s), legacyPort.Get(s)}}}
}

func (s *Settings) noteSuperseded(winner *setting, losers ...*setting) {
	for _, loser := range losers {
		if s.isGiven(loser) && s.superseded[loser] == nil {
			s.superseded[loser] = winner
			s.notef("%s is ignored, because %s is set", s.cite(loser), winner.key())
		}
	}
}

func (s *Settings) isControllerListener(name string) bool {
	return slices.Contains(controllerListenerNames.Get(s), name)
}

func findListener(list []namedAddress, name string) (address, bool) {
	i := slices.IndexFunc(list, func(l namedAddress) bool { return l.name == name })
	if i < 0 {
		return address{}, false
	}
	return list[i].address, true
}

func (s *Settings) checkListeners(binds []namedAddress) error {
	for _, key := range []Key[[]namedAddress]{listeners, advertisedListeners} {
		list := key.Get(s)
		if len(list) > maxListeners {
			return fmt.Errorf("invalid setting %s: it may have up to %d listeners", s.cite(key.setting), maxListeners)
		}
		for i, l := range list {
			if _, repeated := findListener(list[:i], l.name); repeated {
				return fmt.Errorf("invalid setting %s: each listener needs a name of its own, and %s appears twice", s.cite(key.setting), l.name)
			}
		}
	}
	names := slices.Clone(controllerListenerNames.Get(s))
	for _, bind := range binds {
		names = append(names, bind.name)
	}
	for _, name := range names {
		if err := s.checkProtocol(name); err != nil {
			return err
		}
	}
	return s.checkAdvertised(names)
}

func (s *Settings) protocolOf(listener string) (protocol string, known bool) {
	protocol, _, known = securityProtocol.parse(listener)
	for _, mapping := range protocolMap.Get(s) {
		if mapping.left == listener {
			protocol, known = mapping.right, true
		}
	}
	return cmp.Or(protocol, plaintext), known
}

func (s *Settings) checkProtocol(listener string) error {
	if _, known := s.protocolOf(listener); !known && !s.isControllerListener(listener) {
		return fmt.Errorf("listener %s in %s has no protocol: add %s:PLAINTEXT to %s, or a protocol with SSL or SASL",
			listener, s.cite(listeners.setting), listener, protocolMap.key())
	}
	return nil
}

func (s *Settings) checkAdvertised(names []string) error {
	for _, l := range advertisedListeners.Get(s) {
		if !slices.Contains(names, l.name) {
			return fmt.Errorf("invalid setting %s: %s is not one of %s", s.cite(advertisedListeners.setting), l.name, s.cite(listeners.setting))
		}
		if l.host != "" && l.wildcard() {
			return s.undialable(advertisedListeners.setting, l.host)
		}
	}
	if host := legacyAdvertisedHost.Get(s); host != "" && (address{host: host}).wildcard() {
		return s.undialable(legacyAdvertisedHost.setting, host)
	}
	return nil
}

func (s *Settings) undialable(row *setting, host string) error {
	return fmt.Errorf("invalid setting %s: nobody can connect to %s, so it must be a name or address of this machine", s.cite(row), host)
}

func (s *Settings) advertisedAddress(bind namedAddress) address {
	if a, listed := findListener(advertisedListeners.Get(s), bind.name); listed {
		s.noteSuperseded(advertisedListeners.setting, legacyAdvertisedHost.setting, legacyAdvertisedPort.setting)
		s.warnOfStaleAdvertisement(bind, a)
		return a
	}
	a := bind.address
	if host := legacyAdvertisedHost.Get(s); host != "" {
		a.host = host
	}
	if port := legacyAdvertisedPort.Get(s); port != 0 {
		a.port = port
	}
	return a
}

// warnOfStaleAdvertisement catches a flag that moves a listener which the file still advertises at its old port.
func (s *Settings) warnOfStaleAdvertisement(bind namedAddress, advertised address) {
	moved, given := s.given(listeners.setting)
	stated, _ := s.given(advertisedListeners.setting)
	if given && moved.depth < stated.depth && advertised.port != 0 && advertised.port != bind.port {
		s.warnf("listener %s binds %s, but clients are sent to %s by %s", bind.name, bind.address, advertised, s.cite(advertisedListeners.setting))
	}
}
