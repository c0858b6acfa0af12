package controller

import (
	"context"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

const logSizesTimeout = 2 * time.Second

// LogSize is what one replica takes on its broker's disks.
type LogSize struct {
	Key   metadata.TopicIDPartition `cbor:"1,keyasint"`
	Bytes int64                     `cbor:"2,keyasint,omitempty"`
}

type logSizesReply = sole[[]LogSize]

// ReplicaSizes holds the bytes of replicas, by broker. One that did not answer has none.
type ReplicaSizes map[int32]map[metadata.TopicIDPartition]int64

// Of is the size of a partition's largest replica.
func (s ReplicaSizes) Of(partition *metadata.Partition) (bytes int64) {
	for _, id := range partition.Replicas {
		bytes = max(bytes, s[id][partition.Key])
	}
	return bytes
}

// ReplicaSizes asks each broker that is not fenced. It needs no controller.
func (c *Client) ReplicaSizes(ctx context.Context) ReplicaSizes {
	return askSizes(ctx, c.port, c.log.Image())
}

func askSizes(ctx context.Context, port *peer.Port, image *metadata.Image) ReplicaSizes {
	ctx, cancel := context.WithTimeout(ctx, logSizesTimeout)
	defer cancel()
	sizes := ReplicaSizes{}
	var asking sync.WaitGroup
	for broker := range image.Brokers() {
		if broker.State == metadata.Fenced {
			continue
		}
		own := map[metadata.TopicIDPartition]int64{}
		sizes[broker.ID] = own
		asking.Go(func() {
			var logs logSizesReply
			_ = port.Call(ctx, broker.Node, peer.LogSizes, None{}, &logs) // the other replicas tell as much
			for _, log := range logs.Value {
				own[log.Key] = log.Bytes
			}
		})
	}
	asking.Wait()
	return sizes
}

func (c *Controller) answerLogSizes(context.Context, None) logSizesReply {
	return logSizesReply{c.LogSizes()}
}
