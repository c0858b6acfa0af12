package harness

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// firstHostPort is the Kafka port of a broker in a namespace of its own. Its other two ports follow.
const firstHostPort = 9092

// clientHost is this process's host number. A broker's is its ID.
const clientHost = 0

var networkCount atomic.Int32

// A network is a star of namespaces: host h is 10.n.h.2, behind a router. Packets
// are dropped in the router, so that the sender gets no error of any kind.
type network struct {
	number int32
	router *namespace
	mtu    int
	// slowLinks counts the calls that have slowed links down.
	slowLinks atomic.Int32

	mu    sync.Mutex
	hosts map[int32]*namespace
	cuts  []cut
}

// A cut drops what one host sends to another.
type cut struct {
	from, to int32
	// outgoingOnly drops only the packets of connections that the sender opened, and lets its replies pass.
	outgoingOnly bool
}

func newNetwork(largePackets bool) (*network, error) {
	if !inSandbox() {
		return nil, errors.New("a cluster with Namespaces needs harness.Sandboxed or harness.EnterSandbox first")
	}
	router, err := newNamespace()
	if err != nil {
		return nil, err
	}
	n := &network{number: networkCount.Add(1) % 256, router: router, mtu: 1500, hosts: map[int32]*namespace{}}
	if largePackets {
		n.mtu = 65_000
	}
	err = router.run("1", "tee", "/proc/sys/net/ipv4/ip_forward")
	if err == nil { // a slow link brings packets in on another device than the one that leads to their sender
		err = router.run("0", "tee", "/proc/sys/net/ipv4/conf/all/rp_filter", "/proc/sys/net/ipv4/conf/default/rp_filter")
	}
	if err == nil {
		err = n.attach(clientHost, ownNamespace)
	}
	if err != nil {
		return nil, errors.Join(err, n.close())
	}
	return n, nil
}

func (n *network) address(host int32) string { return fmt.Sprintf("10.%d.%d.2", n.number, host) }

// attach wires a host to the router.
func (n *network) attach(host int32, open func() (*namespace, error)) error {
	space, err := open()
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts[host] = space
	port, device := fmt.Sprintf("host%d", host), fmt.Sprintf("net%d", n.number)
	gateway := fmt.Sprintf("10.%d.%d.1", n.number, host)
	err = n.router.ip(
		fmt.Sprintf("link add %s mtu %d type veth peer name %s mtu %[2]d netns %[4]s", port, n.mtu, device, space.path()),
		fmt.Sprintf("address add %s/24 dev %s", gateway, port),
		fmt.Sprintf("link set %s up", port))
	if err != nil {
		return err
	}
	return space.ip(
		"link set lo up",
		fmt.Sprintf("address add %s/24 dev %s", n.address(host), device),
		fmt.Sprintf("link set %s up", device),
		fmt.Sprintf("route add 10.%d.0.0/16 via %s", n.number, gateway))
}

func (n *network) wrap(host int32, argv []string) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.hosts[host].wrap(argv...)
}

func (n *network) addCuts(cuts []cut) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	var commands []string
	for _, c := range cuts {
		if !slices.Contains(n.cuts, c) {
			n.cuts = append(n.cuts, c)
			commands = append(commands, "rule add "+n.rule(c))
		}
	}
	return n.router.ip(commands...)
}

func (n *network) removeCuts() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	var commands []string
	for _, c := range n.cuts {
		commands = append(commands, "rule delete "+n.rule(c))
	}
	n.cuts = nil
	return n.router.ip(commands...)
}

// rule returns the routing rule for a cut. Each kind of cut has a priority of its own, because deleting the
// wider rule could otherwise match the narrower one.
func (n *network) rule(c cut) string {
	hosts := fmt.Sprintf("from %s to %s", n.address(c.from), n.address(c.to))
	if c.outgoingOnly {
		return fmt.Sprintf("priority 2 %s dport %d-%d blackhole", hosts, firstHostPort, firstHostPort+2)
	}
	return fmt.Sprintf("priority 1 %s blackhole", hosts)
}

func (n *network) close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	errs := []error{n.router.close()}
	for _, host := range n.hosts {
		errs = append(errs, host.close())
	}
	return errors.Join(errs...)
}
