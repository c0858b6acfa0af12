package workload

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ikada-io/ikada/test/internal/history"
)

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

// fetchedOffsets returns the offsets without an error from a response about one group and one topic.
func fetchedOffsets(response *kmsg.OffsetFetchResponse, t topic) map[history.Partition]int64 {
	offsets := map[history.Partition]int64{}
	for _, g := range response.Groups {
		for _, answered := range g.Topics {
			for _, p := range answered.Partitions {
				if g.ErrorCode == 0 && p.ErrorCode == 0 {
					offsets[t.partition(p.Partition)] = p.Offset
				}
			}
		}
	}
	return offsets
}

// fetchOffsets asks for all of a group's offsets, and fails unless none is pending in a transaction.
func (l *Load) fetchOffsets(ctx context.Context, coordinator kmsg.Requestor, g group) (map[history.Partition]int64, error) {
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = g.name
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Groups, request.RequireStable = append(request.Groups, asked), true
	response, err := request.RequestWith(ctx, coordinator)
	if err != nil {
		return nil, err
	}
	for _, answered := range response.Groups {
		err = errors.Join(err, kerr.ErrorForCode(answered.ErrorCode))
		for _, t := range answered.Topics {
			for _, p := range t.Partitions {
				err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	offsets := fetchedOffsets(response, g.topic)
	for _, p := range l.partitionsOf(g.topic) {
		if _, committed := offsets[p]; !committed {
			offsets[p] = -1
		}
	}
	return offsets, err
}
