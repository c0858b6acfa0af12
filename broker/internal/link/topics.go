package link

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// internalTopics hold the state of a cluster's own coordinators. Not every version of Kafka marks them all as internal.
var internalTopics = []string{
	internaltopic.Audit, internaltopic.Offsets, internaltopic.Transactions, "__share_group_state", "__remote_log_metadata", "__cluster_metadata",
}

// retentionSettings decide which records a topic keeps. They are copied even where the source has its built-in
// default, because this cluster's may differ.
var retentionSettings = []string{"cleanup.policy", "retention.ms", "retention.bytes", "delete.retention.ms", "min.compaction.lag.ms", "max.compaction.lag.ms"}

// topicsPerRequest bounds a DescribeConfigs response, which has some forty settings for each topic.
const topicsPerRequest = 500

// survey compares a link's source with this cluster.
type survey struct {
	findings
	link   *metadata.Link
	image  *metadata.Image
	source *source

	// topics are the source's topics that the link mirrors, or is to mirror, by name. A new one has no ID yet.
	topics []decide.SourceTopic
	// located has all of the source's topics.
	located map[string]sourceTopic
	// aclsHidden means that the source has ACLs, which the link may not read.
	aclsHidden bool
}

// surveyTopics fills in the topics. It fails only if the source cannot be asked.
func (s *survey) surveyTopics(ctx context.Context) error {
	chosen, _, err := selections(s.link)
	if err != nil {
		return err
	}
	if s.located, err = s.source.topics(ctx, nil); err != nil {
		return err
	}
	var candidates []decide.SourceTopic
	for _, name := range slices.Sorted(maps.Keys(s.located)) {
		if topic, ok := s.consider(name, chosen); ok {
			candidates = append(candidates, topic)
		}
	}
	s.explainClashes(ctx)
	for chunk := range slices.Chunk(candidates, topicsPerRequest) {
		if err := s.addWithSettings(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}

// consider reports whether the link follows one of the source's topics. A mirror stays one even if the link's
// expression no longer selects it.
func (s *survey) consider(name string, chosen selection) (decide.SourceTopic, bool) {
	at, here := s.located[name], s.image.CollidingTopic(name)
	topic := decide.SourceTopic{Name: name, SourceID: at.TopicID, Partitions: int32(len(at.Partitions))}
	switch ours := here != nil && here.Name == name && here.Mirror != nil && here.Mirror.Link == s.link.Name; {
	case at.IsInternal || slices.Contains(internalTopics, name) || !ours && !chosen(name):
	case at.ErrorCode != 0 || topic.Partitions == 0:
		s.problem("topic %s: %v", name, sourceError(max(at.ErrorCode, kerr.LeaderNotAvailable.Code)))
	case here == nil:
		return topic, true
	case !ours:
		s.clashes = append(s.clashes, name)
	case here.IsMirror() && s.continues(here, at):
		topic.ID, topic.SourceID = here.ID, here.Mirror.SourceID
		return topic, true
	}
	return topic, false
}

func (s *survey) explainClashes(ctx context.Context) {
	if len(s.clashes) == 0 {
		return
	}
	mirroredThere := s.source.generations(ctx)
	for _, name := range s.clashes {
		here := s.image.CollidingTopic(name)
		switch _, isOriginal := mirroredThere[here.ID.String()]; {
		case here.IsMirror():
			s.leaveOut("topic %s: link %s mirrors a topic of that name already", name, here.Mirror.Link)
		case isOriginal:
			s.leaveOut("topic %s: the source's is a copy of this cluster's, so -b and --source may have been swapped; 'ikada link reverse' turns a link round", name)
		default:
			s.leaveOut("topic %s: this cluster has a topic %s of its own; if nobody needs that, delete it to have the source's mirrored", name, here.Name)
		}
	}
}

// continues reports whether a mirror takes its settings from a topic. It does not from one that was created again.
func (s *survey) continues(mirror *metadata.Topic, at sourceTopic) bool {
	if id := mirror.Mirror.SourceID; id != (metadata.TopicID{}) && id != at.TopicID {
		return false
	}
	for p := range s.image.PartitionsOf(mirror.ID) {
		if p.Mirror.Copying() {
			return true
		}
	}
	return false
}

func (s *survey) addWithSettings(ctx context.Context, topics []decide.SourceTopic) error {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.Name})
	}
	response, err := request.RequestWith(ctx, s.source)
	if err != nil {
		return s.source.explain(err)
	}
	described := map[string]kmsg.DescribeConfigsResponseResource{}
	for _, resource := range response.Resources {
		described[resource.ResourceName] = resource
	}
	for _, topic := range topics {
		switch resource, answered := described[topic.Name]; {
		case resource.ErrorCode == kerr.TopicAuthorizationFailed.Code:
			topic.Configs = s.unknownSettings(topic)
		case !answered || resource.ErrorCode == kerr.UnknownTopicOrPartition.Code: // It has just been created or deleted.
			continue
		case resource.ErrorCode != 0:
			s.problem("the settings of topic %s: %v", topic.Name, sourceError(resource.ErrorCode))
			continue
		default:
			topic.Configs = s.mirroredSettings(topic.Name, resource.Configs)
		}
		s.topics = append(s.topics, topic)
	}
	return nil
}

// unknownSettings returns the settings for a topic whose own may not be read. A new mirror then never deletes anything by itself.
func (s *survey) unknownSettings(topic decide.SourceTopic) map[string]string {
	s.leaveOut("the settings of topic %s: the link's user lacks DescribeConfigs on it, so the mirror does not follow them, "+
		"and a new one keeps its records for ever", topic.Name)
	if topic.ID != (metadata.TopicID{}) {
		return s.settingsHere(topic.Name)
	}
	return map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
}

func (s *survey) settingsHere(topic string) map[string]string {
	return decide.MirroredSettings(s.image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: topic}))
}

// mirroredSettings returns, in their normal spelling, the settings that somebody has chosen at the source, for the
// topic or for its brokers, and the retentionSettings.
func (s *survey) mirroredSettings(topic string, entries []kmsg.DescribeConfigsResponseResourceConfig) map[string]string {
	settings := map[string]string{}
	for _, entry := range entries {
		explicit, decidesRetention := entry.Source == kmsg.ConfigSourceDynamicTopicConfig, slices.Contains(retentionSettings, entry.Name)
		if entry.Value == nil || entry.Source == kmsg.ConfigSourceDefaultConfig && !decidesRetention {
			continue
		}
		value := *entry.Value
		if entry.Name == "retention.ms" && strings.HasPrefix(value, "-") { // Kafka multiplies a broker's -1 hours.
			value = "-1"
		}
		switch normal, err := config.CheckTopic(map[string]string{entry.Name: value}); {
		case decide.IsLocalSetting(entry.Name):
			if explicit {
				s.leaveOut("%s=%.100s of topic %s: it concerns the source's own replicas and disks", entry.Name, value, topic)
			}
		case err == nil:
			maps.Copy(settings, normal)
		case decidesRetention:
			s.problem("topic %s: %v; the mirror keeps its records for ever instead", topic, err)
			return map[string]string{"cleanup.policy": ""}
		default:
			s.leaveOut("a setting of topic %s: %v", topic, err)
		}
	}
	return settings
}

// differingTopics returns the topics that are missing here, or lack partitions, or have other settings.
func (s *survey) differingTopics() []decide.SourceTopic {
	return slices.DeleteFunc(slices.Clone(s.topics), func(topic decide.SourceTopic) bool {
		here := s.image.Topic(topic.ID)
		return here != nil && here.PartitionCount >= topic.Partitions && maps.Equal(s.settingsHere(topic.Name), topic.Configs)
	})
}
