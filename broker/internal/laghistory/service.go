package laghistory

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// callTimeout is how long a round waits for a leader.
const callTimeout = 2 * time.Second

// Call sends a request to another broker.
type Call func(ctx context.Context, node metadata.NodeID, request PeerRequest, reply *PeerReply) error

// Options connect a Service to its broker. All are required.
type Options struct {
	Self  int32
	Image func() *metadata.Image
	// Positions returns those of the groups that the broker coordinates.
	Positions func(context.Context) []group.Positions
	// Answer serves a request to this broker.
	Answer func(context.Context, PeerRequest) PeerReply
	Call   Call
}

// Service samples the lag of one broker's groups. It is safe for concurrent use.
type Service struct {
	options Options
	began   time.Time
	// answering is set while this broker works on its own request, which a disk that hangs can prolong without end.
	answering atomic.Bool

	mu      sync.RWMutex
	history history
}

// New returns a Service without samples.
func New(o Options) *Service {
	return &Service{options: o, began: time.Now(), history: history{limits: brokerLimits}}
}

func (s *Service) now() second { return second(time.Since(s.began) / time.Second) }

// Run takes samples until ctx ends.
func (s *Service) Run(ctx context.Context) {
	for notify.Sleep(ctx, admin.LagInterval-time.Since(s.began)%admin.LagInterval, nil) {
		if s.options.Image().Cluster().Level >= version.LevelLagHistory {
			s.sample(ctx)
		}
	}
}

// Report returns what is known of a group in the topics that its positions name.
func (s *Service) Report(g group.Positions, details bool) admin.GroupHistory {
	image := s.options.Image()
	s.mu.RLock()
	defer s.mu.RUnlock()
	report := s.history.report(image, g, details, s.now(), time.Now())
	if level := image.Cluster().Level; level < version.LevelLagHistory {
		report.Problem = version.Refusal("the lag in seconds and its history", version.LevelLagHistory, level)
	}
	return report
}

// exchange is one round's request to one leader, and the reply.
type exchange struct {
	request  PeerRequest
	searches []search
	reply    PeerReply
	answered second
}

// sample runs one round. It reads the positions before the ends, so that a group is never seen past the end.
func (s *Service) sample(ctx context.Context) {
	groups, image, asked := s.options.Positions(ctx), s.options.Image(), s.now()
	s.mu.Lock()
	exchanges := s.history.exchanges(image, s.history.begin(image, groups, asked))
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for leader, e := range exchanges {
		calls.Go(func() {
			e.reply = s.ask(ctx, image.Broker(leader), e.request)
			e.answered = s.now()
		})
	}
	calls.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.history.observe(exchanges, asked)
	s.history.finish(s.now())
}

// ask returns a leader's reply, or an empty one if it gives none in time.
func (s *Service) ask(ctx context.Context, leader *metadata.Broker, request PeerRequest) (reply PeerReply) {
	switch {
	case leader == nil:
	case leader.ID != s.options.Self:
		if s.options.Call(ctx, leader.Node, request, &reply) != nil {
			return PeerReply{}
		}
	case s.answering.CompareAndSwap(false, true):
		replies := make(chan PeerReply, 1)
		go func() {
			answer := s.options.Answer(ctx, request)
			s.answering.Store(false)
			replies <- answer
		}()
		select {
		case reply = <-replies:
		case <-ctx.Done():
		}
	}
	return reply
}

// exchanges divides a round's questions among the leaders.
func (h *history) exchanges(image *metadata.Image, searches []search) map[int32]*exchange {
	byLeader := map[int32]*exchange{}
	with := func(key metadata.TopicIDPartition) *exchange {
		leader := image.Partition(key).Leader
		if byLeader[leader] == nil {
			byLeader[leader] = new(exchange)
		}
		return byLeader[leader]
	}
	for topic, timelines := range h.timelines {
		for i := range int32(len(timelines)) {
			request := &with(metadata.TopicIDPartition{Topic: topic, Partition: i}).request
			if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != topic {
				request.Topics = append(request.Topics, TopicPartitions{Topic: topic})
			}
			last := &request.Topics[len(request.Topics)-1]
			last.Partitions = append(last.Partitions, i)
		}
	}
	for _, s := range searches {
		e := with(s.key)
		e.searches, e.request.Searches = append(e.searches, s), append(e.request.Searches, Search{s.key, s.from})
	}
	return byLeader
}

// observe takes in the leaders' replies.
func (h *history) observe(exchanges map[int32]*exchange, asked second) {
	for _, e := range exchanges {
		at, answers := 0, min(len(e.reply.Starts), len(e.reply.Ends))
		for _, topic := range e.request.Topics {
			timelines := h.timelines[topic.Topic]
			for _, index := range topic.Partitions {
				if timelines[index].current = false; at < answers && e.reply.Ends[at] != admin.Unknown {
					timelines[index].observe(e.reply.Starts[at], e.reply.Ends[at], asked, e.answered)
				}
				at++
			}
		}
		for i, found := range e.reply.Found[:min(len(e.reply.Found), len(e.searches))] {
			e.searches[i].found(found, e.answered)
		}
	}
}
