//go:build sim

package scenario

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
)

// request sends an admin request once. Most go to the controller, because the script may have cut off any other broker.
func (s *stage) request(to int32, request kmsg.Request) kmsg.Response {
	response, err := s.admin.Broker(int(to)).Request(context.Background(), request)
	s.succeed("send "+kmsg.NameForKey(request.Key()), err)
	return response
}

func (s *stage) controller() int32 {
	for _, id := range voters {
		if p := s.Machine(id).Process; p != nil && p.Parts != nil && p.Parts.ControllerID() == id {
			return id
		}
	}
	s.require(false, "no voter is the controller")
	return metadata.NoBroker
}

func (s *stage) createTopic(configs map[string]string) {
	topic := kmsg.CreateTopicsRequestTopic{
		Topic: topicName, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: new(configs[key])})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	created := s.request(s.controller(), request).(*kmsg.CreateTopicsResponse).Topics[0]
	s.succeed("create the topic", kerr.ErrorForCode(created.ErrorCode))
	s.key = metadata.TopicIDPartition{Topic: created.TopicID}
	declaration := history.Event{Kind: history.Topic, Topic: topicName, Unsynced: configs["flush.messages"] == neverFlush}
	if configs["cleanup.policy"] == "compact" {
		declaration.Cleanup = history.Compact
	}
	s.Add(declaration)
}

func (s *stage) deleteTopic() {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: s.key.Topic}}
	deleted := s.request(s.controller(), request).(*kmsg.DeleteTopicsResponse).Topics[0]
	s.succeed("delete the topic", kerr.ErrorForCode(deleted.ErrorCode))
}

func (s *stage) configure(key, value string) {
	s.succeed("set "+key, s.configureThrough(s.controller(), key, value))
}

func (s *stage) configureThrough(id int32, key, value string) error {
	s.Note("SCRIPT the topic gets %s=%s", key, value)
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topicName,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}
	client := s.NewClient("configuring", waitsLong...) // On a shared connection, one change would wait for another.
	defer client.Close()
	response, err := request.RequestWith(context.Background(), client.Broker(int(id)))
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

func (s *stage) reassign(target ...int32) {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: topicName, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: target}},
	}}
	response := s.request(s.controller(), request).(*kmsg.AlterPartitionAssignmentsResponse)
	s.succeed("reassign", kerr.ErrorForCode(response.ErrorCode))
	s.succeed("reassign", kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

// elect asks a broker for an election, and requires the answer that it took place.
func (s *stage) elect(through int32, how kadm.ElectLeadersHow) {
	request := kmsg.NewPtrElectLeadersRequest()
	request.ElectionType, request.Topics = int8(how), []kmsg.ElectLeadersRequestTopic{{Topic: topicName, Partitions: []int32{0}}}
	response := s.request(through, request).(*kmsg.ElectLeadersResponse)
	s.succeed("elect", kerr.ErrorForCode(response.ErrorCode))
	s.succeed("elect", kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}
