package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// Draft is all that a decision sees, and where it leaves its records. The records of a decision
// that returns an error are dropped.
type Draft struct {
	// image includes the records written so far, but keeps the version of the committed Image.
	image *metadata.Image
	// static holds the controller's own settings; decisions read them through settings.
	static *config.Settings
	// expired holds the nodes whose session is over.
	expired map[metadata.NodeID]bool
	records []metadata.Record
	// transfers says which planned changes of leader may be made.
	transfers *transferState
}

func (d *Draft) write(records ...metadata.Record) {
	if len(records) > 0 {
		d.image, _ = d.image.Apply(d.image.Version(), records)
		d.records = append(d.records, records...)
	}
}

// Run runs a decision, and takes back its records if it fails.
func (d *Draft) Run(decision func(*Draft) error) error {
	before := *d
	err := decision(d)
	if err != nil {
		*d = before
	}
	return err
}

func (d *Draft) Settings() *config.Settings {
	return d.static.WithDynamic(d.image.Overrides(metadata.Resource{Kind: metadata.BrokerResource}), nil)
}

func (d *Draft) IsLive(id int32) bool {
	broker := d.image.Broker(id)
	return broker != nil && broker.State == metadata.Live
}

// BrokerIDAndEpoch is one registration of a broker, and the author of the requests that brokers make.
type BrokerIDAndEpoch struct {
	Broker int32 `cbor:"1,keyasint"`
	Epoch  int64 `cbor:"2,keyasint"`
}

func IDAndEpochOf(broker *metadata.Broker) BrokerIDAndEpoch {
	return BrokerIDAndEpoch{broker.ID, broker.Epoch}
}

// isCurrent reports whether p is still its broker's registration.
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

// updatePartitions writes what revise makes of each partition. It returns nil for no change.
func (d *Draft) updatePartitions(revise func(*metadata.Partition) *metadata.Partition) {
	var records []metadata.Record
	for partition := range d.image.Partitions() {
		if next := revise(partition); next != nil {
			records = append(records, metadata.Record{Partition: next})
		}
	}
	d.write(records...)
}
