package config

import (
	"fmt"
	"net"
	"slices"
	"strings"
)

const zookeeperConnect = "zookeeper.connect"

// CheckFounding fails if a broker with an empty data directory would found a cluster of its own,
// although its settings may be those of one broker among several. Each of the others would do
// the same, and clients would then see separate clusters as one.
func (s *Settings) CheckFounding() error {
	if s.node.Seeds != nil || len(clusterJoin.Get(s)) > 0 {
		return nil
	}
	doubt := s.whyOthersMayFound()
	if doubt == "" {
		return nil
	}
	return fmt.Errorf("not founding a cluster: %s, so each broker with such settings would found a separate one.\n"+
		"If this is the only broker, add the line: cluster.join=%s\n"+
		"If there are several, give each its own cluster.listen=HOST:9093, and all of them the same cluster.secret.file and the line: "+
		"cluster.join=HOST1:9093,HOST2:9093,HOST3:9093", doubt, s.node.ClusterAdvertise)
}

// whyOthersMayFound explains why another broker with a similar file could also start a cluster of its
// own, or returns "" if none could. Only one broker has a given ID, so each of Kafka's stock files may
// start a cluster with the ID that it ships with.
func (s *Settings) whyOthersMayFound() string {
	if s.isGiven(clusterJoin.setting) && s.hidesSeeds() {
		return s.cite(clusterJoin.setting) + " hides the seeds that another setting names"
	}
	voters, bootstrap := quorumVoters.Get(s), quorumBootstrap.Get(s)
	switch {
	case len(voters) > 0:
		if voter := voters[0]; voter.right.loopback() && voter.left != s.node.BrokerID {
			return fmt.Sprintf("%s names another node, at an address that leads every broker to itself", s.cite(quorumVoters.setting))
		}
	case len(bootstrap) > 0:
		if bootstrap[0].loopback() && (s.isBrokerOnly() || s.node.BrokerID != stockNodeID && s.servesOtherMachines()) {
			return s.cite(quorumBootstrap.setting) + " leads every broker to itself"
		}
	case s.zookeeper() != "":
		if s.node.BrokerID != stockBrokerID || !isOneLoopbackServer(s.zookeeper()) {
			return "Ikada's brokers do not find each other through " + zookeeperConnect
		}
	case s.isBrokerOnly():
		return s.cite(processRoles.setting) + " says that the controller is another node, and no setting names one"
	}
	return ""
}

// The IDs in Kafka's stock files for ZooKeeper and for KRaft.
const stockBrokerID, stockNodeID = 0, 1

// hidesSeeds reports whether any source names seeds. It is called when the list in effect is empty, so
// true means that one source overrides another's seeds.
func (s *Settings) hidesSeeds() bool {
	for _, row := range seedSettings {
		for o := range s.occurrences(row) {
			if o.normal != "" {
				return true
			}
		}
	}
	return false
}

func (s *Settings) isBrokerOnly() bool { return slices.Equal(processRoles.Get(s), []string{"broker"}) }

func (s *Settings) servesOtherMachines() bool {
	return slices.ContainsFunc(s.node.Listeners, func(l Listener) bool { return !address{host: l.AdvertisedHost}.loopback() })
}

// zookeeper is the value of zookeeper.connect in the strongest source that has it.
func (s *Settings) zookeeper() string {
	for _, l := range s.layers {
		if value, given := l.values[zookeeperConnect]; given {
			return value
		}
	}
	return ""
}

// isOneLoopbackServer takes ZooKeeper's HOST:PORT,HOST:PORT/CHROOT, in which ports are optional.
func isOneLoopbackServer(connect string) bool {
	server, _, _ := strings.Cut(strings.ToLower(connect), "/")
	if host, _, err := net.SplitHostPort(server); err == nil {
		server = host
	}
	return !strings.Contains(connect, ",") && address{host: server}.loopback()
}
