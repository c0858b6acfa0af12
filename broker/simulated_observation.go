//go:build sim

package broker

import (
	"github.com/ikada-io/ikada/broker/internal/dynconfig"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// This file has what test/sim needs to check a broker's insides while it runs. Nothing here takes a lock.

// OnRegistered has a function called when the broker has registered and has reported its lost logs, but has
// changed no log and taken no role yet. It must be called from Simulation.OnOpen.
func (p Parts) OnRegistered(call func(*metadata.Broker, *replication.ReplicaManager)) {
	p.server.onRegistered = func(v *services) { call(v.self, v.replicas) }
}

// LeaderTerm returns the term in which the broker is the Raft leader, or 0.
func (p Parts) LeaderTerm() uint64 { return p.server.node.PeekLeaderTerm() }

// Settings returns a function that gives the settings which are in force in an image, apart from those for single brokers.
func (p Parts) Settings() func(*metadata.Image) *config.Settings {
	return dynconfig.New(p.server.settings, metadata.NoBroker).For
}

// LastRaftIndex returns where the broker's Raft log ends.
func (p Parts) LastRaftIndex() uint64 { return p.server.node.LastRaftIndex() }
