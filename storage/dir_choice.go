package storage

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// maxPreferredDirs limits how many choices PreferDir remembers.
const maxPreferredDirs = 200_000

// FindDir returns the log directory at an absolute path, or the error for a client that names it.
func (m *LogManager) FindDir(path string) (*LogDir, error) {
	path = filepath.Clean(path)
	for _, d := range m.dirs {
		if d.path == path {
			return d, d.Failure()
		}
	}
	if slices.ContainsFunc(m.DirStatuses(), func(s DirStatus) bool { return s.Path == path }) {
		return nil, kafkaerr.New(kerr.KafkaStorageError, "the log directory %s is missing", path)
	}
	return nil, kafkaerr.New(kerr.LogDirNotFound, "%.200q is not one of the broker's log directories", path)
}

// Cordon keeps new logs and moves out of the directories at the given paths, and lets them into all
// others (KIP-1066). A new log goes to a cordoned directory only if all others have failed.
func (m *LogManager) Cordon(paths []string) {
	for _, d := range m.dirs {
		d.cordoned.Store(slices.ContainsFunc(paths, func(path string) bool {
			absolute, err := filepath.Abs(path)
			return err == nil && absolute == d.path
		}))
	}
}

// Cordoned reports whether the last call of Cordon named the directory.
func (d *LogDir) Cordoned() bool { return d.cordoned.Load() }

// checkAcceptsLogs returns the reason why no log may be sent to the directory, or nil.
func (d *LogDir) checkAcceptsLogs() error {
	if d.Cordoned() {
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "the log directory %s is cordoned", d.path)
	}
	return d.Failure()
}

// PreferDir chooses the directory for a partition's log that does not exist yet. The choice is kept in
// memory, and holds for the next log of that name, provided that the directory can then take it.
func (m *LogManager) PreferDir(topic string, partition int32, d *LogDir) error {
	if err := d.checkAcceptsLogs(); err != nil {
		return err
	}
	name := ID{Topic: topic, Partition: partition}.dirName()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.preferredDirs) >= maxPreferredDirs && m.preferredDirs[name] == nil {
		return kafkaerr.New(kerr.PolicyViolation, "directories are already chosen for %d replicas that do not exist", maxPreferredDirs)
	}
	m.preferredDirs[name] = d
	return nil
}

// refusalMemory is how long new logs avoid a log directory in which one could not be created.
const refusalMemory = time.Minute

// chooseDir returns the log directory for a new log. Those that have lately refused one come last, and
// take turns. preferred, which may be nil, comes first among its equals. The caller holds mu.
func (m *LogManager) chooseDir(preferred *LogDir) *LogDir {
	forgotten := m.options.nowMs() - refusalMemory.Milliseconds()
	lastRefusal := func(d *LogDir) int64 {
		switch {
		case d.Failure() != nil:
			return math.MaxInt64
		case d.Cordoned():
			return math.MaxInt64 - 1
		case d.guard.Full():
			return math.MaxInt64 - 2
		case d.disk.Slow():
			return math.MaxInt64 - 3
		}
		return max(d.refusedLogAt.Load(), forgotten)
	}
	best := slices.MinFunc(m.dirs, func(a, b *LogDir) int {
		return cmp.Or(cmp.Compare(lastRefusal(a), lastRefusal(b)), cmp.Compare(a.placed, b.placed))
	})
	if preferred != nil && lastRefusal(preferred) == lastRefusal(best) {
		return preferred
	}
	return best
}
