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

// fixture runs decisions against an Image, with no Raft.
type fixture struct {
	*Draft
	t      require.TestingT
	starts int
	// level is the highest that the brokers support.
	level int32
}

// newFixture has the live brokers 1 to brokers.
func newFixture(t require.TestingT, brokers int, settings ...string) *fixture {
	return newFixtureAt(t, 1, brokers, settings...)
}

func newFixtureAt(t require.TestingT, level int32, brokers int, settings ...string) *fixture {
	static, err := config.Load(config.Sources{Overrides: pairs(settings)})
	require.NoError(t, err)
	w := &fixture{t: t, level: level, Draft: &Draft{image: metadata.NewImage(), static: static, expired: map[metadata.NodeID]bool{}}}
	w.write(metadata.Record{Cluster: &metadata.Cluster{ID: "k", Level: level}})
	for id := range int32(brokers) {
		w.restart(id+1, false)
		w.unfence(id + 1)
	}
	return w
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

// request is that of a new process on a node.
func (w *fixture) request(id int32, node metadata.NodeID) RegisterRequest {
	w.starts++
	broker := metadata.Broker{ID: id, Node: node, Incarnation: fmt.Sprint(w.starts), MinLevel: 1, MaxLevel: w.level}
	return RegisterRequest{Registration{Broker: broker, LogsVersion: math.MaxUint64}, ReplacedEpoch(w.image, broker)}
}

func (w *fixture) register(request RegisterRequest) *metadata.Broker {
	broker, err := Register(w.Draft, request)
	require.NoError(w.t, err)
	return broker
}

func (w *fixture) restart(id int32, clean bool, flushed ...metadata.TopicIDPartition) {
	request := w.request(id, nodeOf(id))
	request.Registration.FlushedAll = flushed
	if clean {
		request.Registration.CleanEpoch = request.Replaces
	}
	w.register(request)
}

func (w *fixture) process(id int32) BrokerIDAndEpoch { return IDAndEpochOf(w.image.Broker(id)) }
func (w *fixture) fence(id int32)                    { Fence(w.Draft, w.process(id)) }
func (w *fixture) unfence(id int32)                  { Unfence(w.Draft, w.process(id)) }

func (w *fixture) stop(id int32) {
	_, err := ControlledShutdown(w.Draft, ControlledShutdownRequest(w.process(id)))
	require.NoError(w.t, err)
}

func (w *fixture) lose(id int32, key metadata.TopicIDPartition) {
	_, err := ReportLost(w.Draft, Report[metadata.TopicIDPartition]{w.process(id), []metadata.TopicIDPartition{key}})
	require.NoError(w.t, err)
}

// isrChange is a request with every epoch current.
func (w *fixture) isrChange(key metadata.TopicIDPartition, members ...int32) metadata.ISRChange {
	partition := w.image.Partition(key)
	change := metadata.ISRChange{Key: key, LeaderEpoch: partition.LeaderEpoch, PartitionEpoch: partition.PartitionEpoch}
	for _, id := range members {
		change.Members = append(change.Members, metadata.ISRMember{Broker: id, BrokerEpoch: w.process(id).Epoch})
	}
	return change
}

func (w *fixture) alterPartition(leader int32, changes ...metadata.ISRChange) {
	_, err := AlterPartition(w.Draft, Report[metadata.ISRChange]{w.process(leader), changes})
	require.NoError(w.t, err)
}

func (w *fixture) create(topics ...NewTopic) []TopicResult {
	var request CreateTopicsRequest
	for _, topic := range topics {
		w.starts++
		request.Topics = append(request.Topics, TopicCreation{metadata.TopicID{byte(w.starts >> 8), byte(w.starts), 1}, topic})
	}
	results, err := CreateTopics(w.Draft, request)
	require.NoError(w.t, err)
	return results
}

func assigned(name string, assignment ...[]int32) NewTopic {
	return NewTopic{Name: name, Partitions: unset, ReplicationFactor: unset, Assignment: assignment}
}

// partitionOn creates a topic of one partition.
func (w *fixture) partitionOn(replicas []int32, configs ...string) metadata.TopicIDPartition {
	topic := assigned("t", replicas)
	topic.Configs = pairs(configs)
	result := w.create(topic)[0]
	require.Nil(w.t, result.Refusal)
	return metadata.TopicIDPartition{Topic: result.ID}
}

func (w *fixture) show(key metadata.TopicIDPartition) string {
	p := w.image.Partition(key)
	return fmt.Sprintf("leader %d@%d isr %v eligible %v", p.Leader, p.LeaderEpoch, p.ISR, p.ELR)
}

// query has answers in the brokers' present registrations.
func (w *fixture) query(key metadata.TopicIDPartition, ends map[int32]metadata.LogEnd) []LogEndQuery {
	q := LogEndQuery{Partition: w.image.Partition(key), Answers: map[int32]LogEndAnswer{}}
	for id, end := range ends {
		end.LeaderEpoch = q.Partition.LeaderEpoch
		q.Answers[id] = LogEndAnswer{w.process(id).Epoch, end}
	}
	return []LogEndQuery{q}
}
