//go:build compat

package differential_test

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// apiVersions leaves the ranges out, since the table of versions covers them.
func apiVersions(s *caseRun) {
	check := func(label, software string) {
		response := s.do(&kmsg.ApiVersionsRequest{ClientSoftwareName: software, ClientSoftwareVersion: "1.0", NodeID: -1}).(*kmsg.ApiVersionsResponse)
		response.ApiKeys = nil
		response.FinalizedFeaturesEpoch = min(response.FinalizedFeaturesEpoch, 0)
		s.note(label, response)
	}
	check("valid", "differential")
	check("illegal software name", "not legal!")

	const tooNew = 99
	refusal := kmsg.NewPtrApiVersionsResponse()
	s.receive(s.write(&kmsg.ApiVersionsRequest{Version: tooNew}), refusal)
	for i := range refusal.ApiKeys {
		refusal.ApiKeys[i].MaxVersion = min(refusal.ApiKeys[i].MaxVersion, s.other.versions[kmsg.ApiVersions].max)
	}
	s.note("version too new", refusal)
	s.record(kmsg.Metadata, "version too new", s.receive(s.write(&kmsg.MetadataRequest{Version: tooNew}), kmsg.NewPtrMetadataResponse()))
}

func apiVersionsOfAnotherBroker(s *caseRun) {
	ours := s.do(metadataRequest()).(*kmsg.MetadataResponse).ClusterID
	check := func(label string, cluster *string, broker int32) {
		request := &kmsg.ApiVersionsRequest{ClientSoftwareName: "differential", ClientSoftwareVersion: "1.0", ClusterID: cluster, NodeID: broker}
		response := s.do(request).(*kmsg.ApiVersionsResponse)
		s.record(s.api, label, fmt.Sprint(errorName(response.ErrorCode), ", lists APIs: ", len(response.ApiKeys) > 0))
	}
	check("this broker", ours, 1)
	check("another broker", ours, 2)
	check("another cluster", new("another"), 1)
	check("negative broker", ours, -2)
	check("only the cluster", ours, -1)
	check("only the broker", nil, 1)
}

func metadataRequest(topics ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}

func metadata(s *caseRun) {
	creating := func(topic string) kmsg.Request {
		return with(metadataRequest(topic), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true })
	}
	s.check("by name", metadataRequest(sharedTopic, remoteTopic))
	s.check("topic named twice", metadataRequest(sharedTopic, sharedTopic))
	s.check("topic to create", creating(s.named("created")))
	s.check("illegal name to create", creating("not legal!"))

	all := s.do(&kmsg.MetadataRequest{}).(*kmsg.MetadataResponse)
	all.Topics = slices.DeleteFunc(all.Topics, func(t kmsg.MetadataResponseTopic) bool {
		return *t.Topic != sharedTopic && *t.Topic != "__consumer_offsets"
	})
	for i := range all.Topics {
		all.Topics[i].Partitions = nil // each system places the internal topic where it likes
	}
	s.note("all topics", all)

	if s.version >= 1 {
		s.check("no topics", metadataRequest())
	}
	if s.version >= 4 {
		s.check("unknown topic", metadataRequest(absentTopic))
		s.check("illegal name", metadataRequest("not legal!"))
	}
	s.check("authorized operations", with(metadataRequest(sharedTopic), func(r *kmsg.MetadataRequest) {
		r.IncludeClusterAuthorizedOperations, r.IncludeTopicAuthorizedOperations = true, true
	}))
	if s.version >= 12 {
		s.check("by ID", &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: s.topicIDs[sharedTopic]}}})
		s.check("unknown ID", &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: absentTopicID}}})
	}
}

func describeCluster(s *caseRun) {
	const brokers, controllers = 1, 2
	s.check("brokers", &kmsg.DescribeClusterRequest{EndpointType: brokers})
	s.check("authorized operations", &kmsg.DescribeClusterRequest{EndpointType: brokers, IncludeClusterAuthorizedOperations: true})
	s.check("fenced brokers too", &kmsg.DescribeClusterRequest{EndpointType: brokers, IncludeFencedBrokers: true})
	s.check("controllers", &kmsg.DescribeClusterRequest{EndpointType: controllers})
	s.check("unknown endpoint type", &kmsg.DescribeClusterRequest{EndpointType: 9})
}

func findCoordinatorRequest(kind int8, keys ...string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: keys[0], CoordinatorKeys: keys}
}

func findCoordinator(s *caseRun) {
	s.check("group", findCoordinatorRequest(0, "one"))
	s.on(2).check("several groups", findCoordinatorRequest(0, "one", "two"))
	s.check("empty group ID", findCoordinatorRequest(0, ""))
	s.check("unknown key type", findCoordinatorRequest(9, "one"))
}
