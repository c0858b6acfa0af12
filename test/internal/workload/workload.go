// Package workload runs franz-go clients against a cluster at a modest fixed rate, and records what they do
// and see in a history. There are idempotent, transactional and acks=1 producers, readers, members of
// every type of group, and clients that list and commit offsets.
package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/history"
)

const (
	// requestTimeout is the least time after which a client gives up on a request and sends it again. An
	// operation that took less was therefore sent once, and no duplicate of it can arrive later.
	requestTimeout = 2 * time.Second
	// operationTimeout ends an operation with all its retries. Its client is then replaced.
	operationTimeout = 20 * time.Second
	pollTimeout      = 500 * time.Millisecond
)

// Options say where a Load runs, and what it consists of.
type Options struct {
	// Seeds are the addresses of the brokers to ask first.
	Seeds   []string
	History history.Sink
	// ClientOptions, if set, returns further options for each franz-go client of the given name, such as a dialer.
	// Besides those of Names there are "creator", which creates the topics, and "auditor", which reads the final
	// state.
	ClientOptions func(name string) []kgo.Opt
	// Clients are some of Names, or none to run them all. A client that would have nothing to read brings a
	// producer with it. Only the topics that have a producer are created.
	Clients []string
	// Stretch multiplies the intervals between a client's operations, and leaves the timeouts alone. Zero means 1.
	Stretch float64
	// Partitions is the number in each topic. Zero means 3.
	Partitions int32
}

// Load is the set of running clients.
type Load struct {
	Options
	topics []topic
	groups []group
	// shares says whether the share group has a member.
	shares  bool
	actors  map[string]*actor
	running sync.WaitGroup
	// stop tells the clients to end after their current operation.
	stop context.CancelFunc
}

// An actor is one named client in the history. After an error it continues with a new franz-go client.
type actor struct {
	name              string
	load              *Load
	serial, successes atomic.Int64
}

// Start creates the topics and starts the clients.
func Start(ctx context.Context, options Options) (*Load, error) {
	chosen, err := choose(options.Clients)
	if err != nil {
		return nil, err
	}
	options.Stretch, options.Partitions = cmp.Or(options.Stretch, 1), cmp.Or(options.Partitions, 3)
	l := &Load{Options: options, topics: topicsOf(chosen), groups: groupsOf(chosen), actors: map[string]*actor{}}
	l.shares = slices.ContainsFunc(chosen, func(r role) bool { return r.shares })
	if err := l.createTopics(ctx); err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(ctx)
	for _, r := range chosen {
		a := &actor{name: r.name, load: l}
		l.actors[r.name] = a
		a.record(history.Event{Kind: history.Workload, Stretch: l.Stretch})
		l.running.Go(func() {
			for ; ctx.Err() == nil; a.pace(ctx, 100*time.Millisecond) {
				if err := r.run(ctx, a); err != nil && ctx.Err() == nil {
					a.fail(err)
				}
			}
		})
	}
	return l, nil
}

// AwaitProgress waits until every client has succeeded again.
func (l *Load) AwaitProgress(ctx context.Context) error {
	waiting := map[string]int64{}
	for name, a := range l.actors {
		// The first success that is counted from here on may already be in the history.
		waiting[name] = a.successes.Load() + 1
	}
	for pause(ctx, 100*time.Millisecond) {
		maps.DeleteFunc(waiting, func(name string, before int64) bool { return l.actors[name].successes.Load() > before })
		if len(waiting) == 0 {
			return nil
		}
	}
	return fmt.Errorf("these clients achieve nothing: %v", slices.Sorted(maps.Keys(waiting)))
}

// Stop ends the clients and waits for them.
func (l *Load) Stop() {
	l.stop()
	l.running.Wait()
}

// ClientOptions make a client that notices faults and recovers from them quickly.
func ClientOptions(seeds []string, more ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.DisableClientMetrics(), kgo.AlwaysRetryEOF(),
		kgo.DialTimeout(requestTimeout), kgo.RequestTimeoutOverhead(requestTimeout), kgo.ProduceRequestTimeout(requestTimeout),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.MetadataMaxAge(5 * time.Second), kgo.FetchMaxWait(pollTimeout),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1),
	}, more...)
}

func (a *actor) options(more ...kgo.Opt) []kgo.Opt {
	if a.load.ClientOptions != nil {
		more = slices.Concat(more, a.load.ClientOptions(a.name))
	}
	return ClientOptions(a.load.Seeds, append([]kgo.Opt{
		kgo.ClientID(a.name),
		kgo.ProducerOnDataLossDetected(func(topic string, index int32) {
			a.recordLoss(history.Partition{Topic: topic, Index: index}, errors.New("it has forgotten the producer's sequence"))
		}),
	}, more...)...)
}

func (a *actor) record(e history.Event) {
	e.Client = a.name
	a.load.History.Add(e)
}

func (a *actor) succeed(e history.Event) {
	a.record(e)
	a.successes.Add(1)
}

func (a *actor) fail(err error) { a.record(history.Event{Kind: history.Error, Detail: err.Error()}) }

// recordProblem records an error that no fault should cause.
func (a *actor) recordProblem(err error) {
	a.record(history.Event{Kind: history.Problem, Name: "a client saw loss or corruption", Detail: a.name + ": " + err.Error()})
}

// recordLoss records an error that shows that a partition has lost records.
func (a *actor) recordLoss(p history.Partition, err error) {
	a.record(history.Event{Kind: history.Problem, Name: "a client saw loss or corruption", Partition: p, Detail: fmt.Sprintf("%s: %s: %v", a.name, p, err)})
}

// next returns a name that is unique in the run.
func (a *actor) next() string {
	return fmt.Sprintf("%s/%d", a.name, a.serial.Add(1))
}

// newMemberID returns an ID for joining a group, in the form that Kafka's clients choose.
func (a *actor) newMemberID() string {
	sum := sha256.Sum256([]byte(a.next()))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// stretched returns an interval between operations at this load's pace.
func (a *actor) stretched(interval time.Duration) time.Duration {
	return time.Duration(float64(interval) * a.load.Stretch)
}

// pace waits between two operations, and returns false if ctx has ended.
func (a *actor) pace(ctx context.Context, interval time.Duration) bool {
	return pause(ctx, a.stretched(interval))
}

// operation returns the context for one operation. Stop does not cancel it, so that the outcome is recorded.
func operation() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), operationTimeout)
}

// pause sleeps for d, and returns false if ctx has ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func interrupted(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
