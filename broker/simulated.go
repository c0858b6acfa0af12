//go:build sim

package broker

import (
	"slices"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// This file is how test/sim starts a broker and looks into it. No other build has it.

// Simulation is what a simulated broker runs on.
type Simulation struct {
	Env env.Env
	// FoundingLevel is the level of a cluster that the broker founds, and SnapshotEntries the number of
	// Raft entries between two snapshots. With 0, each is as in a real broker.
	FoundingLevel   int32
	SnapshotEntries uint64
	Storage         storage.Tuning
	// OnOpen is called when the broker has opened its directories.
	OnOpen func(Parts)
	// OpenStore returns a client for the object store at a URL.
	OpenStore func(url string) (objectstore.Store, error)
}

// StartSimulated is Start on a simulated machine.
func StartSimulated(simulation Simulation, c Config) (*Broker, error) {
	return startTuned(simulation.Env, raftfsm.MemoryBackend(), tuning{
		foundingLevel: simulation.FoundingLevel, snapshotEntries: simulation.SnapshotEntries, tuneStorage: simulation.Storage.Apply,
		onOpen: func(s *server) { simulation.OnOpen(Parts{s}) }, simulatedStore: simulation.OpenStore, withoutLagSamples: true,
	}, c)
}

// Parts shows the insides of a broker. The caller must change nothing.
type Parts struct{ server *server }

// Image returns the metadata that the broker has applied.
func (p Parts) Image() *metadata.Image { return p.server.node.Image() }

// Changed returns a channel that is closed when the Image may next have changed.
func (p Parts) Changed() <-chan struct{} { return p.server.node.Changed() }

// ControllerID returns the broker that this one takes for the controller, or metadata.NoBroker.
func (p Parts) ControllerID() int32 { return p.server.node.ControllerID() }

// IsVoter reports whether the broker takes a node for a voter.
func (p Parts) IsVoter(node metadata.NodeID) bool {
	return slices.Contains(p.server.node.Controller().Voters(), node)
}

// Logs returns the broker's logs.
func (p Parts) Logs() *storage.LogManager { return p.server.logs }

// Joined returns the broker's registration and its replicas. Both are nil until it has joined its cluster.
func (p Parts) Joined() (*metadata.Broker, *replication.ReplicaManager) {
	if services := p.server.joined.Load(); services != nil {
		return services.self, services.replicas
	}
	return nil, nil
}
