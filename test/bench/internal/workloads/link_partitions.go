package workloads

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// restHolds is how many times the hold a cluster is left alone before it counts as idle.
const restHolds = 3

var perBroker = report.Unit{Symbol: "per broker", Better: report.Lower}

var linkPartitions = func() Workload {
	w := linkWorkload("link-partitions-10000", "what 10,000 idle partitions cost as mirrors, and as ordinary ones", harness.Ikada, 3,
		func(ctx context.Context, t linkTrial) error { return t.measureMirroredPartitions(ctx, 10_000) })
	w.extraTime = func(o Options) time.Duration { return 2 * (restHolds + 1) * o.Hold }
	return w
}()

// measureMirroredPartitions takes the source, before it has a link, as the cluster with ordinary partitions.
func (t linkTrial) measureMirroredPartitions(ctx context.Context, partitions int) error {
	writers, err := t.source.spread(ctx, partitions)
	if err != nil {
		return err
	}
	writers.close()
	if err := t.source.recordAtRest(ctx); err != nil {
		return err
	}
	start := time.Now()
	if err := t.createLink(ctx); err != nil {
		return err
	}
	if err := t.awaitMirrored(ctx); err != nil {
		return err
	}
	took := time.Since(start)
	mirror := &Trial{Options: t.Options, Cluster: t.Cluster}
	if err := mirror.recordAtRest(ctx); err != nil {
		return err
	}
	for i, f := range mirror.Figures {
		t.record(f.Name+", mirrored", f.Unit, f.Value)
		t.record(f.Name+", unmirrored", f.Unit, t.source.Figures[i].Value)
	}
	t.recordTime("create the link and copy each", took)
	return t.awaitMirrored(ctx) // A link that had stopped following would have been cheap.
}

func (t *Trial) recordAtRest(ctx context.Context) error {
	if err := pause(ctx, restHolds*t.Hold); err != nil {
		return err
	}
	var goroutines, sockets int
	brokers := t.Cluster.Brokers()
	for _, b := range brokers {
		open, socketsErr := socketsOf(b)
		running, err := goroutinesOf(ctx, b)
		if err := errors.Join(err, socketsErr); err != nil {
			return err
		}
		goroutines, sockets = goroutines+running, sockets+open
	}
	t.record("goroutines", perBroker, float64(goroutines)/float64(len(brokers)))
	t.record("sockets", perBroker, float64(sockets)/float64(len(brokers)))
	return t.recordIdle(ctx)
}

var goroutinesSample = regexp.MustCompile(`(?m)^go_goroutines (\d+)$`)

func goroutinesOf(ctx context.Context, b *harness.Broker) (int, error) {
	metrics, err := get(ctx, "http://"+b.HTTPAddr+"/metrics")
	if err != nil {
		return 0, err
	}
	found := goroutinesSample.FindSubmatch(metrics)
	if found == nil {
		return 0, fmt.Errorf("the metrics of %s lack go_goroutines", b)
	}
	return strconv.Atoi(string(found[1]))
}

// socketsOf counts a broker's connections and listeners.
func socketsOf(b *harness.Broker) (count int, err error) {
	proc, err := procfs.NewProc(b.PID())
	if err != nil {
		return 0, err
	}
	targets, err := proc.FileDescriptorTargets()
	for _, target := range targets {
		if strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count, err
}
