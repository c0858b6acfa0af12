//go:build compat

package differential_test

import (
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// Topics that every case may read and none may change.
const (
	// sharedTopic has two replicas. Broker 1 leads partition 0, which holds sharedBatches,
	// and the empty partition 1. Broker 2 leads the empty partition 2.
	sharedTopic = "shared"
	// remoteTopic has one partition, on broker 2 alone.
	remoteTopic = "remote"
	// absentTopic is a legal name that nothing creates.
	absentTopic = "absent"
)

var absentTopicID = [16]byte{0xab, 0x5e, 0x17}

var commonSettings = map[string]string{
	"group.initial.rebalance.delay.ms":                            "0",
	"group.streams.initial.rebalance.delay.ms":                    "0",
	"transaction.abort.timed.out.transaction.cleanup.interval.ms": "500",

	// A group is assigned within the heartbeat that changes it, so that the answers do not depend on timing.
	"group.consumer.assignment.interval.ms": "0",
	"group.share.assignment.interval.ms":    "0",
	"group.streams.assignment.interval.ms":  "0",

	"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	"allow.everyone.if.no.acl.found": "true",

	"auto.leader.rebalance.enable": "false",
	"replica.selector.class":       "org.apache.kafka.common.replica.RackAwareReplicaSelector",
	// With one partition, one broker coordinates every group or transaction and the other none.
	"transaction.state.log.num.partitions": "1",
	"offsets.topic.num.partitions":         "1",
	"offsets.topic.replication.factor":     "2",
}

// immediateAssignment keeps Kafka from computing assignments in the background.
var immediateAssignment = map[string]string{
	"group.consumer.assignor.offload.enable": "false",
	"group.share.assignor.offload.enable":    "false",
	"group.streams.assignor.offload.enable":  "false",
}

// smallShareState lets Kafka create its topic of share partitions' state on two brokers.
var smallShareState = map[string]string{
	"share.coordinator.state.topic.num.partitions":     "1",
	"share.coordinator.state.topic.replication.factor": "2",
}

// controllerLogin is for Kafka, whose controllers must be super users to vote before they have
// read their ACLs. Clients stay anonymous, and so can lose their rights.
var controllerLogin = map[string]string{
	"listener.security.protocol.map":                   "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
	"sasl.mechanism.controller.protocol":               "PLAIN",
	"listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
	"listener.name.controller.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain.PlainLoginModule required " +
		`username="node" password="node" user_node="node";`,
	"super.users": "User:node",
}

type versionRange struct{ min, max int16 }

func (r versionRange) String() string {
	if r.min == r.max {
		return fmt.Sprint(r.min)
	}
	return fmt.Sprintf("%d-%d", r.min, r.max)
}

// system is a running cluster of Ikada or Kafka. It has two brokers, so that a request can also be sent to the
// wrong one.
type system struct {
	*harness.Cluster
	versions map[kmsg.Key]versionRange
	topicIDs map[string][16]byte
	// The brokers that coordinate all groups, and all transactions.
	coordinator, transactionCoordinator int32
	// verifying serialises transactional writes. Kafka verifies writes that arrive together with one call to
	// the coordinator, and then chooses the error code of each by the request version of the first.
	verifying *sync.Mutex
}

func startSystem(t *testing.T, kind harness.System) *system {
	settings := maps.Clone(commonSettings)
	if kind == harness.Kafka {
		maps.Copy(settings, immediateAssignment)
		maps.Copy(settings, smallShareState)
		maps.Copy(settings, controllerLogin)
	} else { // With an authorizer, Ikada's brokers need a secret.
		settings["cluster.secret.file"] = filepath.Join(t.TempDir(), "cluster.secret")
		require.NoError(t, secret.Ensure(settings["cluster.secret.file"]))
	}
	cluster := harness.Prepare(t, harness.Options{System: kind, Brokers: 2, Settings: settings})
	for _, broker := range cluster.Brokers() {
		broker.Settings["broker.rack"] = fmt.Sprint("rack-", broker.ID)
	}
	require.NoError(t, cluster.Start(t.Context()))
	y := &system{
		Cluster:   cluster,
		versions:  map[kmsg.Key]versionRange{kmsg.ApiVersions: {}},
		verifying: new(sync.Mutex),
	}
	y.play(t, y, noAPI, 0, func(s *caseRun) {
		for _, api := range s.do(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys {
			y.versions[kmsg.Key(api.ApiKey)] = versionRange{api.MinVersion, api.MaxVersion}
		}
		if kind == harness.Kafka {
			// Kafka advertises Produce from 0 for librdkafka's sake, but hangs up on versions below 3.
			y.versions[kmsg.Produce] = versionRange{3, y.versions[kmsg.Produce].max}
		}
		s.createTopic(sharedTopic, [][]int32{{1, 2}, {1, 2}, {2, 1}})
		s.createTopic(remoteTopic, [][]int32{{2}})
		s.fill(sharedTopic)
		y.topicIDs = s.topicIDs
		y.coordinator, y.transactionCoordinator = s.awaitCoordinator(), s.awaitTransactionCoordinator()
	})
	return y
}

func newTranscript(y *system) *transcript {
	record := &transcript{
		topicIDs: map[string][16]byte{absentTopic: absentTopicID}, aliases: map[string][]any{}, idle: map[int32]net.Conn{},
	}
	maps.Copy(record.topicIDs, y.topicIDs)
	return record
}

// play runs a case and returns the answers that it recorded.
func (y *system) play(t *testing.T, other *system, api kmsg.Key, version int16, run func(*caseRun)) []step {
	record := newTranscript(y)
	_, name, _ := strings.Cut(t.Name(), "/API/")
	run(&caseRun{
		t: t, system: y, other: other, api: api, version: version, broker: 1,
		prefix: strings.ReplaceAll(name, "/", "-") + "-", transcript: record,
	})
	return record.steps
}

// createTopic creates a topic that keeps records of any age in one segment, and waits until both
// brokers know it and its leaders serve. Configs are given as name=value.
func (s *caseRun) createTopic(topic string, replicas [][]int32, configs ...string) string {
	created := s.do(createRequest(withConfigs(assigned(topic, replicas...), append(configs, "retention.ms=-1", "segment.ms=9000000000000")...)))
	result := created.(*kmsg.CreateTopicsResponse).Topics[0]
	require.NoError(s.t, kerr.ErrorForCode(result.ErrorCode), "%s creates %s", s.system.System, topic)
	s.topicIDs[topic] = result.TopicID
	for _, broker := range s.system.Brokers() {
		s.on(broker.ID).untilAccepted(metadataRequest(topic))
	}
	for partition, brokers := range replicas {
		s.on(brokers[0]).untilAccepted(listOffsetsRequest(topic, int32(partition), latest))
	}
	return topic
}

// ownTopic creates a topic for this case alone, with one partition on broker 1.
func (s *caseRun) ownTopic(name string, configs ...string) string {
	return s.createTopic(s.named(name), [][]int32{{1}}, configs...)
}

// fill writes sharedBatches to partition 0.
func (s *caseRun) fill(topic string) {
	for _, batch := range sharedBatches {
		s.must(s.produceRequest(topic, 0, batch.encode()))
	}
}

func (s *caseRun) awaitCoordinator() int32 {
	found := s.untilAccepted(findCoordinatorRequest(0, "any")).(*kmsg.FindCoordinatorResponse).Coordinators[0].NodeID
	s.on(3 - found).untilAccepted(findCoordinatorRequest(0, "any"))
	s.on(found).untilAccepted(s.offsetFetchRequest("any", sharedTopic, 0))
	return found
}
