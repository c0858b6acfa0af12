package discovery

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// Gossip spreads the nodes' addresses, with hashicorp/memberlist.
type Gossip struct {
	list      *memberlist.Memberlist
	transport *gossipTransport
	logger    *zap.Logger
	meta      []byte
	onJoin    func()

	mu sync.Mutex
	// addresses maps each gossip name to a cluster address. The name is NODE.INCARNATION, and so is new with
	// each process. memberlist would otherwise reject a node that restarts at another address.
	addresses map[string]string
}

// GossipMeta is what a node gossips about itself.
type GossipMeta struct {
	Address  string `cbor:"1,keyasint"`
	MinLevel int32  `cbor:"2,keyasint"`
	MaxLevel int32  `cbor:"3,keyasint"`
}

func nodeOf(gossipName string) metadata.NodeID {
	node, _, _ := strings.Cut(gossipName, ".")
	return metadata.NodeID(node)
}

// StartGossip starts to gossip over the port, which must not be open yet. It calls onJoin, which must not
// block, whenever a process appears.
func StartGossip(port *peer.Port, incarnation string, logger *zap.Logger, onJoin func()) (*Gossip, error) {
	self := port.Self()
	meta, err := frame.Marshal(0, GossipMeta{self.Address, self.Levels.Min, self.Levels.Max})
	if err != nil || len(meta) > memberlist.MetaMaxSize {
		return nil, errors.Join(fmt.Errorf("the advertised cluster address %.80q is too long", self.Address), err)
	}
	g := &Gossip{logger: logger.Named("gossip"), meta: meta, onJoin: onJoin, addresses: map[string]string{}}
	config := memberlist.DefaultLANConfig()
	// Nothing that memberlist logs needs an operator's attention.
	if config.Logger, err = zap.NewStdLogAt(g.logger, zapcore.DebugLevel); err != nil {
		return nil, err
	}
	g.transport = newGossipTransport(port)
	config.Name = string(self.Node) + "." + incarnation
	config.Transport, config.Delegate, config.Events, config.Alive = g.transport, g, g, g
	config.ProtocolVersion = 2 // It is pinned, as a later library may have another default.
	config.RequireNodeNames = true
	config.DisableTcpPings = true // Every ping already goes over TCP.
	config.TCPTimeout = 2 * peer.ProbeTimeout
	config.EnableCompression = false
	if g.list, err = memberlist.Create(config); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start gossip: %w", err), g.transport.Shutdown())
	}
	return g, nil
}

// Members returns the addresses of each node that is believed to be alive. A node that has just restarted
// may have two.
func (g *Gossip) Members() map[metadata.NodeID][]string {
	g.mu.Lock()
	defer g.mu.Unlock()
	members := map[metadata.NodeID][]string{}
	for name, address := range g.addresses {
		members[nodeOf(name)] = append(members[nodeOf(name)], address)
	}
	return members
}

// join exchanges member lists with a node that is in the address book.
func (g *Gossip) join(node metadata.NodeID) {
	if _, err := g.list.Join([]string{string(node) + "/" + placeholderAddress.String()}); err != nil {
		g.logger.Debug("cannot exchange member lists", zap.Error(err))
	}
}

// Close stops gossiping, without telling the other nodes.
func (g *Gossip) Close() error { return g.list.Shutdown() }

// The methods below are memberlist's delegates. They run under its lock and must not block.

func (g *Gossip) NotifyJoin(node *memberlist.Node) {
	var meta GossipMeta
	if frame.Unmarshal(node.Meta, &meta) != nil {
		return
	}
	g.mu.Lock()
	g.addresses[node.Name] = meta.Address
	g.mu.Unlock()
	g.onJoin()
}

func (g *Gossip) NotifyLeave(node *memberlist.Node) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.addresses, node.Name)
}

// NotifyAlive accepts every node. It exists for the check that comes with it; see checkedConn.
func (g *Gossip) NotifyAlive(*memberlist.Node) error { return nil }

func (g *Gossip) NotifyUpdate(node *memberlist.Node) { g.NotifyJoin(node) }
func (g *Gossip) NodeMeta(int) []byte                { return g.meta }
func (g *Gossip) NotifyMsg([]byte)                   {}
func (g *Gossip) GetBroadcasts(int, int) [][]byte    { return nil }
func (g *Gossip) LocalState(bool) []byte             { return nil }
func (g *Gossip) MergeRemoteState([]byte, bool)      {}
