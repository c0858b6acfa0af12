package machine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

type clientKind string

const (
	eager            clientKind = "eager"
	cooperative      clientKind = "cooperative"
	consumerProtocol clientKind = "modern"
	shareProtocol    clientKind = "share"
	streamsProtocol  clientKind = "streams"
)

// simClient is a consumer that keeps the rule that safety rests on: it stops working on its
// partitions one session after it sent the last request that confirmed them.
type simClient struct {
	w        *world
	instance *string
	process
}

// process is what a client forgets when it stops.
type process struct {
	running  bool
	kind     clientKind
	topics   []string
	regex    bool
	assignor string

	id    string
	epoch int32
	owned assignment.Set
	lease time.Time
	// hung clients go on sending heartbeats, but neither work nor take part in rebalances.
	hung bool

	call   *call
	sent   time.Time
	idleTo time.Time

	// Classic protocol. A leader has seen the topics as of seenTopics.
	mustJoin, leads bool
	seenTopics      uint64
	sync            *kmsg.SyncGroupRequest

	// Consumer protocol. It owns more than it is assigned while it revokes.
	assigned assignment.Set
	sendAll  bool
	reported assignment.Set

	// Streams protocol. The three sets are for tasks what owned, assigned and reported are for partitions.
	processID                           string
	tasks, assignedTasks, reportedTasks assignment.Tasks
	endpointEpoch                       int32
	endpoints                           []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint
}

func newSimClient(w *world, number int) *simClient {
	c := &simClient{w: w}
	if w.random.IntN(3) == 0 {
		c.instance = new(fmt.Sprint("instance", number))
	}
	c.start()
	return c
}

func (c *simClient) String() string {
	return fmt.Sprintf("%s member %q (instance %q) at epoch %d", c.kind, c.id, orEmpty(c.instance), c.epoch)
}

func (c *simClient) start() {
	w := c.w
	c.process = process{running: true, mustJoin: true, kind: w.kinds[w.random.IntN(len(w.kinds))]}
	c.assignor = w.config.Assignors[w.random.IntN(2)]
	if !c.classic() {
		c.id, c.processID = w.config.NewID(), fmt.Sprint("process", w.random.IntN(4))
	}
	c.subscribe()
}

// subscribe mostly asks for every topic that there may ever be.
func (c *simClient) subscribe() {
	c.topics, c.regex = []string{}, c.kind == consumerProtocol && c.w.random.IntN(4) == 0
	all := c.w.random.IntN(3) > 0
	for n := range 10 {
		if !c.regex && (all || c.w.random.IntN(2) == 0) {
			c.topics = append(c.topics, fmt.Sprint("t", n))
		}
	}
	c.mustJoin, c.sendAll = true, true
}

func (c *simClient) wants(topic string) bool { return c.regex || slices.Contains(c.topics, topic) }

func (c *simClient) classic() bool { return c.kind == eager || c.kind == cooperative }

func (c *simClient) ownsAny() bool { return len(c.owned)+len(c.tasks) > 0 }

func (c *simClient) processing() bool { return c.running && !c.hung && c.w.Now.Before(c.lease) }

// lose gives up the partitions and asks to join again.
func (c *simClient) lose() {
	c.owned, c.assigned, c.sync, c.mustJoin, c.hung = nil, nil, nil, true, false
	if c.tasks, c.assignedTasks = nil, nil; !c.classic() {
		c.epoch = epochJoin
	}
}

func (c *simClient) act() {
	w := c.w
	if c.ownsAny() && !w.Now.Before(c.lease) || c.hung && (w.faults == 0 || w.fault(0.01)) {
		c.lose()
	}
	switch {
	case !c.running:
		if w.fault(0.05) {
			c.start()
		}
	case w.fault(0.005):
		c.process = process{}
	case c.call != nil:
		if w.fault(0.01) {
			c.hear(c.call, nil, kerr.RequestTimedOut)
		}
	case w.fault(0.004):
		c.leave()
	case w.fault(0.006):
		c.idleTo = w.Now.Add(time.Duration(w.random.IntN(60)) * tick)
	case c.ownsAny() && w.fault(0.003):
		c.hung = true
	case w.fault(0.007):
		c.subscribe()
	case w.Now.Before(c.idleTo):
	case c.kind == shareProtocol:
		c.actShare()
	case len(c.owned) > 0 && w.random.IntN(10) == 0:
		c.commit(c.owned[w.random.IntN(len(c.owned))])
	case len(c.tasks) > 0 && w.random.IntN(10) == 0:
		c.commitTask()
	case c.kind == streamsProtocol:
		c.actStreams()
	case c.kind == consumerProtocol:
		c.actModern()
	default:
		c.actClassic()
	}
}

func (c *simClient) send(req kmsg.Request, done func(kmsg.Response, error)) {
	c.sent = c.w.Now
	c.w.send(c, req, done)
}

// hear fails the test on an error that would stop a real consumer.
func (c *simClient) hear(call *call, response kmsg.Response, err error) {
	if c.call != call {
		return
	}
	c.call = nil
	for _, fatal := range []error{kerr.FencedInstanceID, kerr.InconsistentGroupProtocol, kerr.InvalidRequest} {
		if errors.Is(err, fatal) {
			c.w.t.Fatalf("%v: %v", c, err)
		}
	}
	call.done(response, err)
}

func (c *simClient) confirm() {
	c.lease, c.idleTo = c.sent.Add(sessionTimeout), c.w.Now.Add(3*tick)
}

func (c *simClient) leave() {
	epoch := int32(epochLeave)
	if c.instance != nil {
		epoch = epochStaticLeave
	}
	switch c.kind {
	case consumerProtocol:
		c.send(&heartbeatRequest{Group: simGroup, MemberID: c.id, InstanceID: c.instance, MemberEpoch: epoch}, nil)
	case shareProtocol:
		c.send(&kmsg.ShareGroupHeartbeatRequest{GroupID: simGroup, MemberID: c.id, MemberEpoch: epochLeave}, nil)
	case streamsProtocol:
		c.send(&streamsRequest{Group: simGroup, MemberID: c.id, InstanceID: c.instance, MemberEpoch: epoch}, nil)
	default:
		c.send(&kmsg.LeaveGroupRequest{Group: simGroup, Members: []kmsg.LeaveGroupRequestMember{{MemberID: c.id}}}, nil)
	}
	c.process = process{}
}

func (c *simClient) commit(key metadata.TopicIDPartition) {
	offset := c.w.next()
	req := &kmsg.OffsetCommitRequest{Version: 10, Group: simGroup, MemberID: c.id, InstanceID: c.instance, Generation: c.epoch}
	req.Topics = []kmsg.OffsetCommitRequestTopic{
		{TopicID: key.Topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: key.Partition, Offset: offset}}},
	}
	c.send(req, func(response kmsg.Response, err error) {
		if err == nil && response.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode == 0 {
			c.w.acknowledged[key] = max(c.w.acknowledged[key], offset)
		}
	})
}

func (c *simClient) actModern() {
	if !c.hung {
		c.owned = c.assigned
	}
	req := &heartbeatRequest{Version: 1, Group: simGroup, MemberID: c.id, MemberEpoch: c.epoch, InstanceID: c.instance}
	req.RebalanceTimeoutMillis = unchanged
	if c.sendAll = c.sendAll || c.epoch == epochJoin; c.sendAll {
		req.RebalanceTimeoutMillis, req.ServerAssignor = int32(rebalanceTimeout.Milliseconds()), &c.assignor
		req.SubscribedTopicNames, req.SubscribedTopicRegex = c.topics, new("")
		if c.regex {
			req.SubscribedTopicRegex = new(`t\d+`)
		}
	}
	if c.sendAll || !slices.Equal(c.owned, c.reported) {
		req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for topic, indexes := range assignment.ByTopic(c.owned) {
			req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic, Partitions: indexes})
		}
	}
	c.reported = c.owned
	c.sendHeartbeat(req, func(response kmsg.Response) { c.follow(response.(*kmsg.ConsumerGroupHeartbeatResponse)) })
}

// sendHeartbeat handles errors as the clients of all three heartbeat protocols do.
func (c *simClient) sendHeartbeat(req kmsg.Request, follow func(kmsg.Response)) {
	epoch := c.epoch
	c.sendAll = false
	c.send(req, func(response kmsg.Response, err error) {
		switch {
		case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.FencedMemberEpoch), errors.Is(err, kerr.GroupIDNotFound):
			c.lose()
		case err != nil:
			c.sendAll = true
		case epoch == c.epoch: // Otherwise it has given up its partitions meanwhile.
			follow(response)
		}
	})
}

// follow takes on new partitions at once, and gives up old ones before its next heartbeat.
func (c *simClient) follow(resp *kmsg.ConsumerGroupHeartbeatResponse) {
	c.epoch = resp.MemberEpoch
	if resp.Assignment != nil {
		var keys []metadata.TopicIDPartition
		for _, topic := range resp.Assignment.Topics {
			keys = assignment.AppendKeys(keys, topic.TopicID, topic.Partitions)
		}
		c.assigned = assignment.NewSet(keys)
		c.owned = assignment.NewSet(slices.Concat(c.owned, c.assigned))
	}
	// A member with partitions to give up is bound by the rebalance timeout instead.
	if slices.Equal(c.owned, c.assigned) || c.hung {
		c.confirm()
	}
}
