package workload

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/history"
)

const watchInterval = 100 * time.Millisecond

// watchLogEnds is the role of a client that lists each partition's end offsets. It sends the leader epoch, so
// that each answer is known to come from that epoch.
func watchLogEnds(ctx context.Context, a *actor) error {
	client, err := kgo.NewClient(a.options()...)
	if err != nil {
		return err
	}
	defer client.Close()
	for uncommitted := true; a.pace(ctx, watchInterval); uncommitted = !uncommitted {
		response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
		if err != nil {
			return err
		}
		led := map[int32]map[history.Partition]int32{}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if led[p.Leader] == nil {
					led[p.Leader] = map[history.Partition]int32{}
				}
				led[p.Leader][history.Partition{Topic: *t.Topic, Index: p.Partition}] = p.LeaderEpoch
			}
		}
		delete(led, -1)
		for leader, epochs := range led {
			a.listEnds(ctx, client.Broker(int(leader)), epochs, uncommitted)
		}
	}
	return nil
}

func (a *actor) listEnds(ctx context.Context, leader *kgo.Broker, epochs map[history.Partition]int32, uncommitted bool) {
	request := kmsg.NewPtrListOffsetsRequest()
	if !uncommitted {
		request.IsolationLevel = 1
	}
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for p, epoch := range epochs {
		byTopic[p.Topic] = append(byTopic[p.Topic], kmsg.ListOffsetsRequestTopicPartition{Partition: p.Index, CurrentLeaderEpoch: epoch, Timestamp: -1})
	}
	for name, asked := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: asked})
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return
	}
	for _, t := range response.Topics {
		for _, answer := range t.Partitions {
			if p := (history.Partition{Topic: t.Topic, Index: answer.Partition}); answer.ErrorCode == 0 {
				a.succeed(history.Event{Kind: history.LogEnd, Partition: p, Epoch: epochs[p], Offset: answer.Offset, Uncommitted: uncommitted})
			}
		}
	}
}
