package decide

import "github.com/ikada-io/ikada/metadata"

// producerIDBlockSize is large because a broker cannot get another block while there is no controller.
const producerIDBlockSize = 100_000

// ProducerIDBlock is a range of producer IDs that one broker may hand out.
type ProducerIDBlock struct {
	First int64 `cbor:"1,keyasint"`
	Count int32 `cbor:"2,keyasint"`
}

// AllocateProducerIDs reserves the next block of producer IDs for a broker (KIP-730).
func AllocateProducerIDs(d *Draft, p BrokerIDAndEpoch) (ProducerIDBlock, error) {
	if err := d.requireCurrent(p); err != nil {
		return ProducerIDBlock{}, err
	}
	cluster := d.image.Cluster()
	block := ProducerIDBlock{cluster.NextProducerID, producerIDBlockSize}
	cluster.NextProducerID += producerIDBlockSize
	d.write(metadata.Record{Cluster: &cluster})
	return block, nil
}
