package workloads

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// fencingMessage is what Ikada's controller logs when it fences a broker. The log is the only source, because
// no request reports a fencing that has ended.
const fencingMessage = "fencing a broker"

// Retention keeps the disk from filling. A burst is read to its end before the next, and fits well within what is kept.
const burstBytes = 300e6

var briefRetention = topicSettings{"segment.bytes": fmt.Sprint(32 << 20), "retention.bytes": fmt.Sprint(128 << 20)}

var saturation = Workload{
	Name:         "saturation",
	About:        "full-speed traffic beside two busy loops per core, for -saturate",
	Targets:      map[string]string{"elections": "0", "fencings": "0", "leader changes": "0"},
	Slow:         true,
	Only:         harness.Ikada,
	FreshBrokers: 3,
	Settings:     map[string]string{"log.retention.check.interval.ms": "1000"},
	extraTime:    func(o Options) time.Duration { return o.Saturate },
	run:          measureSaturation,
}

var jitterSaturation = func() Workload {
	w := saturation
	w.Name, w.About, w.Namespaces = "saturation-jitter", "saturation, with each packet between brokers delayed by up to 50 ms", true
	w.run = withSlowLinks(harness.Slowness{Jitter: 50 * time.Millisecond}, measureSaturation)
	return w
}()

// stabilityCounts counts disruptions since the cluster started. An election counts even if nobody won it.
type stabilityCounts struct{ elections, fencings, leaderChanges int }

func measureSaturation(ctx context.Context, t *Trial) error {
	spec := smallBatchSpec
	spec.Prebuilt, spec.Window = false, 10 // a client library outlasts a change of leader
	_, generator, err := t.openLoad(ctx, spec, briefRetention)
	if err != nil {
		return err
	}
	defer generator.Close()
	before, err := t.readStabilityCounts(ctx)
	if err != nil {
		return err
	}
	run, err := t.saturate(ctx, generator)
	if err != nil {
		return err
	}
	after, err := t.readStabilityCounts(ctx)
	if err != nil {
		return err
	}
	t.record("elections", events, float64(after.elections-before.elections))
	t.record("fencings", events, float64(after.fencings-before.fencings))
	t.record("leader changes", events, float64(after.leaderChanges-before.leaderChanges))
	t.recordTime(stallFigure, run.LongestGap)
	t.record(ThroughputFigure, megabytesPerSecond, megabytesPerSecondOf(run))
	return t.checkCounting(ctx, after)
}

func (t *Trial) saturate(ctx context.Context, generator *load.Generator) (sum load.Result, err error) {
	for range 2 * runtime.NumCPU() {
		busyLoop := harness.Command(ctx, "sh", "-c", "while :; do :; done")
		if err := busyLoop.Start(); err != nil {
			return sum, err
		}
		defer func() { _, _ = busyLoop.Process.Kill(), busyLoop.Wait() }() // Wait reports the kill
	}
	for sum.Elapsed < t.Saturate {
		burst, err := generator.Run(ctx, load.Limit{Duration: t.Saturate - sum.Elapsed, Bytes: burstBytes})
		if err != nil {
			return sum, err
		}
		sum.Bytes, sum.Elapsed, sum.LongestGap = sum.Bytes+burst.Bytes, sum.Elapsed+burst.Elapsed, max(sum.LongestGap, burst.LongestGap)
	}
	return sum, nil
}

func (t *Trial) readStabilityCounts(ctx context.Context) (stabilityCounts, error) {
	quorum, quorumErr := t.describeQuorum(ctx)
	partitions, err := t.describePartitions(ctx)
	counts := stabilityCounts{elections: int(quorum.LeaderEpoch)}
	for _, p := range partitions {
		counts.leaderChanges += int(p.LeaderEpoch)
	}
	for _, b := range t.Cluster.Brokers() {
		counts.fencings += strings.Count(b.Log(), fencingMessage)
	}
	return counts, errors.Join(quorumErr, err)
}

// checkCounting kills the controller, which must raise every count, or a count of 0 would mean nothing.
func (t *Trial) checkCounting(ctx context.Context, before stabilityCounts) error {
	victim, err := t.choose(ctx, controller)
	if err != nil {
		return err
	}
	if err := victim.Kill(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return load.Retry(ctx, func() error {
		after, err := t.readStabilityCounts(ctx)
		if after.elections <= before.elections || after.fencings <= before.fencings || after.leaderChanges <= before.leaderChanges {
			return errors.Join(err, fmt.Errorf("killing the controller took the counts only from %+v to %+v", before, after))
		}
		return err
	})
}
