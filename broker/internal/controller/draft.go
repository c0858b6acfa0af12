package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// draft is all that a decision sees, and where it leaves its records. The records of a decision
// that returns an error are dropped.
type draft struct {
	// image includes the records written so far, but keeps the version of the committed Image.
	image *metadata.Image
	// static holds the controller's own settings; decisions read them through settings.
	static *config.Settings
	// absent holds the nodes whose session is over.
	absent  map[metadata.NodeID]bool
	records []metadata.Record
	// handovers says which planned changes of leader may be made.
	handovers *handovers
}

func (d *draft) write(records ...metadata.Record) {
	if len(records) > 0 {
		d.image, _ = d.image.Apply(d.image.Version(), records)
		d.records = append(d.records, records...)
	}
}

// decide runs a decision, and takes back its records if it fails.
func (d *draft) decide(decision func(*draft) error) error {
	before := *d
	err := decision(d)
	if err != nil {
		*d = before
	}
	return err
}

func (d *draft) settings() *config.Settings {
	return d.static.WithDynamic(d.image.Overrides(metadata.Resource{Kind: metadata.BrokerResource}), nil)
}

func (d *draft) live(id int32) bool {
	broker := d.image.Broker(id)
	return broker != nil && broker.State == metadata.Live
}

// process is one registration of a broker, and the author of the requests that brokers make.
type process struct {
	Broker int32 `cbor:"1,keyasint"`
	Epoch  int64 `cbor:"2,keyasint"`
}

func processOf(broker *metadata.Broker) process { return process{broker.ID, broker.Epoch} }

// current reports whether p is still its broker's registration.
func (d *draft) current(p process) bool {
	broker := d.image.Broker(p.Broker)
	return broker != nil && broker.Epoch == p.Epoch
}

func (d *draft) requireCurrent(p process) error {
	if !d.current(p) {
		return kafkaerr.New(kerr.StaleBrokerEpoch, "epoch %d is not the current registration of broker %d", p.Epoch, p.Broker)
	}
	return nil
}

// revisePartitions writes what revise makes of each partition. It returns nil for no change.
func (d *draft) revisePartitions(revise func(*metadata.Partition) *metadata.Partition) {
	var records []metadata.Record
	for partition := range d.image.Partitions() {
		if next := revise(partition); next != nil {
			records = append(records, metadata.Record{Partition: next})
		}
	}
	d.write(records...)
}
