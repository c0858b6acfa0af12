// Package workload runs franz-go clients against a cluster at a modest fixed rate, and records what they do
// and see in a history. There are idempotent, transactional and acks=1 producers, readers, members of
// every type of group, and clients that list and commit offsets.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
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
