package membership

import (
	"cmp"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// roomInterval is the time between two measurements of the room for metadata.
const roomInterval = time.Second

// measureMetadataRoom keeps the heartbeats' MetadataRoom up to date until the node stops. It has a
// goroutine of its own, so that a disk that hangs holds up no heartbeat.
func (n *Node) measureMetadataRoom() {
	var pending int64
	var pendingVersion uint64
	for running := true; running; running = notify.Sleep(n.ctx, roomInterval, nil) {
		if version := n.log.Progress().Version; version != pendingVersion {
			if size, err := n.log.PendingBytes(); err == nil {
				pending, pendingVersion = size, version
			}
		}
		// A disk that cannot be measured is reported by those who write to it.
		if space, err := n.options.MetadataSpace(); err == nil {
			n.Lifecycle.SetMetadataRoom(cmp.Or(space-pending, -1))
		}
	}
}
