package web

import "github.com/ikada-io/ikada/storage"

// collectImpairedDisks goes by what this broker knows itself, which holds even without a controller.
func (s *handler) collectImpairedDisks(out series) {
	for _, dir := range s.Logs.DirStatuses() {
		if dir.State == storage.DirMissing {
			continue // Another directory may have its path.
		}
		out.gauge("disk_full", "1 while a data directory is down to its reserve, and takes no new records.", one(dir.State == storage.DirFull), "dir", dir.Path)
	}
	for _, disk := range s.Logs.Disks().All() {
		out.gauge("disk_slow", "1 while the disk of a directory hangs or is very slow.", one(disk.Slow()), "dir", disk.Dir())
	}
}
