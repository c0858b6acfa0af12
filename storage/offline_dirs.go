package storage

import "slices"

// A log directory is offline if it has failed, or if the caller of Open has found it missing or unusable.
// The other directories go on without it (KIP-858).

// DirIdentity is what the caller of Open knows about a log directory.
type DirIdentity struct {
	ID string
	// HoldsMetadata means that the broker's metadata store is in the directory.
	HoldsMetadata bool
	// Returned means that the broker has run without the directory, and so may have made other logs of its
	// partitions since.
	Returned bool
}

// DirError is a failure of Open that concerns only one log directory. Open may succeed without that one.
type DirError struct {
	Path string
	Err  error
}

func (e *DirError) Error() string { return e.Err.Error() }
func (e *DirError) Unwrap() error { return e.Err }

// Path returns the directory's absolute path.
func (d *LogDir) Path() string { return d.path }

// HadCleanShutdown reports whether Open found a clean-shutdown marker in the directory. Its logs then
// have everything that they held when it was last in use, whatever has happened to the other directories.
func (d *LogDir) HadCleanShutdown() bool { return d.cleanShutdownEpoch != 0 }

// HasOfflineDir reports whether some of the broker's logs may be out of reach.
func (m *LogManager) HasOfflineDir() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.offlineDirs) > 0 || slices.ContainsFunc(m.dirs, func(d *LogDir) bool { return d.Failure() != nil })
}

// ForgetOfflineDir removes a directory that Open was given as offline, because nothing in it is needed.
func (m *LogManager) ForgetOfflineDir(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.offlineDirs = slices.DeleteFunc(m.offlineDirs, func(dir DirStatus) bool { return dir.ID == id })
}

// FailDir fails the log directory at an absolute path, for a caller whose own use of it has failed.
func (m *LogManager) FailDir(path string, cause error) {
	for _, d := range m.dirs {
		if d.path == path {
			_ = d.fail(cause) // The directory reports the failure.
		}
	}
}

// AllDirsFailed returns the first directory's failure if every directory has one, and otherwise nil.
func (m *LogManager) AllDirsFailed() error {
	if slices.ContainsFunc(m.dirs, func(d *LogDir) bool { return d.Failure() == nil }) {
		return nil
	}
	return m.dirs[0].Failure()
}

// Release stops the background work of a failed directory, and closes its files and its lock, so that its
// disk can be unmounted while the broker runs. It must come after Start, and may wait for the disk.
func (d *LogDir) Release() {
	d.stop()
	_, _ = d.closeLogsOnce(), d.closeLock() // Both can only repeat the directory's failure.
}
