// Package workload runs franz-go clients against a cluster at a modest fixed rate, and records what they do
// and see in a history. There are idempotent and transactional producers, readers, group members of both
// protocols, and clients that list and commit offsets.
package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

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

// originalTransactor names the client that uses the transaction protocol from before KIP-890.
const originalTransactor = "original-transactor"

// Load is the set of running clients.
type Load struct {
	seeds   []string
	history *history.Writer
	actors  map[string]*actor
	running sync.WaitGroup
	// stop tells the clients to end after their current operation.
	stop context.CancelFunc
}

// An actor is one named client in the history. After an error it continues with a new franz-go client.
type actor struct {
	name      string
	load      *Load
	serial    int
	successes atomic.Int64
}

// Start creates the topics and starts the clients.
func Start(ctx context.Context, seeds []string, h *history.Writer) (*Load, error) {
	l := &Load{seeds: seeds, history: h, actors: map[string]*actor{}}
	if err := l.createTopics(ctx); err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(ctx)
	original, consumerProtocol := kgo.MaxVersions(kversion.V3_7_0()), kgo.ServerSideBalancer()
	for name, role := range map[string]func(context.Context, *actor) error{
		"plain-producer":       producer(plain),
		"unsynced-producer":    producer(unsynced),
		"compacted-producer":   producer(compacted),
		"expiring-producer":    producer(expiring),
		"transactor":           transactor(),
		originalTransactor:     transactor(original),
		"transformer-1":        transformer,
		"transformer-2":        transformer,
		"committed-reader":     tailReader(false),
		"uncommitted-reader":   tailReader(true),
		"rereader":             rereader,
		"classic-member-1":     member(classicGroup),
		"classic-member-2":     member(classicGroup),
		"consumer-member-1":    member(consumerGroup, consumerProtocol),
		"consumer-member-2":    member(consumerGroup, consumerProtocol),
		"log-end-watcher":      watchLogEnds,
		"standalone-committer": commitWithoutMembers,
	} {
		a := &actor{name: name, load: l}
		l.actors[name] = a
		a.record(history.Event{Kind: history.Workload})
		l.running.Go(func() {
			for ; ctx.Err() == nil; pause(ctx, 100*time.Millisecond) {
				if err := role(ctx, a); err != nil && ctx.Err() == nil {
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
	return ClientOptions(a.load.seeds, append([]kgo.Opt{
		kgo.ClientID(a.name),
		kgo.ProducerOnDataLossDetected(func(topic string, index int32) {
			a.recordProblem(fmt.Errorf("%s-%d has forgotten the producer's sequence", topic, index))
		}),
	}, more...)...)
}

func (a *actor) record(e history.Event) {
	e.Client = a.name
	a.load.history.Add(e)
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

// next returns a name that is unique in the run.
func (a *actor) next() string {
	a.serial++
	return fmt.Sprintf("%s/%d", a.name, a.serial)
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
