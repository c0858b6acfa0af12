package workloads

import (
	"context"
	"errors"
	"fmt"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/machine"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const floorFigure = "broker CPU over the floor"

// cpuFloor returns a workload that compares the brokers' CPU with the least that three brokers could spend: three
// appends that are synced a mebibyte at a time, and the six ends of connections that a record passes in brokers.
func cpuFloor(name string, spec load.Spec, target string) Workload {
	run := func(ctx context.Context, t *Trial) error {
		run, err := t.runTraffic(ctx, traffic{Spec: spec})
		if err != nil {
			return err
		}
		// The brokers must not write the trial's records back while the machine is measured.
		if err := t.deleteTopics(ctx); err != nil {
			return err
		}
		probe := machine.Probe{Dir: t.Dir, BlockBytes: spec.BatchBytes, Bytes: t.TrialMB * 1e6, Duration: t.Duration / 4}
		connection, connectionErr := probe.Loopback()
		appended, err := probe.GroupSyncedAppend(1 << 20)
		spent, floor := run.cost.brokers.Seconds()/(float64(run.Bytes)/1e9), 3*connection.CPUPerGigabyte()+3*appended.CPUPerGigabyte()
		t.record(floorFigure, ratio, spent/floor)
		t.record("broker CPU", secondsPerGigabyte, spent)
		t.record("floor", describing(secondsPerGigabyte), floor)
		return errors.Join(err, connectionErr)
	}
	return Workload{
		Name: name, About: fmt.Sprintf("the brokers' CPU with %d KiB batches, against the least that the machine needs", spec.BatchBytes>>10),
		Targets: map[string]string{floorFigure: target}, Only: harness.Ikada, run: run,
	}
}
