package link

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
)

// fetchSession is the client's side of a fetch session (KIP-227), in which a request names only the partitions that have
// moved, so that quiet ones cost nothing. If the source grants no session, every request names them all.
type fetchSession struct {
	id, epoch int32
	members   map[topicPartition]*partition
	// names has the topics by their IDs at the source, and withoutID counts the members that have none.
	names     map[metadata.TopicID]string
	withoutID int
	moved     map[*partition]struct{}
	forgotten []*partition
}

func newFetchSession() fetchSession {
	return fetchSession{members: map[topicPartition]*partition{}, names: map[metadata.TopicID]string{}, moved: map[*partition]struct{}{}}
}

// restart makes the next request a full one, which replaces the session at the source.
func (s *fetchSession) restart() { s.epoch = 0 }

// add restarts the session, since the source may still have the partition at another offset or epoch, and the
// version of the requests may change.
func (s *fetchSession) add(p *partition) {
	s.members[p.topicPartition] = p
	if p.sourceID == (metadata.TopicID{}) {
		s.withoutID++
	}
	s.restart()
}

func (s *fetchSession) remove(p *partition) {
	delete(s.members, p.topicPartition)
	delete(s.moved, p)
	s.forgotten = append(s.forgotten, p)
	if p.sourceID == (metadata.TopicID{}) {
		s.withoutID--
		s.restart()
	}
}

// request returns the next request, without its limits.
func (s *fetchSession) request(partitionBytes int32) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.SessionID, request.SessionEpoch = s.id, s.epoch
	listed := maps.Keys(s.moved)
	if s.epoch == 0 {
		// The order of a map is random, so every partition gets its turn even without a session.
		listed, s.forgotten = maps.Values(s.members), nil
		clear(s.names)
	}
	name := func(p *partition) string { return p.topic }
	for topic, partitions := range byTopic(slices.Collect(listed), name) {
		asked := kmsg.FetchRequestTopic{Topic: topic, TopicID: partitions[0].sourceID}
		s.names[asked.TopicID] = topic
		for _, p := range partitions {
			asked.Partitions = append(asked.Partitions, fetchPartition(p.partition, p.sourceEpoch, p.next, partitionBytes))
		}
		request.Topics = append(request.Topics, asked)
	}
	for topic, partitions := range byTopic(s.forgotten, name) {
		forgotten := kmsg.FetchRequestForgottenTopic{Topic: topic, TopicID: partitions[0].sourceID}
		for _, p := range partitions {
			forgotten.Partitions = append(forgotten.Partitions, p.partition)
		}
		request.ForgottenTopics = append(request.ForgottenTopics, forgotten)
	}
	clear(s.moved)
	s.forgotten = nil
	return request
}

// answered moves on to the next epoch.
func (s *fetchSession) answered(response *kmsg.FetchResponse) {
	if s.id = response.SessionID; s.id == 0 || s.epoch == math.MaxInt32 {
		s.restart()
	} else {
		s.epoch++
	}
}

// member returns the partition that a part of a response is for, or nil.
func (s *fetchSession) member(topic *kmsg.FetchResponseTopic, index int32) *partition {
	name := topic.Topic
	if name == "" {
		name = s.names[topic.TopicID]
	}
	return s.members[topicPartition{name, index}]
}
