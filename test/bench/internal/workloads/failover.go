package workloads

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	stallFigure = "longest stall"
	// steadyRate gives each of 12 partitions a record every 20 ms.
	steadyRate = 600
	// The fault comes at a random moment of a period that covers either system's heartbeats.
	calmBeforeFault, heartbeatPeriod = time.Second, 2 * time.Second
)

// promptRetries keep the client's own pauses out of the time that brokers take.
var promptRetries = []kgo.Opt{
	kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
	kgo.MetadataMinAge(20 * time.Millisecond),
}

const shortTimeout = 250 * time.Millisecond

// shortTimeouts make the client give up on a silent broker within half a second.
func shortTimeouts() []kgo.Opt {
	// The client dials a broker once for each request in turn, so a request for metadata could wait seconds behind
	// those for records. Like the Java client, it therefore leaves an address alone for a while after a timeout.
	var timedOut sync.Map
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if at, found := timedOut.Load(address); found && time.Since(at.(time.Time)) < 2*shortTimeout {
			return nil, &net.OpError{Op: "dial", Net: network, Err: os.ErrDeadlineExceeded}
		}
		conn, err := (&net.Dialer{Timeout: shortTimeout}).DialContext(ctx, network, address)
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			timedOut.Store(address, time.Now())
		}
		return conn, err
	}
	return []kgo.Opt{
		kgo.MetadataMaxAge(100 * time.Millisecond), kgo.Dialer(dial), kgo.ProduceRequestTimeout(shortTimeout), kgo.RequestTimeoutOverhead(shortTimeout),
	}
}

// A fault takes one broker away.
type fault struct {
	name, about string
	cutsLinks   bool
	strike      func(*harness.Cluster, *harness.Broker) error
}

var (
	killed    = fault{"kill", "gets kill -9", false, func(_ *harness.Cluster, b *harness.Broker) error { return b.Kill() }}
	unplugged = fault{"unplug", "is silently cut off from brokers and clients", true, (*harness.Cluster).Unplug}
	isolated  = fault{"isolate", "is silently cut off from the brokers, but not from clients", true,
		func(c *harness.Cluster, b *harness.Broker) error { return c.Partition(b) }}
)

// A role says which broker a fault takes away.
type role string

const (
	controller  role = "controller"
	otherBroker role = "broker"
)

func failover(f fault, victim role, target string) Workload {
	who := map[role]string{controller: "the controller", otherBroker: "a broker that is not the controller"}[victim]
	return Workload{
		Name:         fmt.Sprintf("%s-%s", f.name, victim),
		About:        fmt.Sprintf("a steady producer, while %s %s", who, f.about),
		Targets:      map[string]string{stallFigure: target},
		Slow:         true,
		FreshBrokers: 3,
		Namespaces:   f.cutsLinks,
		run:          func(ctx context.Context, t *Trial) error { return t.measureStall(ctx, f, victim) },
	}
}

func (t *Trial) measureStall(ctx context.Context, f fault, victim role) error {
	lead := calmBeforeFault + rand.N(heartbeatPeriod)
	generator, calm, err := t.openSteady(ctx, lead+t.Hold)
	if err != nil {
		return err
	}
	defer generator.Close()
	broker, err := t.choose(ctx, victim)
	if err != nil {
		return err
	}

	// Sending ends after the hold, but the stall is measured to its end, since every record is waited for.
	var run load.Result
	both, during := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		run, err = generator.Write(during, load.Limit{Duration: lead + t.Hold, Bytes: math.MaxInt32})
		return err
	})
	both.Go(func() error {
		if err := pause(during, lead); err != nil {
			return err
		}
		return f.strike(t.Cluster, broker)
	})
	if err := both.Wait(); err != nil {
		return err
	}
	t.recordTime(stallFigure, run.LongestGap)
	t.record("longest gap before the fault", describing(milliseconds), calm.Seconds()*1000)

	// The survivors alone must have every record.
	if f.cutsLinks {
		if err := errors.Join(broker.Kill(), t.Cluster.Heal()); err != nil {
			return err
		}
	}
	_, err = generator.Read(ctx)
	return err
}

// openSteady returns a producer that the cluster keeps up with, for runs of up to that length.
func (t *Trial) openSteady(ctx context.Context, length time.Duration) (generator *load.Generator, calm time.Duration, err error) {
	spec := pacedSpec(steadyRate)
	spec.ClientOptions = slices.Concat(promptRetries, shortTimeouts())
	spec.Window = int(length.Seconds()*steadyRate)/spec.Partitions + 1 // a stalled partition never holds up the others
	topic, err := t.createTopic(ctx, spec.Partitions, nil)
	if err != nil {
		return nil, 0, err
	}
	if generator, err = load.Open(ctx, t.Cluster.Addrs(), topic, spec); err != nil {
		return nil, 0, err
	}
	if err = t.awaitInSync(ctx); err == nil {
		calm, err = awaitSteady(ctx, generator)
	}
	if err != nil {
		generator.Close()
	}
	return generator, calm, err
}

// awaitSteady sends until a cold cluster keeps up, or a time limit passes. It returns the longest gap between
// acknowledgements in the last second.
func awaitSteady(ctx context.Context, generator *load.Generator) (time.Duration, error) {
	const calmGap, patience = 100 * time.Millisecond, 20 * time.Second
	for start := time.Now(); ; {
		run, err := generator.Write(ctx, load.Limit{Duration: time.Second, Bytes: math.MaxInt32})
		if err != nil || run.LongestGap < calmGap || time.Since(start) > patience {
			return run.LongestGap, err
		}
	}
}
