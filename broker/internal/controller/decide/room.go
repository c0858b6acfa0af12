package decide

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// A broker whose log directories are all full or offline cannot create a log. New replicas avoid it. They
// may still be assigned to it, as to a broker that is down, if the others are enough to take writes.

// hasRoom reports whether a broker has a log directory that may take a new log.
func hasRoom(broker *metadata.Broker) bool {
	return len(broker.LogDirs) == 0 || slices.ContainsFunc(broker.LogDirs, func(dir metadata.LogDir) bool {
		return dir.State != metadata.LogDirFull && !dir.State.Offline()
	})
}

// describeLackOfRoom completes a sentence about a broker for which hasRoom is false.
func describeLackOfRoom(broker *metadata.Broker) string {
	dir := broker.LogDirs[max(0, slices.IndexFunc(broker.LogDirs, func(dir metadata.LogDir) bool { return dir.State == metadata.LogDirFull }))]
	return fmt.Sprintf("has no room for another partition: its log directory %s is %s", dir.Path, dir.State)
}

// checkRoom refuses new partitions that full disks would keep from taking writes. The coordinators' topics are
// exempt, since their logs may use the disks' reserve.
func checkRoom(d *Draft, topic string, assignment [][]int32, minISR int32) error {
	if internaltopic.HasCoordinator(topic) {
		return nil
	}
	for _, replicas := range assignment {
		live := filter(replicas, d.isLive)
		full := filter(live, func(id int32) bool { return !hasRoom(d.image.Broker(id)) })
		if len(full) > 0 && len(live)-len(full) < int(minISR) {
			return kafkaerr.New(kerr.KafkaStorageError, "broker %d %s; free some space, delete topics or add a broker",
				full[0], describeLackOfRoom(d.image.Broker(full[0])))
		}
	}
	return nil
}

// checkRoomForReassignment refuses to add a replica to a broker that could not create its log, since the
// reassignment would never complete.
func checkRoomForReassignment(d *Draft, added []int32) error {
	for _, id := range added {
		if broker := d.image.Broker(id); !hasRoom(broker) {
			return kafkaerr.New(kerr.InvalidReplicaAssignment, "the partition is assigned to broker %d, which %s", id, describeLackOfRoom(broker))
		}
	}
	return nil
}
