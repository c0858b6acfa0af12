package machine

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

var seeds = flag.Int("seeds", 280, "how many seeds to simulate")

const (
	simGroup         = "g"
	tick             = 100 * time.Millisecond
	sessionTimeout   = 3 * time.Second
	rebalanceTimeout = 5 * time.Second
)

// TestSimulation runs a group through faults, checking all along that no partition or task has two owners
// and that the log has the state. Once the faults end, the group must settle and stay settled.
func TestSimulation(t *testing.T) {
	mixes := [][]clientKind{
		{eager}, {cooperative}, {consumerProtocol}, {eager, cooperative, consumerProtocol}, {cooperative, cooperative, consumerProtocol},
		{shareProtocol}, {streamsProtocol},
	}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := newWorld(t, uint64(seed), mixes[seed%len(mixes)])
			for range 3 {
				w.faults = w.random.Float64()
				w.run(time.Duration(1+w.random.IntN(30)) * time.Second)
				w.faults, w.refusing = 0, false
				w.settle()
			}
		})
	}
}

// world is a coordinator with its log, its topics and the clients of one group.
type world struct {
	Inputs
	t      *testing.T
	random *rand.Rand
	config Config
	// settings are those of the one group.
	settings config.Group
	// faults scales the chance of everything that can go wrong.
	faults float64

	machine   *Machine
	log       []storedBatch
	committed int64
	refusing  bool
	// stalledTo holds the high watermark back, as a dead follower does.
	stalledTo time.Time

	kinds   []clientKind
	clients []*simClient
	// parked calls wait for a reply from the machine, and released ones for the high watermark.
	parked   map[Ticket]*call
	released []*call
	serial   int64
	// acknowledged has the last offset whose commit a client saw succeed.
	acknowledged map[metadata.TopicIDPartition]int64
}

// storedBatch is the records of one step. In this log an offset counts batches.
type storedBatch struct {
	written time.Time
	records [][2][]byte
}

type call struct {
	client   *simClient
	after    int64
	response kmsg.Response
	err      error
	done     func(kmsg.Response, error)
}

func newWorld(t *testing.T, seed uint64, kinds []clientKind) *world {
	w := &world{
		Inputs:       Inputs{Now: time.UnixMilli(1e12), Image: metadata.NewImage()},
		t:            t,
		random:       rand.New(rand.NewPCG(seed, 0)),
		kinds:        kinds,
		parked:       map[Ticket]*call{},
		acknowledged: map[metadata.TopicIDPartition]int64{},
	}
	w.config = Config{
		MaxGroups:         1000,
		MaxSessionTimeout: time.Minute, MaxClassicMembers: 100, InitialRebalanceDelay: time.Duration(seed%2) * time.Second,
		MaxConsumerMembers: 100, MaxShareMembers: 100, MaxStreamsMembers: 100, Assignors: []string{"uniform", "range"},
		Group:            func(string) *config.Group { return new(w.settings) },
		OffsetsRetention: time.Hour, RetentionCheckInterval: 7 * time.Second,
		NewID: func() string { return fmt.Sprint(w.next()) },
	}
	membership := config.Membership{SessionTimeout: sessionTimeout, AssignmentInterval: time.Duration(seed%3) * 4 * tick}
	w.settings.Consumer, w.settings.Share.Membership, w.settings.Streams.Membership = membership, membership, membership
	w.settings.Streams.InitialRebalanceDelay = w.config.InitialRebalanceDelay
	w.applyTopicChange(metadata.Record{Cluster: &metadata.Cluster{Level: version.MaxLevel}})
	w.machine = New(w.config)
	w.changeTopics()
	for i := range 2 + w.random.IntN(5) {
		w.clients = append(w.clients, newSimClient(w, i))
	}
	return w
}

func (w *world) next() int64 {
	w.serial++
	return w.serial
}

func (w *world) fault(chance float64) bool { return w.random.Float64() < chance*w.faults }

func (w *world) run(span time.Duration) {
	for range span / tick {
		w.Now = w.Now.Add(tick)
		w.disturb()
		for next := w.machine.NextWake(); !next.IsZero() && !next.After(w.Now); next = w.machine.NextWake() {
			w.step(func(s *Step) { s.Wake() })
		}
		for _, i := range w.random.Perm(len(w.clients)) {
			w.clients[i].act()
		}
		w.commit()
	}
}

func (w *world) disturb() {
	switch {
	case w.fault(0.01), w.Now.Equal(w.stalledTo) && w.fault(1):
		w.failOver()
	case w.fault(0.03):
		w.stalledTo = w.Now.Add(time.Duration(1+w.random.IntN(20)) * tick)
	case w.fault(0.02):
		w.changeTopics()
	case w.fault(0.008), w.refusing && w.random.IntN(10) == 0:
		w.refusing = !w.refusing
	case w.fault(0.05):
		w.checkReplay()
	}
}

// changeTopics creates, grows or deletes a topic. Names are not reused: classic members cannot
// tell two topics of one name apart.
func (w *world) changeTopics() {
	topics := slices.Collect(w.Image.Topics())
	switch choice := w.random.IntN(3); {
	case w.kinds[0] == streamsProtocol:
		w.changeApplication()
	case len(topics) == 0 || choice == 0:
		w.createTopic(fmt.Sprint("t", w.TopicChanges), 1+w.random.Int32N(8))
	case len(topics) < 3 || choice == 1:
		grown := *topics[w.random.IntN(len(topics))]
		grown.PartitionCount++
		w.applyTopicChange(metadata.Record{Topic: &grown})
	default:
		w.applyTopicChange(metadata.Record{DeletedTopic: &metadata.DeletedTopic{ID: topics[w.random.IntN(len(topics))].ID}})
	}
}

func (w *world) createTopic(name string, partitions int32) {
	id := metadata.TopicID{byte(w.TopicChanges), byte(w.TopicChanges >> 8)}
	w.applyTopicChange(metadata.Record{Topic: &metadata.Topic{ID: id, Name: name, PartitionCount: partitions}})
}

func (w *world) applyTopicChange(change metadata.Record) {
	w.TopicChanges++
	w.Image, _ = w.Image.Apply(w.TopicChanges, []metadata.Record{change})
}

// step does what a shard does, and reports whether the log took the records.
func (w *world) step(operation func(*Step)) (after int64, ok bool) {
	s := w.machine.Begin(w.Inputs)
	operation(s)
	if records := s.Records(); len(records) > 0 && !w.refusing {
		stored := storedBatch{written: w.Now}
		for _, r := range records {
			key, value := r.Encode()
			stored.records = append(stored.records, [2][]byte{key, value})
		}
		w.log = append(w.log, stored)
		s.Appended(len(records), int64(len(w.log)))
	}
	ok = len(s.Records()) == 0
	outcome := s.Finish()
	for _, reply := range outcome.Replies {
		c := w.parked[reply.Ticket]
		require.NotNil(w.t, c, "a ticket is answered twice, or after its request failed")
		delete(w.parked, reply.Ticket)
		c.after, c.response, c.err = outcome.After, reply.Response, reply.Err
		w.released = append(w.released, c)
	}
	return outcome.After, ok
}

// send delivers a request, or loses it. The client hears back in done, unless it has stopped.
func (w *world) send(client *simClient, req kmsg.Request, done func(kmsg.Response, error)) {
	c := &call{client: client, done: done}
	client.call = c
	if w.fault(0.05) {
		c.err = kerr.NetworkException
		w.released = append(w.released, c)
		return
	}
	parked := false
	after, ok := w.step(func(s *Step) {
		ticket := Ticket(w.next())
		if c.response, parked, c.err = w.serve(s, req, ticket); parked {
			w.parked[ticket] = c
		}
	})
	if !parked {
		if c.after = after; !ok {
			c.err = kerr.CoordinatorNotAvailable
		}
		w.released = append(w.released, c)
	}
}

func (w *world) serve(s *Step, request kmsg.Request, ticket Ticket) (response kmsg.Response, parked bool, err error) {
	switch req := request.(type) {
	case *kmsg.JoinGroupRequest:
		err = s.JoinGroup(Client{}, req, ticket)
		parked = err == nil
	case *kmsg.SyncGroupRequest:
		err = s.SyncGroup(req, ticket)
		parked = err == nil
	case *kmsg.HeartbeatRequest:
		err = s.Heartbeat(req)
	case *kmsg.LeaveGroupRequest:
		_, err = s.LeaveGroup(req.Group, req.Members)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		response, err = s.ConsumerGroupHeartbeat(Client{}, req)
	case *kmsg.ShareGroupHeartbeatRequest:
		response, err = s.ShareGroupHeartbeat(Client{}, req)
	case *kmsg.StreamsGroupHeartbeatRequest:
		heartbeat, invalid := NewStreamsHeartbeat(req)
		require.NoError(w.t, invalid)
		var result StreamsResult
		result, err = s.StreamsGroupHeartbeat(Client{}, heartbeat)
		for _, topic := range result.MissingTopics {
			if !w.fault(0.5) {
				w.createTopic(topic.Topic, topic.NumPartitions)
			}
		}
		response = result.Response
	case *kmsg.OffsetCommitRequest:
		commit := NewCommit(req, s.Image)
		err = s.OffsetCommit(commit)
		response = commit.Response(err)
	}
	return response, parked, err
}

// commit moves the high watermark, and delivers or loses the replies that waited for it.
func (w *world) commit() {
	switch end := int64(len(w.log)); {
	case w.Now.Before(w.stalledTo):
	case w.fault(0.6):
		w.committed += w.random.Int64N(end - w.committed + 1)
	default:
		w.committed = end
	}
	calls := w.released
	w.released = nil
	for _, c := range calls {
		switch {
		case c.after > w.committed:
			w.released = append(w.released, c)
		case w.fault(0.05):
			c.client.hear(c, nil, kerr.NetworkException)
		default:
			c.client.hear(c, c.response, c.err)
		}
		w.checkOwners()
		w.checkTasks()
	}
}

// failOver starts a new coordinator on a replica that has only some of the uncommitted records.
func (w *world) failOver() {
	w.log = w.log[:w.committed+w.random.Int64N(int64(len(w.log))-w.committed+1)]
	if w.random.IntN(2) == 0 {
		w.compact()
	}
	w.machine = w.replay()
	w.parked, w.released = map[Ticket]*call{}, nil
	for _, client := range w.clients {
		if client.call != nil {
			client.hear(client.call, nil, kerr.NotCoordinator)
		}
	}
}

// compact keeps the last committed record of each key, unless that is a tombstone.
func (w *world) compact() {
	seen := map[string]bool{}
	for i := w.committed - 1; i >= 0; i-- {
		var kept [][2][]byte
		for _, r := range slices.Backward(w.log[i].records) {
			if !seen[string(r[0])] && r[1] != nil {
				kept = append(kept, r)
			}
			seen[string(r[0])] = true
		}
		w.log[i].records = kept
	}
}

func (w *world) replay() *Machine {
	m := New(w.config)
	for i, stored := range w.log {
		for _, raw := range stored.records {
			r, err := record.Decode(raw[0], raw[1])
			if err != nil {
				w.t.Fatal(err)
			}
			m.Apply(r, stored.written, int64(i+1))
		}
	}
	m.Start(w.Now)
	return m
}
