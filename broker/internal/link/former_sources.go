package link

import (
	"context"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// watchFormerSources finds the records that the sources of promoted and failed-over topics have beyond their mirrors.
// names limits that to some topics. It is no problem that such a source cannot be reached.
func (r *runner) watchFormerSources(ctx context.Context, names []string, found *findings) {
	image := r.image()
	topics := slices.DeleteFunc(topicsNamed(image, r.link.Name, names), (*metadata.Topic).IsMirror)
	if len(topics) == 0 {
		return
	}
	asked := namesOf(topics)
	if r.link.Ended && len(names) == 0 {
		asked = nil // Nothing else looks for new topics any more.
	}
	located, err := r.source.topics(ctx, asked)
	if err != nil {
		return
	}
	r.findMissingTopics(image, located, found)
	var partitions []topicPartition
	topics = slices.DeleteFunc(topics, func(topic *metadata.Topic) bool {
		at := located[topic.Name]
		if at.MetadataResponseTopic == nil || at.ErrorCode != 0 {
			return true
		}
		recreated := at.TopicID != topic.Mirror.SourceID && topic.Mirror.SourceID != metadata.TopicID{}
		if recreated {
			found.leaveOut("topic %s as it is at the source now: it was created again there", topic.Name)
		}
		return recreated
	})
	for _, topic := range topics {
		for index := range located[topic.Name].partitions {
			partitions = append(partitions, topicPartition{topic.Name, index})
		}
	}
	ends := r.source.offsets(ctx, partitions, logEnd)
	var reversed map[string]int32
	for _, topic := range topics {
		records, first := countUnmirrored(image, topic, len(located[topic.Name].partitions), ends)
		if records > 0 && reversed == nil {
			reversed = r.source.generations(ctx)
		}
		switch {
		case records == 0 || reversed[topic.ID.String()] > topic.Mirror.Generation:
		case topic.Mirror.End == metadata.Promoted:
			found.problem("the source has %d record(s) of topic %s that were written after its promotion and are not here, such as in %s", records, topic.Name, first)
		default:
			found.leaveOut("%d record(s) of topic %s that the source has beyond the failover, such as in %s", records, topic.Name, first)
		}
	}
}

// findMissingTopics notes the topics that the link would mirror if it had not ended.
func (r *runner) findMissingTopics(image *metadata.Image, located map[string]sourceTopic, found *findings) {
	chosen, _, err := selections(r.link)
	if err != nil {
		return
	}
	for name, at := range located {
		if at.ErrorCode == 0 && !at.IsInternal && !slices.Contains(internalTopics, name) && chosen(name) && image.TopicNamed(name) == nil {
			found.leaveOut("topic %.250s: the source has it and this cluster does not, but the link has ended", name)
		}
	}
}

// countUnmirrored counts the offsets that the source's partitions of a topic have beyond the mirror's, and says where the
// first are. That is all of a partition which the source has gained since.
func countUnmirrored(image *metadata.Image, topic *metadata.Topic, partitions int, ends map[topicPartition]listedOffset) (records int64, first string) {
	for index := range int32(partitions) {
		name, stop := topicPartition{topic.Name, index}, int64(0)
		if p := image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: index}); p != nil && p.Mirror.ReadOnly() {
			continue
		} else if p != nil && p.Mirror != nil {
			stop = p.Mirror.StopOffset
		}
		if end := ends[name]; end.err == nil && end.offset > stop {
			if records += end.offset - stop; first == "" {
				first = fmt.Sprintf("%s from offset %d on", name, stop)
			}
		}
	}
	return records, first
}

// generations returns the metadata.TopicMirror.Generation of the source's own mirrors, by the IDs of what they mirror.
// Kafka has none.
func (s *source) generations(ctx context.Context) map[string]int32 {
	generations := map[string]int32{}
	links, _ := admin.NewClient(s.Client).Links(ctx, admin.LinkQuery{})
	for _, link := range links {
		for _, mirror := range link.Mirrors {
			generations[mirror.SourceID] = mirror.Generation
		}
	}
	return generations
}
