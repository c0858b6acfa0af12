package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Node is who this broker is, where it keeps its data and how it is reached.
type Node struct {
	BrokerID    int32 // -1: the controller assigns one
	Rack        string
	ClusterID   string // empty: a founder makes one up, and a joiner takes that of its seeds
	LogDirs     []string
	MetadataDir string
	Listeners   []Listener // for clients; at least one

	ClusterListen    string
	ClusterAdvertise string // port 0: as bound
	Seeds            []string
	SecretFile       string // empty: none
	Admission        Admission
	HTTPListen       string // empty: off
}

// Listener is one address on which Kafka clients are served.
type Listener struct {
	Name, Bind, AdvertisedHost string
	AdvertisedPort             int32 // 0: as bound
}

// Node returns the broker's identity and addresses. Its slices must not be modified.
func (s *Settings) Node() Node { return s.node }

func (s *Settings) resolveNode() error {
	if roles := processRoles.Get(s); len(roles) > 0 && !slices.Contains(roles, "broker") {
		return fmt.Errorf("%s is not possible: Ikada has no controller-only nodes, as its brokers elect the controller among themselves; "+
			"leave this node out and list the brokers' cluster ports in cluster.join, or use broker,controller", s.cite(processRoles.setting))
	}
	s.node.BrokerID, s.node.Rack, s.node.ClusterID = brokerID.Get(s), brokerRack.Get(s), clusterID.Get(s)
	return errors.Join(s.resolveDirectories(), s.checkStaticCordon(), s.resolveAddresses())
}

func (s *Settings) resolveDirectories() error {
	for _, dir := range logDirs.Get(s) {
		if dir = filepath.Clean(dir); slices.Contains(s.node.LogDirs, dir) {
			return fmt.Errorf("invalid setting %s: it names %s twice", s.cite(logDirs.setting), quote(dir))
		}
		s.node.LogDirs = append(s.node.LogDirs, dir)
	}
	parent := metadataLogDir.Get(s)
	if parent == "" {
		parent = s.node.LogDirs[0]
	}
	s.node.MetadataDir = filepath.Join(parent, "__cluster_metadata")
	return nil
}

func (s *Settings) resolveAddresses() error {
	var bound ports
	if err := s.resolveListeners(&bound); err != nil {
		return err
	}
	// Who may use the cluster port depends on what the listeners ask of clients.
	if err := s.resolveSecurity(); err != nil {
		return err
	}
	http := httpListen.Get(s)
	// An address that the operator chose is claimed before any default that could move.
	if http != nil && s.isChosen(httpListen.setting) {
		if err := bound.claim("http.listen", *http); err != nil {
			return err
		}
		s.node.HTTPListen = http.String()
	}
	if err := s.resolveCluster(&bound); err != nil {
		return err
	}
	if http != nil && !s.isChosen(httpListen.setting) {
		s.node.HTTPListen = s.claimDefault(&bound, "http.listen", *http).String()
	}
	return nil
}

// ports are the addresses that this broker binds, each with what it is for.
type ports []namedAddress

func (p *ports) claim(purpose string, a address) error {
	for _, taken := range *p {
		if taken.overlaps(a) {
			return fmt.Errorf("%s (%s) and %s (%s) cannot share a port", taken.name, taken.address, purpose, a)
		}
	}
	*p = append(*p, namedAddress{purpose, a})
	return nil
}

// claimDefault claims a default address, moving it to the next free port if this broker already uses
// it. Kafka files often serve clients on 9093 or 9094.
func (s *Settings) claimDefault(bound *ports, key string, a address) address {
	wanted := a.port
	for bound.claim(key, a) != nil {
		a.port++
	}
	if a.port != wanted {
		s.notef("%s is %s, because this broker uses port %d for something else", key, a, wanted)
	}
	return a
}

// reachable replaces a wildcard host, which nobody can dial, with the machine's name.
func (s *Settings) reachable(a address, what, key string) (address, error) {
	if !a.wildcard() {
		return a, nil
	}
	host, err := machineName()
	if err != nil {
		return a, fmt.Errorf("%s binds every interface and the machine's name is unknown (%w): set %s", what, err, key)
	}
	s.notef("%s is advertised under the machine's name, %s; set %s if that name does not lead here from everywhere", what, host, key)
	return address{host, a.port}, nil
}

// machineName is in lower case, as are the hosts in settings that it is compared with.
func machineName() (string, error) {
	host, err := os.Hostname()
	return strings.ToLower(host), err
}

// WithDirsOf returns the settings with the directories of node, which are those that a start has found.
func (s *Settings) WithDirsOf(node Node) *Settings {
	next := *s
	next.node.LogDirs, next.node.MetadataDir = node.LogDirs, node.MetadataDir
	return &next
}
