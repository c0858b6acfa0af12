package storage

// DirState says how far a log directory can be used.
type DirState uint8

const (
	// DirOnline directories work.
	DirOnline DirState = iota
	// DirFailed directories have had an I/O error, and are not used again until the next Open.
	DirFailed
	// DirMissing directories were not found by Open.
	DirMissing
	// DirFull directories can be read, but have no room for new records.
	DirFull
	// DirSlow directories take too long to write or sync.
	DirSlow
)

// DirStatus describes one log directory.
type DirStatus struct {
	ID, Path string
	State    DirState
	// Reason says, in an operator's words, why the directory is not online. It stays the same for as long
	// as the state does, because each change is written to the cluster's metadata.
	Reason string
	// HoldsMetadata is as in DirIdentity.
	HoldsMetadata bool
	// ReserveSpent means that a full directory has no room even for the logs with Config.UsesReserve.
	ReserveSpent bool
}

// Status describes the directory. It does no I/O.
func (d *LogDir) Status() DirStatus {
	status := DirStatus{ID: d.identity.ID, Path: d.path, HoldsMetadata: d.identity.HoldsMetadata}
	if failure := d.failure.Load(); failure != nil {
		status.State, status.Reason = DirFailed, failure.cause.Error()
	} else {
		status.State, status.Reason = d.impairment()
		status.ReserveSpent = status.State == DirFull && d.reserveSpent.Load()
	}
	return status
}

// DirStatuses describes every log directory. It does no I/O.
func (m *LogManager) DirStatuses() []DirStatus {
	statuses := make([]DirStatus, len(m.dirs))
	for i, d := range m.dirs {
		statuses[i] = d.Status()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return append(statuses, m.offlineDirs...)
}
