package client

import (
	"context"
	"sync"
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// logSizesTimeout is how long a broker that is asked for its sizes may be silent.
const logSizesTimeout = 2 * time.Second

// LogSize is the disk space that one replica takes on its broker.
type LogSize struct {
	Key   metadata.TopicIDPartition `cbor:"1,keyasint"`
	Bytes int64                     `cbor:"2,keyasint,omitempty"`
}

// LogSizesResponse is a broker's answer on the peer.LogSizes stream.
type LogSizesResponse struct {
	Logs []LogSize `cbor:"1,keyasint"`
}

// ReplicaSizes asks every broker that is not fenced for the sizes of its logs. It needs no controller.
func (c *Client) ReplicaSizes(ctx context.Context) decide.ReplicaSizes {
	return AskReplicaSizes(ctx, c.port, c.log.Image())
}

// AskReplicaSizes is Client.ReplicaSizes for the brokers of a given Image.
func AskReplicaSizes(ctx context.Context, port *peer.Port, image *metadata.Image) decide.ReplicaSizes {
	sizes := decide.ReplicaSizes{}
	var calls sync.WaitGroup
	var mu sync.Mutex
	for broker := range image.Brokers() {
		if broker.State == metadata.Fenced {
			continue
		}
		calls.Go(func() {
			var response LogSizesResponse
			var own map[metadata.TopicIDPartition]int64
			// A failure is no error, because a partition's other replicas are about the same size.
			if port.CallWhileMoving(ctx, broker.Node, peer.LogSizes, logSizesTimeout, decide.None{}, &response) == nil {
				own = make(map[metadata.TopicIDPartition]int64, len(response.Logs))
				for _, log := range response.Logs {
					own[log.Key] = log.Bytes
				}
			}
			mu.Lock()
			defer mu.Unlock()
			sizes[broker.ID] = own
		})
	}
	calls.Wait()
	return sizes
}
