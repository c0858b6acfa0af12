package web

import "github.com/ikada-io/ikada/replication"

// collectOfflineDirs reads the directories from storage, so that a failure shows even without a controller.
func (s *handler) collectOfflineDirs(out series) {
	offline := map[string]bool{} // A missing directory may have the path of the one that is in its place.
	for _, dir := range replication.LogDirsOf(s.Logs) {
		offline[dir.Path] = offline[dir.Path] || dir.State.Offline()
	}
	for path, isOffline := range offline {
		out.gauge("log_dir_offline", "1 if a log directory has failed or is missing.", one(isOffline), "dir", path)
	}
}
