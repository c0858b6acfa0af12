//go:build compat

package differential_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/harness"
)

type pageCursor = kmsg.DescribeTopicPartitionsRequestCursor

func pageRequest(limit int32, cursor *pageCursor, topics ...string) *kmsg.DescribeTopicPartitionsRequest {
	request := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: topic})
	}
	return request
}

// checkPage also compares the order of the topics, and whether lists are null, on both of which Java relies.
func (s *caseRun) checkPage(label string, request kmsg.Request) {
	var shape []string
	for _, topic := range s.check(label, request).(*kmsg.DescribeTopicPartitionsResponse).Topics {
		shape = append(shape, strings.TrimPrefix(*topic.Topic, s.prefix))
		for _, p := range topic.Partitions {
			shape = append(shape, fmt.Sprint(p.Partition, p.EligibleLeaderReplicas == nil, p.LastKnownELR == nil))
		}
	}
	s.record(kmsg.DescribeTopicPartitions, label+", order", fmt.Sprint(shape))
}

func describeTopicPartitions(s *caseRun) {
	a, gap := s.createTopic(s.named("a"), [][]int32{{1, 2}, {2, 1}, {1, 2}}), s.named("b")
	c := s.createTopic(s.named("c"), [][]int32{{2}, {1}})
	s.createTopic(s.named("d"), [][]int32{{1}})
	s.checkPage("by name", pageRequest(2000, nil, c, a))
	s.on(2).checkPage("on the other broker", pageRequest(2000, nil, c, a))
	s.checkPage("topic named twice", pageRequest(2000, nil, a, a))
	s.checkPage("unknown topic", pageRequest(2000, nil, c, gap, a))
	s.checkPage("illegal name", pageRequest(2000, nil, "not legal!"))
	s.checkPage("empty name", pageRequest(2000, nil, ""))
	for _, limit := range []int32{-1, 0, 1, 3, 4, 5} {
		s.checkPage(fmt.Sprint("limit of ", limit), pageRequest(limit, nil, a, c))
	}
	s.checkPage("page ends before an unknown topic", pageRequest(3, nil, a, gap, c))
	s.checkPage("cursor within a topic", pageRequest(3, &pageCursor{Topic: a, Partition: 1}, a, c))
	s.checkPage("cursor at the second topic", pageRequest(9, &pageCursor{Topic: c}, a, c))
	s.checkPage("cursor beyond the partitions", pageRequest(9, &pageCursor{Topic: a, Partition: 7}, a, c))
	s.checkPage("cursor at an unknown topic", pageRequest(9, &pageCursor{Topic: gap, Partition: 1}, a, gap, c))
	s.checkPage("cursor at a topic that is not named", pageRequest(9, &pageCursor{Topic: gap}, a, c))
	s.checkPage("cursor at a negative partition", pageRequest(9, &pageCursor{Topic: a, Partition: -1}, a, c))
	s.checkPage("all topics from a cursor", pageRequest(3, &pageCursor{Topic: a, Partition: 2}))
	s.checkPage("all topics from an unknown one", pageRequest(1, &pageCursor{Topic: gap, Partition: 1}))
	s.checkPage("all topics from beyond the last", pageRequest(9, &pageCursor{Topic: "~"}))
	s.checkPage("all topics from a negative partition", pageRequest(9, &pageCursor{Topic: a, Partition: -1}))

	internal := s.do(pageRequest(9, nil, "__consumer_offsets")).(*kmsg.DescribeTopicPartitionsResponse)
	internal.Topics[0].Partitions = nil // each system places the internal topic where it likes
	s.note("internal topic", internal)
}

// stopAndDescribe stops the only broker of one partition, which leaves another below its minimum ISR.
func (s *caseRun) stopAndDescribe(third *harness.Broker) {
	alone := s.createTopic("stopped-alone", [][]int32{{third.ID}})
	paired := s.createTopic("stopped-paired", [][]int32{{1, third.ID}}, "min.insync.replicas=2")
	require.NoError(s.t, third.Stop())
	page := s.until(pageRequest(9, nil, alone, paired), func(r kmsg.Response) bool {
		return !slices.ContainsFunc(r.(*kmsg.DescribeTopicPartitionsResponse).Topics, func(t kmsg.DescribeTopicPartitionsResponseTopic) bool {
			return len(t.Partitions[0].OfflineReplicas) == 0 || slices.Contains(t.Partitions[0].ISR, third.ID)
		})
	})
	s.note("stopped replica", page)
	s.must(&kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &alone}, {Topic: &paired}}})
}
