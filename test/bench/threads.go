package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	networkThreadsKey = "num.network.threads"
	ioThreadsKey      = "num.io.threads"
)

// threads are the sizes of a Kafka broker's pools, which can be changed while it runs.
type threads struct{ network, io int }

var (
	defaultThreads = threads{network: 3, io: 8}
	tunedThreads   = threads{network: max(1, runtime.NumCPU()/2), io: runtime.NumCPU()}
)

func (t threads) String() string {
	return fmt.Sprintf("%s=%d %s=%d", networkThreadsKey, t.network, ioThreadsKey, t.io)
}

// mayTuneThreads is false if the user has chosen a thread count.
func mayTuneThreads(settings map[string]string) bool {
	return settings[networkThreadsKey] == "" && settings[ioThreadsKey] == ""
}

// towards returns the next thread counts on the way to goal. Kafka lets one change at most halve or double a
// pool.
func (t threads) towards(goal threads) threads {
	step := func(from, to int) int { return min(max(to, from/2), from*2) }
	return threads{step(t.network, goal.network), step(t.io, goal.io)}
}

// apply sets the thread counts. It returns once every broker has resized its pools, because removing a thread
// would close connections of the next trial.
func (t threads) apply(ctx context.Context, cluster *harness.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	admin, err := kadm.NewOptClient(cluster.ClientOptions()...)
	if err != nil {
		return err
	}
	defer admin.Close()
	responses, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{
		{Name: networkThreadsKey, Value: new(fmt.Sprint(t.network))},
		{Name: ioThreadsKey, Value: new(fmt.Sprint(t.io))},
	})
	for _, response := range responses {
		err = errors.Join(err, response.Err)
	}
	for _, b := range cluster.Brokers() {
		if err == nil {
			err = load.Retry(ctx, func() error { return t.check(b) })
		}
	}
	return err
}

// check counts the threads of a combined node, which has both pools once as a broker and once as a controller.
func (t threads) check(b *harness.Broker) error {
	all, err := procfs.AllThreads(b.PID())
	if err != nil {
		return err
	}
	running := 0
	for _, thread := range all {
		// A thread may have ended since it was listed. Names are cut to 15 bytes.
		if name, err := thread.Comm(); err == nil && strings.HasPrefix(name, "data-plane-kafk") {
			running++
		}
	}
	const acceptors = 1
	if want := 2 * (acceptors + t.network + t.io); running != want {
		return fmt.Errorf("%s has %d request threads, want %d", b, running, want)
	}
	return nil
}
