package membership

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

// gossip spreads the nodes' addresses. It decides nothing: only the controller fences.
type gossip struct {
	list      *memberlist.Memberlist
	transport *gossipTransport
	logger    *zap.Logger
	meta      []byte
	onJoin    func()

	mu sync.Mutex
	// addresses is by gossip name, which is new with each process so that a node that returns at
	// another address is not taken for an impostor.
	addresses map[string]string
}

// gossipMeta is what a node gossips about itself.
type gossipMeta struct {
	Address  string `cbor:"1,keyasint"`
	MinLevel int32  `cbor:"2,keyasint"`
	MaxLevel int32  `cbor:"3,keyasint"`
}

func nodeOf(gossipName string) metadata.NodeID {
	node, _, _ := strings.Cut(gossipName, ".")
	return metadata.NodeID(node)
}

// startGossip calls onJoin, which must not block, when a process appears.
func startGossip(port *peer.Port, incarnation string, logger *zap.Logger, onJoin func()) (*gossip, error) {
	self := port.Self()
	meta, err := frame.Marshal(0, gossipMeta{self.Address, self.Levels.Min, self.Levels.Max})
	if err != nil || len(meta) > memberlist.MetaMaxSize {
		return nil, errors.Join(fmt.Errorf("the advertised cluster address %.80q is too long", self.Address), err)
	}
	g := &gossip{logger: logger.Named("gossip"), meta: meta, onJoin: onJoin, addresses: map[string]string{}}
	config := memberlist.DefaultLANConfig()
	// Nothing that memberlist reports calls for an operator.
	if config.Logger, err = zap.NewStdLogAt(g.logger, zapcore.DebugLevel); err != nil {
		return nil, err
	}
	g.transport = newGossipTransport(port)
	config.Name = string(self.Node) + "." + incarnation
	config.Transport, config.Delegate, config.Events = g.transport, g, g
	config.ProtocolVersion = 2 // a later library may have another default
	config.RequireNodeNames = true
	config.DisableTcpPings = true // every ping is one
	config.TCPTimeout = 2 * probeTimeout
	config.EnableCompression = false
	if g.list, err = memberlist.Create(config); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start gossip: %w", err), g.transport.Shutdown())
	}
	return g, nil
}

// members gives the addresses of each node that is believed alive. A node that has just
// restarted may have two.
func (g *gossip) members() map[metadata.NodeID][]string {
	g.mu.Lock()
	defer g.mu.Unlock()
	members := map[metadata.NodeID][]string{}
	for name, address := range g.addresses {
		members[nodeOf(name)] = append(members[nodeOf(name)], address)
	}
	return members
}

// join exchanges member lists with a node whose address is in the book.
func (g *gossip) join(node metadata.NodeID) {
	if _, err := g.list.Join([]string{string(node) + "/" + placeholderAddress.String()}); err != nil {
		g.logger.Debug("cannot exchange member lists", zap.Error(err))
	}
}

func (g *gossip) close() error { return g.list.Shutdown() }

// The methods below are memberlist's delegates. They run under its lock and must not block.

func (g *gossip) NotifyJoin(node *memberlist.Node) {
	var meta gossipMeta
	if frame.Unmarshal(node.Meta, &meta) != nil {
		return
	}
	g.mu.Lock()
	g.addresses[node.Name] = meta.Address
	g.mu.Unlock()
	g.onJoin()
}

func (g *gossip) NotifyLeave(node *memberlist.Node) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.addresses, node.Name)
}

func (g *gossip) NotifyUpdate(node *memberlist.Node) { g.NotifyJoin(node) }
func (g *gossip) NodeMeta(int) []byte                { return g.meta }
func (g *gossip) NotifyMsg([]byte)                   {}
func (g *gossip) GetBroadcasts(int, int) [][]byte    { return nil }
func (g *gossip) LocalState(bool) []byte             { return nil }
func (g *gossip) MergeRemoteState([]byte, bool)      {}
