package workload

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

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

// commitWithoutMembers is the role of a client that commits outside any group membership. It commits a rising
// offset for one partition after another, without retries, and then fetches them all from the same broker. A
// deposed coordinator may answer with old offsets, but one that has just accepted a commit must know every
// earlier one.
func commitWithoutMembers(ctx context.Context, a *actor) error {
	// These versions name topics, where later ones need their IDs.
	client, err := kgo.NewClient(a.options(kgo.MaxVersions(kversion.V3_7_0()))...)
	if err != nil {
		return err
	}
	defer client.Close()
	g := group{"standalone", plain}
	found := kadm.NewClient(client).FindGroupCoordinators(ctx, g.name)[g.name]
	if found.Err != nil {
		return found.Err
	}
	for coordinator := client.Broker(int(found.NodeID)); a.pace(ctx, watchInterval); {
		serial := a.serial.Add(1)
		commit := history.Event{Kind: history.Storing, Group: g.name, Partition: g.topic.partition(int32(serial) % a.load.Partitions), Offset: serial}
		a.record(commit)
		if err := commitOnce(ctx, coordinator, commitRequest(commit)); err != nil {
			return err
		}
		commit.Kind = history.Stored
		a.succeed(commit)
		offsets, err := a.load.fetchOffsets(ctx, coordinator, g)
		if err != nil {
			return err
		}
		for p, offset := range offsets {
			a.record(history.Event{Kind: history.Fetched, Group: g.name, Partition: p, Offset: offset})
		}
	}
	return nil
}

func commitRequest(commit history.Event) *kmsg.OffsetCommitRequest {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = commit.Group
	request.Topics = []kmsg.OffsetCommitRequestTopic{{
		Topic:      commit.Partition.Topic,
		Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: commit.Partition.Index, Offset: commit.Offset, LeaderEpoch: -1}},
	}}
	return request
}

func commitOnce(ctx context.Context, coordinator *kgo.Broker, request *kmsg.OffsetCommitRequest) error {
	response, err := request.RequestWith(ctx, coordinator)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}
