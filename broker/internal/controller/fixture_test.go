package controller

import (
	"fmt"
	"math"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// world runs decisions against an Image, with no Raft.
type world struct {
	*draft
	t      require.TestingT
	starts int
	// level is the highest that the brokers support.
	level int32
}

// newWorld has the live brokers 1 to brokers.
func newWorld(t require.TestingT, brokers int, settings ...string) *world {
	return newWorldAt(t, 1, brokers, settings...)
}

func newWorldAt(t require.TestingT, level int32, brokers int, settings ...string) *world {
	static, err := config.Load(config.Sources{Overrides: pairs(settings)})
	require.NoError(t, err)
	w := &world{t: t, level: level, draft: &draft{image: metadata.NewImage(), static: static, absent: map[metadata.NodeID]bool{}}}
	w.write(metadata.Record{Cluster: &metadata.Cluster{ID: "k", Level: level}})
	for id := range int32(brokers) {
		w.restart(id+1, false)
		w.unfence(id + 1)
	}
	return w
}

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
func (w *world) request(id int32, node metadata.NodeID) registerRequest {
	w.starts++
	broker := metadata.Broker{ID: id, Node: node, Incarnation: fmt.Sprint(w.starts), MinLevel: 1, MaxLevel: w.level}
	return registerRequest{Registration{Broker: broker, LogsVersion: math.MaxUint64}, replacedEpoch(w.image, broker)}
}

func (w *world) register(request registerRequest) *metadata.Broker {
	broker, err := register(w.draft, request)
	require.NoError(w.t, err)
	return broker
}

func (w *world) restart(id int32, clean bool, flushed ...metadata.TopicIDPartition) {
	request := w.request(id, nodeOf(id))
	request.Registration.FlushedAll = flushed
	if clean {
		request.Registration.CleanEpoch = request.Replaces
	}
	w.register(request)
}

func (w *world) process(id int32) process { return processOf(w.image.Broker(id)) }
func (w *world) fence(id int32)           { fence(w.draft, w.process(id)) }
func (w *world) unfence(id int32)         { unfence(w.draft, w.process(id)) }

func (w *world) stop(id int32) {
	_, err := stop(w.draft, w.process(id))
	require.NoError(w.t, err)
}

func (w *world) lose(id int32, key metadata.TopicIDPartition) {
	_, err := reportLostOp.decide(w.draft, report[metadata.TopicIDPartition]{w.process(id), []metadata.TopicIDPartition{key}})
	require.NoError(w.t, err)
}

// isrChange is a request with every epoch current.
func (w *world) isrChange(key metadata.TopicIDPartition, members ...int32) metadata.ISRChange {
	partition := w.image.Partition(key)
	change := metadata.ISRChange{Key: key, LeaderEpoch: partition.LeaderEpoch, PartitionEpoch: partition.PartitionEpoch}
	for _, id := range members {
		change.Members = append(change.Members, metadata.ISRMember{Broker: id, BrokerEpoch: w.process(id).Epoch})
	}
	return change
}

func (w *world) changeISR(leader int32, changes ...metadata.ISRChange) {
	_, err := changeISROp.decide(w.draft, report[metadata.ISRChange]{w.process(leader), changes})
	require.NoError(w.t, err)
}

func (w *world) create(topics ...NewTopic) []TopicResult {
	var request createTopicsRequest
	for _, topic := range topics {
		w.starts++
		request.Topics = append(request.Topics, creation{metadata.TopicID{byte(w.starts >> 8), byte(w.starts), 1}, topic})
	}
	results, err := createTopics(w.draft, request)
	require.NoError(w.t, err)
	return results
}

func assigned(name string, assignment ...[]int32) NewTopic {
	return NewTopic{Name: name, Partitions: unset, ReplicationFactor: unset, Assignment: assignment}
}

// partitionOn creates a topic of one partition.
func (w *world) partitionOn(replicas []int32, configs ...string) metadata.TopicIDPartition {
	topic := assigned("t", replicas)
	topic.Configs = pairs(configs)
	result := w.create(topic)[0]
	require.Nil(w.t, result.Refusal)
	return metadata.TopicIDPartition{Topic: result.ID}
}

func (w *world) show(key metadata.TopicIDPartition) string {
	p := w.image.Partition(key)
	return fmt.Sprintf("leader %d@%d isr %v eligible %v", p.Leader, p.LeaderEpoch, p.ISR, p.ELR)
}

// inquiry has answers in the brokers' present registrations.
func (w *world) inquiry(key metadata.TopicIDPartition, ends map[int32]metadata.LogEnd) []inquiry {
	q := inquiry{w.image.Partition(key), map[int32]logAnswer{}}
	for id, end := range ends {
		end.LeaderEpoch = q.partition.LeaderEpoch
		q.answers[id] = logAnswer{w.process(id).Epoch, end}
	}
	return []inquiry{q}
}
