package storage

import "path/filepath"

// OwnPaths lists what the store has made directly in its data directories: its files, its logs,
// and the logs that it has set aside or is deleting. Those are known by a file that only it writes.
func (m *LogManager) OwnPaths() (paths []string) {
	open := map[string]bool{}
	for _, log := range m.Logs() {
		open[log.Dir()] = true
	}
	for _, dir := range m.dirs {
		paths = append(paths, filepath.Join(dir.path, lockFile), filepath.Join(dir.path, cleanShutdownFile))
		entries, _ := m.files.List(dir.path) // Open has listed the directory, and reported any failure.
		for _, entry := range entries {
			path := filepath.Join(dir.path, entry.Name)
			if open[path] {
				paths = append(paths, path)
			} else if _, err := m.files.Size(filepath.Join(path, stateFile)); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
