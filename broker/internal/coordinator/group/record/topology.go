package record

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
)

// StreamsTopology is the record of a Streams group's topology.
var StreamsTopology = &Format[topology.Topology]{KindStreamsTopology, appendTopology, readTopology}

func appendTopology(dst []byte, t topology.Topology) []byte {
	return appendNoTags(appendArray(kbin.AppendInt32(dst, t.Epoch), t.Subtopologies, appendSubtopology))
}

func readTopology(in *kbin.Reader) topology.Topology {
	return skipTags(in, topology.Topology{Epoch: in.Int32(), Subtopologies: readArray(in, readSubtopology)})
}

func appendSubtopology(dst []byte, s topology.Subtopology) []byte {
	dst = appendString(dst, s.SubtopologyID)
	dst = appendStrings(appendStrings(dst, s.SourceTopics), s.SourceTopicRegex)
	dst = appendArray(dst, s.StateChangelogTopics, appendTopicInfo)
	dst = appendStrings(dst, s.RepartitionSinkTopics)
	dst = appendArray(dst, s.RepartitionSourceTopics, appendTopicInfo)
	return appendNoTags(appendArray(dst, s.CopartitionGroups, func(dst []byte, g topology.CopartitionGroup) []byte {
		for _, indexes := range [][]int16{g.SourceTopics, g.SourceTopicRegex, g.RepartitionSourceTopics} {
			dst = appendArray(dst, indexes, kbin.AppendInt16)
		}
		return appendNoTags(dst)
	}))
}

func readSubtopology(in *kbin.Reader) topology.Subtopology {
	return skipTags(in, topology.Subtopology{
		SubtopologyID:           in.CompactString(),
		SourceTopics:            readStrings(in),
		SourceTopicRegex:        readStrings(in),
		StateChangelogTopics:    readArray(in, readTopicInfo),
		RepartitionSinkTopics:   readStrings(in),
		RepartitionSourceTopics: readArray(in, readTopicInfo),
		CopartitionGroups:       readArray(in, readCopartitionGroup),
	})
}

func readCopartitionGroup(in *kbin.Reader) topology.CopartitionGroup {
	return skipTags(in, topology.CopartitionGroup{
		SourceTopics:            readArray(in, (*kbin.Reader).Int16),
		SourceTopicRegex:        readArray(in, (*kbin.Reader).Int16),
		RepartitionSourceTopics: readArray(in, (*kbin.Reader).Int16),
	})
}

func appendTopicInfo(dst []byte, t kmsg.TopicInfo) []byte {
	dst = kbin.AppendInt16(kbin.AppendInt32(appendString(dst, t.Topic), t.NumPartitions), t.ReplicationFactor)
	return appendNoTags(appendArray(dst, t.Configs, func(dst []byte, c kmsg.TopicInfoConfig) []byte { return appendPair(dst, c.Key, c.Value) }))
}

func readTopicInfo(in *kbin.Reader) kmsg.TopicInfo {
	t := kmsg.TopicInfo{Topic: in.CompactString(), NumPartitions: in.Int32(), ReplicationFactor: in.Int16()}
	t.Configs = readArray(in, func(in *kbin.Reader) kmsg.TopicInfoConfig {
		return skipTags(in, kmsg.TopicInfoConfig{Key: in.CompactString(), Value: in.CompactString()})
	})
	return skipTags(in, t)
}
