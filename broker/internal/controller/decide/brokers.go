package decide

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// BrokerIDAndEpoch identifies one registration of a broker, and so one broker process. Brokers put
// it in their requests, so that a delayed request from an earlier process has no effect (KIP-380).
type BrokerIDAndEpoch struct {
	Broker int32 `cbor:"1,keyasint"`
	Epoch  int64 `cbor:"2,keyasint"`
}

// IDAndEpochOf identifies the process that made a registration.
func IDAndEpochOf(broker *metadata.Broker) BrokerIDAndEpoch {
	return BrokerIDAndEpoch{broker.ID, broker.Epoch}
}

// isCurrent reports whether p is its broker's latest registration.
func (d *Draft) isCurrent(p BrokerIDAndEpoch) bool {
	broker := d.image.Broker(p.Broker)
	return broker != nil && broker.Epoch == p.Epoch
}

func (d *Draft) requireCurrent(p BrokerIDAndEpoch) error {
	if !d.isCurrent(p) {
		return kafkaerr.New(kerr.StaleBrokerEpoch, "epoch %d is not the current registration of broker %d", p.Epoch, p.Broker)
	}
	return nil
}

// isLive reports whether a broker is registered, not fenced and not in controlled shutdown.
func (d *Draft) isLive(id int32) bool {
	broker := d.image.Broker(id)
	return broker != nil && broker.State == metadata.Live
}

// EveryLogDirOnline reports whether every broker is live and has all of its log directories. Until then, a
// partition's longest log may be out of reach after a quorum recovery, whichever brokers are its replicas.
func EveryLogDirOnline(image *metadata.Image) bool {
	for broker := range image.Brokers() {
		if broker.State != metadata.Live || broker.HasOfflineLogDir() {
			return false
		}
	}
	return true
}

// acceptsReplicas reports whether a plan may put new replicas on a broker.
func acceptsReplicas(broker *metadata.Broker) bool {
	return broker.State == metadata.Live && !broker.Draining && hasRoom(broker)
}

// availableBrokers lists the brokers on which a plan may put new replicas.
func availableBrokers(image *metadata.Image) []int32 { return brokerIDs(image, acceptsReplicas) }

// NonDrainingBrokers lists the brokers that are not being decommissioned, including fenced ones.
func NonDrainingBrokers(image *metadata.Image) []int32 {
	return brokerIDs(image, func(broker *metadata.Broker) bool { return !broker.Draining })
}

func brokerIDs(image *metadata.Image, wanted func(*metadata.Broker) bool) (ids []int32) {
	for broker := range image.Brokers() {
		if wanted(broker) {
			ids = append(ids, broker.ID)
		}
	}
	return ids
}

func brokerCount(image *metadata.Image) (count int) {
	for range image.Brokers() {
		count++
	}
	return count
}

func notRegistered(id int32) error {
	return kafkaerr.New(kerr.BrokerIDNotRegistered, "no broker with the ID %d is registered", id)
}
