package api

import (
	"context"
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// pager asks for pages of a cluster in which broker 1 is live and broker 2 is fenced.
type pager struct {
	image    *metadata.Image
	settings *config.Settings
}

func newPager(t require.TestingT, limit int, records ...metadata.Record) pager {
	settings, err := config.Load(config.Sources{Overrides: map[string]string{"max.request.partition.size.limit": fmt.Sprint(limit)}})
	require.NoError(t, err)
	image, _ := metadata.NewImage().Apply(1, append(records,
		metadata.Record{Broker: &metadata.Broker{ID: 1, Node: "live", State: metadata.Live}},
		metadata.Record{Broker: &metadata.Broker{ID: 2, Node: "fenced", State: metadata.Fenced}}))
	return pager{image, settings}
}

func (p pager) ask(request *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
	image, settings := func() *metadata.Image { return p.image }, func() *config.Settings { return p.settings }
	c := NewAccessControl(AccessOptions{Image: image, Settings: settings, Logger: zap.NewNop()}).newCaller(new(net.TCPAddr))
	c.inTunnel = true // where every live broker has an address
	return (&metadataHandler{image: image, settings: settings}).describeTopicPartitions(context.Background(), &c, request)
}

// topicsOfSizes returns the records of topics whose IDs are in another order than their names.
func topicsOfSizes(sizes ...int) (records []metadata.Record) {
	for i, size := range sizes {
		id := metadata.TopicID{byte(-i), byte(i >> 8), 1}
		records = append(records, metadata.Record{Topic: &metadata.Topic{ID: id, Name: fmt.Sprintf("t%05d", i), PartitionCount: int32(size)}})
		for index := range int32(size) {
			key := metadata.TopicIDPartition{Topic: id, Partition: index}
			records = append(records, metadata.Record{Partition: &metadata.Partition{Key: key, Replicas: []int32{1}, ISR: []int32{1}, Leader: 1}})
		}
	}
	return records
}

func TestPagesListEveryPartitionOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes, limit := rapid.SliceOfN(rapid.IntRange(1, 6), 1, 8).Draw(t, "sizes"), rapid.IntRange(1, 7).Draw(t, "limit")
		p := newPager(t, limit, topicsOfSizes(sizes...)...)
		request := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: rapid.Int32Range(-1, 9).Draw(t, "asked")}
		named := rapid.SliceOf(rapid.IntRange(0, len(sizes))).Draw(t, "named") // The last number is of no topic.
		wanted := map[int]bool{}
		for _, i := range named {
			request.Topics, wanted[i] = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: fmt.Sprintf("t%05d", i)}), true
		}
		var want, got []string
		for i, size := range sizes {
			for index := 0; index < size && (wanted[i] || len(named) == 0); index++ {
				want = append(want, fmt.Sprintf("t%05d-%d", i, index))
			}
		}
		for pageSize := max(1, min(limit, int(request.ResponsePartitionLimit))); ; {
			page, before := p.ask(request), len(got)
			for _, topic := range page.Topics {
				require.Equal(t, p.image.TopicNamed(*topic.Topic) == nil, topic.ErrorCode == kerr.UnknownTopicOrPartition.Code)
				for _, partition := range topic.Partitions {
					got = append(got, fmt.Sprint(*topic.Topic, "-", partition.Partition))
				}
			}
			require.Equal(t, min(pageSize, len(want)-before), len(got)-before)
			if page.NextCursor == nil {
				break
			}
			request.Cursor = (*kmsg.DescribeTopicPartitionsRequestCursor)(page.NextCursor)
		}
		require.Equal(t, want, got)
	})
}

func TestAPageShowsEligibleAndOfflineReplicas(t *testing.T) {
	records := topicsOfSizes(2)
	*records[1].Partition = metadata.Partition{
		Key: records[1].Partition.Key, Replicas: []int32{2, 1, 3}, Leader: metadata.NoBroker, LeaderEpoch: 4,
		ELR: []int32{2}, LastKnownELR: []metadata.LastKnownReplica{{Broker: 3}},
	}
	require.Equal(t, []kmsg.DescribeTopicPartitionsResponseTopicPartition{
		{LeaderID: -1, LeaderEpoch: 4, Replicas: []int32{2, 1, 3}, EligibleLeaderReplicas: []int32{2}, LastKnownELR: []int32{3}, OfflineReplicas: []int32{2, 3}},
		{Partition: 1, LeaderID: 1, Replicas: []int32{1}, ISR: []int32{1}, EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{}},
	}, newPager(t, 9, records...).ask(kmsg.NewPtrDescribeTopicPartitionsRequest()).Topics[0].Partitions)
}

func TestAPageAllocatesTheSameInALargerCluster(t *testing.T) {
	allocations := func(topics, partitions int) float64 {
		sizes := slices.Repeat([]int{1}, topics)
		sizes[topics/2] = partitions
		p := newPager(t, 10, topicsOfSizes(sizes...)...)
		request := kmsg.NewPtrDescribeTopicPartitionsRequest()
		request.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: fmt.Sprintf("t%05d", topics/2), Partition: int32(partitions - 5)}
		return testing.AllocsPerRun(10, func() { p.ask(request) })
	}
	require.InDelta(t, allocations(20, 10), allocations(5000, 5000), 10)
}
