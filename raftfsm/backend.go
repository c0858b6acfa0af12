package raftfsm

import (
	"github.com/ikada-io/ikada/raftfsm/internal/store"
	"github.com/ikada-io/ikada/raftfsm/internal/store/boltstore"
	"github.com/ikada-io/ikada/raftfsm/internal/store/memstore"
)

// Backend is the implementation that holds a Store's log, values and snapshot.
type Backend = store.Backend

// BoltBackend returns the Backend that brokers run on: a bbolt file and hashicorp/raft's snapshot
// files. It works only on the machine's own file system.
func BoltBackend() Backend { return boltstore.Backend{} }

// MemoryBackend returns a Backend for tests that works on any vfs.FS, such as one in memory.
func MemoryBackend() Backend { return memstore.Backend{} }
