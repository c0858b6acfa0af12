package controller

import (
	"context"

	"github.com/ikada-io/ikada/metadata"
)

// producerIDBlockSize is large because a broker lives on its block while there is no controller.
const producerIDBlockSize = 100_000

var allocateProducerIDsOp = define("allocate-producer-ids", caller, AllocateProducerIDs)

type ProducerIDBlock struct {
	First int64 `cbor:"1,keyasint"`
	Count int32 `cbor:"2,keyasint"`
}

// AllocateProducerIDs reserves IDs that no other call gets. A repeat only wastes a block.
func (c *Client) AllocateProducerIDs(ctx context.Context, broker int32, brokerEpoch int64) (first int64, count int32, err error) {
	block, err := allocateProducerIDsOp.call(ctx, c, BrokerIDAndEpoch{broker, brokerEpoch})
	return block.First, block.Count, err
}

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
