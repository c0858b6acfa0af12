package workloads

import (
	"context"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

func scaleConnections(connections int) Workload {
	return ikadaOnly(fmt.Sprintf("scale-connections-%d", connections), fmt.Sprintf("%s with %d connections", singleRecords.Name, connections),
		func(ctx context.Context, t *Trial) error {
			if err := t.measureRequests(ctx, connections); err != nil {
				return err
			}
			return t.recordPeak()
		})
}

// scaleStored returns a workload that stores that much data. It uses a single broker, which needs a third of
// the disk space.
func scaleStored(gigabytes int64) Workload {
	w := ikadaOnly(fmt.Sprintf("scale-stored-%dgb", gigabytes), fmt.Sprintf("one broker takes %d GB in 16 KiB batches, serves them and idles", gigabytes),
		func(ctx context.Context, t *Trial) error { return t.measureStored(ctx, gigabytes*1e9) })
	w.FreshBrokers = 1
	return w
}

func (t *Trial) measureStored(ctx context.Context, bytes int64) error {
	topic, generator, err := t.openLoad(ctx, smallBatchSpec, nil)
	if err != nil {
		return err
	}
	defer generator.Close()
	if err := t.prepareMemory(bytes); err != nil {
		return err
	}
	written, err := generator.Write(ctx, load.Limit{Duration: time.Hour, Bytes: bytes})
	if err != nil {
		return err
	}
	t.record("writing", megabytesPerSecond, megabytesPerSecondOf(written))
	if err := t.evict(topic); err != nil {
		return err
	}
	read, err := generator.Read(ctx)
	if err != nil {
		return err
	}
	t.record("reading from disk", megabytesPerSecond, megabytesPerSecondOf(read))
	return t.recordIdle(ctx)
}

var stalledConsumers = ikadaOnly("scale-stalled-consumers",
	"batch-16k, while 500 more consumers ask for the largest fetches and read nothing",
	func(ctx context.Context, t *Trial) error { return t.measureBeside(ctx, (*load.Generator).Stall) })

var badClients = func() Workload {
	w := ikadaOnly("scale-bad-clients", "batch-16k, while 500 clients send one broker oversized lengths, half frames and highly compressible batches",
		func(ctx context.Context, t *Trial) error {
			return t.measureBeside(ctx, (*load.Generator).SendBadRequests)
		})
	w.Targets = map[string]string{keptBesideFigure: "≥ 75", peakFigure: "< 300"}
	return w
}()

func (t *Trial) measureBeside(ctx context.Context, others func(*load.Generator, context.Context, int, func() error) error) error {
	_, generator, err := t.openLoad(ctx, smallBatchSpec, nil)
	if err != nil {
		return err
	}
	defer generator.Close()
	return t.compareBeside(ctx, generator, func(measure func() error) error { return others(generator, ctx, 500, measure) })
}

var floodingProducers = ikadaOnly("scale-flooding-producers", "300 connections each keep five 1 MiB batches in flight",
	func(ctx context.Context, t *Trial) error {
		spec := largeBatchSpec
		spec.Pinned, spec.Producers, spec.Window = true, 300, 5
		if err := throughput(traffic{Spec: spec})(ctx, t); err != nil {
			return err
		}
		return t.recordPeak()
	})

const stopFigure = "SIGTERM to exit"

var dirtyStop = func() Workload {
	w := ikadaOnly("scale-stop", "one of three brokers stops, just after 10,000 new partitions have each had a write", measureDirtyStop)
	w.Targets = map[string]string{stopFigure: "≤ 1900"}
	return w
}()

func measureDirtyStop(ctx context.Context, t *Trial) error {
	sweep, err := t.createForSweep(ctx, 10_000)
	if err != nil {
		return err
	}
	if err := sweep.Write(ctx); err != nil {
		return err
	}
	victim, err := t.choose(ctx, otherBroker)
	if err != nil {
		return err
	}
	began := time.Now()
	err = victim.Stop()
	t.recordTime(stopFigure, time.Since(began))
	return err
}
