package machine

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
	"github.com/ikada-io/ikada/metadata"
)

// simTopology names each subtopology after the topic that it reads. Only the second has state.
var simTopology = &topology.Topology{Subtopologies: []topology.Subtopology{
	{SubtopologyID: "input", SourceTopics: []string{"input"}, RepartitionSinkTopics: []string{"repartition"}},
	{
		SubtopologyID: "repartition", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "repartition"}},
		StateChangelogTopics: []kmsg.TopicInfo{{Topic: "changelog"}},
	},
}}

// changeApplication changes the number of standbys, or resets the application: it deletes its topics and
// creates the input with another partition count.
func (w *world) changeApplication() {
	if w.settings.Streams.StandbyReplicas = w.random.Int32N(3); w.Image.TopicNamed("input") != nil && w.random.IntN(2) == 0 {
		return
	}
	for _, topic := range slices.Collect(w.Image.Topics()) {
		w.applyTopicChange(metadata.Record{DeletedTopic: &metadata.DeletedTopic{ID: topic.ID}})
	}
	w.createTopic("input", 1+w.random.Int32N(8))
}

func (c *simClient) actStreams() {
	if !c.hung {
		c.tasks = c.assignedTasks
	}
	req := &streamsRequest{
		Version: 1, Group: simGroup, MemberID: c.id, MemberEpoch: c.epoch, InstanceID: c.instance,
		RebalanceTimeoutMillis: unchanged, EndpointInformationEpoch: c.endpointEpoch,
	}
	if c.epoch == epochJoin {
		req.RebalanceTimeoutMillis, req.Topology, req.ProcessID = int32(rebalanceTimeout.Milliseconds()), simTopology, &c.processID
		req.UserEndpoint = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: c.processID, Port: 1}
	}
	if c.sendAll || c.epoch == epochJoin || !slices.Equal(c.tasks, c.reportedTasks) {
		owned := describeTasks(c.tasks)
		req.ActiveTasks, req.StandbyTasks, req.WarmupTasks = owned.ActiveTasks, owned.StandbyTasks, owned.WarmupTasks
	}
	c.reportedTasks = c.tasks
	c.sendHeartbeat(req, func(response kmsg.Response) { c.followTasks(response.(*kmsg.StreamsGroupHeartbeatResponse)) })
}

// followTasks takes on new tasks at once, and gives up old ones before its next heartbeat.
func (c *simClient) followTasks(resp *kmsg.StreamsGroupHeartbeatResponse) {
	require.Positive(c.w.t, resp.MemberEpoch)
	if c.epoch = resp.MemberEpoch; resp.ActiveTasks != nil {
		c.assignedTasks = newTaskReport(&streamsRequest{ActiveTasks: resp.ActiveTasks, StandbyTasks: resp.StandbyTasks}).owned
		c.tasks = c.tasks.Union(c.assignedTasks)
		for _, task := range c.assignedTasks {
			require.False(c.w.t, task.Role == assignment.Active && c.assignedTasks.Has(task.As(assignment.Standby)), "%v has both roles of %v", c, task)
		}
	}
	if c.endpointEpoch = resp.EndpointInformationEpoch; resp.PartitionsByUserEndpoint != nil {
		c.endpoints = resp.PartitionsByUserEndpoint
	}
	if slices.Equal(c.tasks, c.assignedTasks) || c.hung {
		c.confirm()
	}
}

// commitTask commits an offset for one of the client's tasks, if that is active and its partition exists.
func (c *simClient) commitTask() {
	task := c.tasks[c.w.random.IntN(len(c.tasks))]
	if topic := c.w.Image.TopicNamed(task.Subtopology); topic != nil && task.Role == assignment.Active {
		c.commit(metadata.TopicIDPartition{Topic: topic.ID, Partition: task.Partition})
	}
}

// checkTasks goes by what the clients believe. It returns the clients that have each task in each role.
func (w *world) checkTasks() map[assignment.Task][]*simClient {
	holders := map[assignment.Task][]*simClient{}
	for _, c := range w.clients {
		for _, task := range c.tasks {
			if !c.processing() {
				break
			}
			for _, other := range slices.Concat(holders[task.As(assignment.Active)], holders[task.As(assignment.Standby)]) {
				if other != c && (other.processID == c.processID || task.Role == assignment.Active && other.tasks.Has(task)) {
					w.t.Fatalf("%v has %v, and %v has %v", c, task, other, other.tasks)
				}
			}
			holders[task] = append(holders[task], c)
		}
	}
	return holders
}

// unsettledTasks checks that every task runs with its standbys, and that every client knows where.
func (w *world) unsettledTasks(running []*simClient) string {
	processes, holders := map[string]bool{}, w.checkTasks()
	for _, c := range running {
		processes[c.processID] = true
	}
	standbys := map[string]int{"repartition": min(int(w.settings.Streams.StandbyReplicas), len(processes)-1)}
	for _, subtopology := range simTopology.Subtopologies {
		for index := range w.Image.TopicNamed("input").PartitionCount {
			task := assignment.Task{Subtopology: subtopology.SubtopologyID, Partition: index}
			if len(holders[task]) != 1 || len(holders[task.As(assignment.Standby)]) != standbys[task.Subtopology] {
				return fmt.Sprintf("%v runs on %v, with standbys on %v", task, holders[task], holders[task.As(assignment.Standby)])
			}
			for _, c := range running {
				if hosts := c.hostsOf(task); !slices.Equal(hosts, []string{holders[task][0].processID}) {
					return fmt.Sprintf("%v would ask %v about %v", c, hosts, task)
				}
			}
		}
	}
	return ""
}

// hostsOf returns the hosts on which the client believes a task to be active.
func (c *simClient) hostsOf(task assignment.Task) (hosts []string) {
	for _, endpoint := range c.endpoints {
		for _, topic := range endpoint.ActivePartitions {
			if topic.Topic == task.Subtopology && slices.Contains(topic.Partitions, task.Partition) {
				hosts = append(hosts, endpoint.UserEndpoint.Host)
			}
		}
	}
	return hosts
}
