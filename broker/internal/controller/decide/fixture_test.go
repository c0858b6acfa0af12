package decide

import (
	"fmt"
	"math"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/metadata"
)

// fixture runs decisions on one draft, with no Raft.
type fixture struct {
	*Draft
	t      require.TestingT
	starts int
	// level is the highest cluster level that the brokers support.
	level int32
}

// newFixture returns a cluster at level 1 with the given number of live brokers, numbered from 1.
func newFixture(t require.TestingT, brokers int, settings ...string) *fixture {
	return newFixtureAt(t, 1, brokers, settings...)
}

func newFixtureAt(t require.TestingT, level int32, brokers int, settings ...string) *fixture {
	static, err := config.Load(config.Sources{Overrides: pairs(settings)})
	require.NoError(t, err)
	f := &fixture{t: t, level: level, Draft: &Draft{image: metadata.NewImage(), static: static, expired: map[metadata.NodeID]bool{}}}
	f.write(metadata.Record{Cluster: &metadata.Cluster{ID: "k", Level: level}})
	for id := range int32(brokers) {
		f.restart(id+1, false)
		f.unfence(id + 1)
	}
	return f
}

// random is the source of the topic IDs that tests do not choose themselves.
var random = env.SeededRand(1)

func pairs(settings []string) map[string]string {
	values := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	return values
}

func nodeOf(id int32) metadata.NodeID { return metadata.NodeID(fmt.Sprint("node-", id)) }

// request returns the registration request of a new process on a node.
func (f *fixture) request(id int32, node metadata.NodeID) RegisterRequest {
	f.starts++
	broker := metadata.Broker{ID: id, Node: node, Incarnation: fmt.Sprint(f.starts), MinLevel: 1, MaxLevel: f.level}
	return RegisterRequest{Registration{Broker: broker, LogsVersion: math.MaxUint64}, ReplacedEpoch(f.image, broker)}
}

func (f *fixture) register(request RegisterRequest) *metadata.Broker {
	broker, err := Register(f.Draft, request)
	require.NoError(f.t, err)
	return broker
}

func (f *fixture) restart(id int32, clean bool, flushed ...metadata.TopicIDPartition) {
	request := f.request(id, nodeOf(id))
	request.Registration.FlushedAll = flushed
	if clean {
		request.Registration.CleanEpoch = request.Replaces
	}
	f.register(request)
}

func (f *fixture) process(id int32) BrokerIDAndEpoch { return IDAndEpochOf(f.image.Broker(id)) }
func (f *fixture) fence(id int32)                    { Fence(f.Draft, f.process(id)) }
func (f *fixture) unfence(id int32)                  { Unfence(f.Draft, f.process(id)) }

func (f *fixture) stop(id int32) {
	_, err := ControlledShutdown(f.Draft, ControlledShutdownRequest(f.process(id)))
	require.NoError(f.t, err)
}

func (f *fixture) lose(id int32, key metadata.TopicIDPartition) {
	_, err := ReportLost(f.Draft, Report[metadata.TopicIDPartition]{f.process(id), []metadata.TopicIDPartition{key}})
	require.NoError(f.t, err)
}

// isrChange is a request with every epoch current.
func (f *fixture) isrChange(key metadata.TopicIDPartition, members ...int32) metadata.ISRChange {
	partition := f.image.Partition(key)
	change := metadata.ISRChange{Key: key, LeaderEpoch: partition.LeaderEpoch, PartitionEpoch: partition.PartitionEpoch}
	for _, id := range members {
		change.Members = append(change.Members, metadata.ISRMember{Broker: id, BrokerEpoch: f.process(id).Epoch})
	}
	return change
}

func (f *fixture) alterPartition(leader int32, changes ...metadata.ISRChange) {
	_, err := AlterPartition(f.Draft, Report[metadata.ISRChange]{f.process(leader), changes})
	require.NoError(f.t, err)
}

func (f *fixture) create(topics ...NewTopic) []TopicResult {
	var request CreateTopicsRequest
	for _, topic := range topics {
		f.starts++
		request.Topics = append(request.Topics, TopicCreation{metadata.TopicID{byte(f.starts >> 8), byte(f.starts), 1}, topic})
	}
	results, err := CreateTopics(f.Draft, request)
	require.NoError(f.t, err)
	return results
}

func assigned(name string, assignment ...[]int32) NewTopic {
	return NewTopic{Name: name, Partitions: unset, ReplicationFactor: unset, Assignment: assignment}
}

// partitionOn creates a topic of one partition.
func (f *fixture) partitionOn(replicas []int32, configs ...string) metadata.TopicIDPartition {
	topic := assigned("t", replicas)
	topic.Configs = pairs(configs)
	result := f.create(topic)[0]
	require.Nil(f.t, result.Refusal)
	return metadata.TopicIDPartition{Topic: result.ID}
}

func (f *fixture) show(key metadata.TopicIDPartition) string {
	p := f.image.Partition(key)
	return fmt.Sprintf("leader %d@%d isr %v elr %v", p.Leader, p.LeaderEpoch, p.ISR, p.ELR)
}

// query returns a query that the brokers' current processes have answered with the given log ends.
func (f *fixture) query(key metadata.TopicIDPartition, ends map[int32]metadata.LogEnd) []LogEndQuery {
	q := LogEndQuery{Partition: f.image.Partition(key), Answers: map[int32]LogEndAnswer{}}
	for id, end := range ends {
		end.LeaderEpoch = q.Partition.LeaderEpoch
		q.Answers[id] = LogEndAnswer{f.process(id).Epoch, end}
	}
	return []LogEndQuery{q}
}
