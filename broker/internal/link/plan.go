package link

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// neverCopied is in every plan, because no API shows whether the source has any of it.
const neverCopied = "what no link copies: users (only those with SCRAM can be named here), the settings of brokers and of groups, " +
	"the state of transactional IDs, and the topics and groups that the link's user may not describe"

// plan reports what a new link would copy, and what it would not. With readRecords it tries each partition too.
func (s *survey) plan(ctx context.Context, readRecords bool) (admin.LinkPlan, error) {
	plan := admin.LinkPlan{SourceClusterID: s.link.SourceClusterID, Topics: []admin.PlannedTopic{}}
	sync, err := s.surveyAll(ctx)
	if err != nil {
		return plan, err
	}
	if sync.ACLs != nil {
		plan.ACLs = len(*sync.ACLs)
	}
	if sync.Quotas != nil {
		plan.Quotas = len(*sync.Quotas)
	}
	_, chosen, err := selections(s.link)
	if err != nil {
		return plan, err
	}
	for name := range s.source.listGroups(ctx, chosen, &s.findings) {
		if chosen(name) {
			plan.Groups++
		} else {
			s.leaveOut(groupNotChosen, name)
		}
	}
	var partitions []topicPartition
	for _, topic := range s.topics {
		for index := range topic.Partitions {
			partitions = append(partitions, topicPartition{topic.Name, index})
		}
	}
	starts, ends, sizes := s.source.offsets(ctx, partitions, logStart), s.source.offsets(ctx, partitions, logEnd), s.source.sizes(ctx)
	firstOffsets := map[topicPartition]int64{}
	for _, topic := range s.topics {
		planned := admin.PlannedTopic{Topic: topic.Name, Partitions: topic.Partitions}
		for index := range topic.Partitions {
			p := topicPartition{topic.Name, index}
			size, sized := sizes[p]
			listed := starts[p].err == nil && ends[p].err == nil
			planned.Records, planned.Bytes = addKnown(planned.Records, ends[p].offset-starts[p].offset, listed), addKnown(planned.Bytes, size, sized)
			if listed {
				firstOffsets[p] = starts[p].offset
			}
		}
		plan.Topics = append(plan.Topics, planned)
	}
	if readRecords {
		s.tryReading(ctx, firstOffsets)
	}
	plan.LeftOut = append(shorten(append(s.leftOut, s.problems...)), neverCopied)
	return plan, ctx.Err()
}

// addKnown adds to a sum, which is -1 once any part of it is not known.
func addKnown(sum, part int64, known bool) int64 {
	if !known || sum < 0 {
		return -1
	}
	return sum + part
}

// sizes returns the size of each partition's largest replica, as far as the source tells.
func (s *source) sizes(ctx context.Context) map[topicPartition]int64 {
	sizes := map[topicPartition]int64{}
	for _, shard := range s.RequestSharded(ctx, kmsg.NewPtrDescribeLogDirsRequest()) {
		if shard.Err != nil {
			continue
		}
		for _, dir := range shard.Resp.(*kmsg.DescribeLogDirsResponse).Dirs {
			for _, topic := range dir.Topics {
				for _, p := range topic.Partitions {
					name := topicPartition{topic.Topic, p.Partition}
					sizes[name] = max(sizes[name], p.Size)
				}
			}
		}
	}
	return sizes
}

// tryReading fetches the first batch of each partition, to find those that may not be read or have an old message format.
func (s *survey) tryReading(ctx context.Context, offsets map[topicPartition]int64) {
	problems, byLeader := partitionProblems{}, map[int32][]topicPartition{}
	for p := range offsets {
		if at, err := s.located[p.topic].locate(p.partition, metadata.TopicID{}); err != nil {
			problems.add(p, err.Error())
		} else {
			byLeader[at.Leader] = append(byLeader[at.Leader], p)
		}
	}
	var empty []topicPartition
	for _, broker := range slices.Sorted(maps.Keys(byLeader)) {
		for unread := range slices.Chunk(byLeader[broker], maxFetchBytes/minFetchBytes) {
			// Only one partition of a response may exceed its limit, so those with large batches take a request each.
			for before := 0; len(unread) > 0 && len(unread) != before; {
				before, unread = len(unread), s.readFirstBatches(ctx, broker, unread, offsets, problems)
			}
			empty = append(empty, unread...)
		}
	}
	s.awaitFirstBatches(ctx, empty, offsets, problems)
	s.leftOut = append(s.leftOut, problems.sentences()...)
}

// awaitFirstBatches is for the partitions whose leaders have given no records, as one does while it downloads them from
// its object store. All of them share one wait, which leaves half of the request's time for the rest.
func (s *survey) awaitFirstBatches(ctx context.Context, partitions []topicPartition, offsets map[topicPartition]int64, problems partitionProblems) {
	wait := downloadWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	giveUp := time.Now().Add(wait)
	for _, p := range partitions {
		err := errors.New("the source has not given them in time")
		if time.Now().Before(giveUp) {
			_, err = s.source.read(ctx, p, s.located[p.topic].partitions[p.partition], offsets[p], giveUp)
		}
		if reason, cannotBeCopied := errors.AsType[divergence](err); cannotBeCopied {
			problems.add(p, string(reason))
		} else if err != nil {
			problems.add(p, "its first records were not checked: "+err.Error())
		}
	}
}

// readFirstBatches returns the partitions that have records, but got none.
func (s *survey) readFirstBatches(
	ctx context.Context, broker int32, partitions []topicPartition, offsets map[topicPartition]int64, problems partitionProblems,
) (unread []topicPartition) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = maxFetchBytes
	for topic, members := range byTopic(partitions, func(p topicPartition) string { return p.topic }) {
		asked := kmsg.FetchRequestTopic{Topic: topic}
		for _, p := range members {
			asked.Partitions = append(asked.Partitions, fetchPartition(p.partition, -1, offsets[p], minFetchBytes))
		}
		request.Topics = append(request.Topics, asked)
	}
	response, err := s.source.fetch(ctx, broker, request, false)
	if err != nil {
		s.problem("%v", err)
		return nil
	}
	if droppedByQuota(response) {
		for _, p := range partitions {
			problems.add(p, "its first records were not checked, because the link has reached its quota at the source")
		}
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			p := topicPartition{topic.Topic, answer.Partition}
			_, err := wholeBatches(answer.RecordBatches)
			if answer.ErrorCode != 0 {
				err = sourceError(answer.ErrorCode)
			}
			if err != nil && !errors.Is(err, kerr.OffsetOutOfRange) {
				problems.add(p, err.Error())
			} else if err == nil && len(answer.RecordBatches) == 0 && answer.HighWatermark > offsets[p] {
				unread = append(unread, p)
			}
		}
	}
	return unread
}
