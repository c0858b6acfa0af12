package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// Every broker stores all the metadata, and stops if it cannot. Each therefore says in its heartbeats how
// much room it has for more, and the controller refuses the clients' changes that would not fit.

const (
	// storedPerByte is the disk space that one byte of records may take, in the log and in two snapshots.
	storedPerByte = 4
	// roomDelay is how long a change may take to show in the heartbeats.
	roomDelay = 2 * time.Second
	// allowanceBytes is how many bytes of records each operation may add while there is no room. It lets an
	// operator lower a topic's retention or remove a user, even after a flood of some other request.
	allowanceBytes = 256 << 10
)

// brokerRoom is the room that one broker has for more metadata.
type brokerRoom struct {
	broker int32
	bytes  int64
}

// leastMetadataRoom returns the least room among the brokers that send heartbeats. It reports false if
// none of them has named a limit.
func (h *heartbeatTracker) leastMetadataRoom(image *metadata.Image) (least brokerRoom, limited bool) {
	for broker := range image.Brokers() {
		s := h.sessions[broker.Node]
		if room := s.last.MetadataRoom; room != 0 && !h.expired(s) && (!limited || room < least.bytes) {
			least, limited = brokerRoom{broker.ID, room}, true
		}
	}
	return least, limited
}

// metadataGrowth accounts for the records that clients' requests add. Only the writer's goroutine uses it.
type metadataGrowth struct {
	// recent counts the bytes since periodStart, and earlier those of the period before.
	periodStart     time.Time
	recent, earlier int64
	// allowanceUsed holds, by operation, the bytes that were admitted since the room ran out.
	allowanceUsed map[string]int64
}

// admit decides whether an operation may add size bytes of records.
func (g *metadataGrowth) admit(operation string, size int64, room brokerRoom, now time.Time) error {
	if age := now.Sub(g.periodStart); age >= 2*roomDelay {
		g.periodStart, g.recent, g.earlier = now, 0, 0
	} else if age >= roomDelay {
		g.periodStart, g.recent, g.earlier = now, 0, g.recent
	}
	switch {
	case storedPerByte*(size+g.recent+g.earlier) <= room.bytes:
		g.allowanceUsed = nil
	case g.allowanceUsed[operation]+size <= allowanceBytes:
		if g.allowanceUsed == nil {
			g.allowanceUsed = map[string]int64{}
		}
		g.allowanceUsed[operation] += size
	default:
		return kafkaerr.New(kerr.KafkaStorageError,
			"the disk that holds the cluster's metadata on broker %d has no room for this change; free some space there, or delete topics", room.broker)
	}
	g.recent += size
	return nil
}

// withinMetadataRoom wraps the decision of a call. If clients can use the call to add metadata without bound,
// the decision then fails when its records, including its stored answer, do not fit on every broker.
func (a *activeController) withinMetadataRoom(call *client.Call, decision func(*decide.Draft) error) func(*decide.Draft) error {
	if !call.AddsMetadata {
		return decision
	}
	return func(d *decide.Draft) error {
		before := len(d.Records())
		if err := decision(d); err != nil || len(d.Records()) == before {
			return err
		}
		a.mu.Lock()
		room, limited := a.heartbeats.leastMetadataRoom(d.Image())
		a.mu.Unlock()
		if !limited {
			return nil
		}
		encoded, err := frame.Marshal(0, d.Records()[before:])
		if err != nil {
			return err
		}
		return a.growth.admit(call.Operation, int64(len(encoded)), room, time.Now())
	}
}
