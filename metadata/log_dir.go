package metadata

import "slices"

// LogDirState says how far a broker can use one of its log directories.
type LogDirState uint8

const (
	// LogDirOnline directories work.
	LogDirOnline LogDirState = 0
	// LogDirFailed directories have had an I/O error, and are not used again until the broker restarts.
	LogDirFailed LogDirState = 1
	// LogDirMissing directories were not found when the broker started.
	LogDirMissing LogDirState = 2
	// LogDirFull directories can be read, but have no room for new records.
	LogDirFull LogDirState = 3
	// LogDirSlow directories take too long to write or sync.
	LogDirSlow LogDirState = 4
)

// String returns the word that commands, JSON and the console show.
func (s LogDirState) String() string {
	return [...]string{"online", "failed", "missing", "full", "slow"}[s]
}

// Offline reports whether the replicas in such a directory can be neither read nor written.
func (s LogDirState) Offline() bool { return s == LogDirFailed || s == LogDirMissing }

// LogDir is one log directory of a broker (KIP-858).
type LogDir struct {
	// ID is stored in the directory, and stays the same when that moves to another path.
	ID    string      `cbor:"1,keyasint,omitempty"`
	Path  string      `cbor:"2,keyasint"`
	State LogDirState `cbor:"3,keyasint,omitempty"`
	// Reason says, in an operator's words, why the directory is not online.
	Reason string `cbor:"4,keyasint,omitempty"`
	// HoldsMetadata means that the broker's metadata store is in the directory.
	HoldsMetadata bool `cbor:"5,keyasint,omitempty"`
	// ReserveSpent means that a full directory has no room even for the records of the internal topics.
	ReserveSpent bool `cbor:"6,keyasint,omitempty"`
}

// HasOfflineLogDir reports whether one of the broker's log directories has failed or is missing.
func (b *Broker) HasOfflineLogDir() bool {
	return slices.ContainsFunc(b.LogDirs, func(dir LogDir) bool { return dir.State.Offline() })
}

// OfflineReplica is a replica whose broker cannot use its log. To its partition it is like a replica on
// a fenced broker: it is not in the ISR and is not elected, but may be in the ELR.
type OfflineReplica struct {
	Broker int32 `cbor:"1,keyasint"`
	// Uncreated means that the broker could not create the log, so no records are out of reach.
	Uncreated bool `cbor:"2,keyasint,omitempty"`
}

// OfflineReplica finds a broker's entry in OfflineReplicas.
func (p *Partition) OfflineReplica(broker int32) (OfflineReplica, bool) {
	if i := slices.IndexFunc(p.OfflineReplicas, func(r OfflineReplica) bool { return r.Broker == broker }); i >= 0 {
		return p.OfflineReplicas[i], true
	}
	return OfflineReplica{}, false
}

// IsOffline reports whether a broker's replica is in OfflineReplicas.
func (p *Partition) IsOffline(broker int32) bool {
	_, offline := p.OfflineReplica(broker)
	return offline
}

// LogDirReport tells the controller the state of all of a broker's log directories, and all of its
// replicas that are offline or impaired. It replaces the previous report.
type LogDirReport struct {
	LogDirs []LogDir `cbor:"1,keyasint,omitempty"`
	// Offline lists the replicas whose logs are out of reach, and Uncreated those whose logs could not be created.
	Offline   []TopicIDPartition `cbor:"2,keyasint,omitempty"`
	Uncreated []TopicIDPartition `cbor:"3,keyasint,omitempty"`
	// CreateFailure is the value for Broker.CreateFailure.
	CreateFailure string `cbor:"4,keyasint,omitempty"`
	// Slow and Full list the impaired replicas.
	Slow []TopicIDPartition `cbor:"5,keyasint,omitempty"`
	Full []TopicIDPartition `cbor:"6,keyasint,omitempty"`
	// SlowMetadataDir is the value for Broker.SlowMetadataDir.
	SlowMetadataDir string `cbor:"7,keyasint,omitempty"`
}
