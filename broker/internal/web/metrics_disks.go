package web

import (
	"strconv"

	"github.com/ikada-io/ikada/broker/internal/repair"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

func (s *handler) collectDisks(out series) {
	s.collectOfflineDirs(out)
	s.collectImpairedDisks(out)
	for _, dir := range s.Logs.Usage() {
		if dir.TotalBytes >= 0 {
			out.gauge("disk_size_bytes", "Size of the file system of a data directory.", dir.TotalBytes, "dir", dir.Path)
			out.gauge("disk_usable_bytes", "Room left on it.", dir.UsableBytes, "dir", dir.Path)
		}
	}
	stored := map[string]int64{}
	for _, log := range s.Logs.UnsortedLogs() {
		stored[log.ID().Topic] += log.Size()
	}
	corrupt := repair.CorruptReplicas(s.Node.Image(), s.Self.ID, s.Logs)
	out.gauge("damaged_replicas", "Replicas on this broker that have failed a checksum and are not repaired yet.", int64(len(corrupt)))
	for _, c := range corrupt {
		out.gauge("corrupt_offset", "First corrupt offset of a replica on this broker.", c.Offset,
			"topic", c.Topic, "partition", strconv.Itoa(int(c.Partition)), "unrepairable", strconv.FormatBool(c.Unrepairable))
	}
	for topic, bytes := range stored {
		out.gauge("topic_stored_bytes", "Size of a topic's replicas on this broker.", bytes, "topic", topic)
	}
}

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
