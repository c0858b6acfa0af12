//go:build sim

package world

import (
	"time"

	"github.com/ikada-io/ikada/storage"
)

// Plan is what a run is made of.
type Plan struct {
	// Brokers is how many start at once. The first three are the founders.
	Brokers int
	// Racks is the number of racks that the brokers and the workload's clients are spread over, or 0 for none.
	Racks int
	// Disks is the number of log directories of each broker. MetadataDisk gives the metadata store a disk of its own.
	Disks        int
	MetadataDisk bool
	// Level, SnapshotEntries and Storage are as in broker.Simulation.
	Level           int32
	SnapshotEntries uint64
	Storage         storage.Tuning
	// Secret has the brokers talk to each other over TLS.
	Secret bool
	// Store is the cluster's own object store, or nil.
	Store *Store
	// Settings are added to those that the workload needs.
	Settings map[string]string

	// Latency is the least time that a packet takes, and SyncLatency the most that a sound disk takes for a sync.
	Latency, SyncLatency time.Duration
	// BacksOff is as in memnet.Network.
	BacksOff bool
	// PreemptEvery is as in package sched.
	PreemptEvery uint32

	// Clients, Stretch and Partitions are as in workload.Options.
	Clients    []string
	Stretch    float64
	Partitions int32
}
