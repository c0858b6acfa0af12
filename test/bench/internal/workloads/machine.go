package workloads

import (
	"context"
	"fmt"

	"github.com/ikada-io/ikada/test/bench/internal/machine"
)

var machineLimits = Workload{
	Name:      "machine",
	About:     "no brokers: loopback TCP, appending to the page cache, and fdatasync, in blocks of 16 KiB and 1 MiB",
	NoCluster: true,
	run:       measureMachine,
}

const diskRateFigure = "what the disk can sync for three replicas"

var diskRate = Workload{
	Name:      "disk-sync",
	About:     "no brokers: a third of what the disk takes in 1 MiB appends that are each synced, to 3 or 36 files at once",
	NoCluster: true,
	run:       measureDiskRate,
}

// measureDiskRate writes as much as a trial of batch-1m would, to one file for each broker and then to one for
// each replica. The better rate counts.
func measureDiskRate(_ context.Context, t *Trial) error {
	const replicas = 3
	probe := machine.Probe{Dir: t.Dir, BlockBytes: largeBatchSpec.BatchBytes, Bytes: replicas * t.TrialMB * 1e6, Duration: t.Duration}
	best := 0.0
	for _, files := range []int{replicas, replicas * largeBatchSpec.Partitions} {
		speed, err := probe.SyncedAppends(files)
		if err != nil {
			return err
		}
		best = max(best, float64(speed.Bytes)/1e6/speed.Elapsed.Seconds()/replicas)
	}
	t.record(diskRateFigure, megabytesPerSecond, best)
	return nil
}

func measureMachine(_ context.Context, t *Trial) error {
	limits := []struct {
		name    string
		measure func(machine.Probe) (machine.Speed, error)
	}{
		{"loopback TCP", machine.Probe.Loopback},
		{"page-cache append", machine.Probe.Append},
		{"append and fdatasync", machine.Probe.SyncedAppend},
	}
	for _, limit := range limits {
		for _, blockKiB := range []int{16, 1024} {
			name := fmt.Sprintf("%s of %d KiB", limit.name, blockKiB)
			speed, err := limit.measure(machine.Probe{Dir: t.Dir, BlockBytes: blockKiB << 10, Bytes: t.TrialMB * 1e6, Duration: t.Duration / 4})
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			t.record(name, megabytesPerSecond, float64(speed.Bytes)/1e6/speed.Elapsed.Seconds())
			t.record(name+": CPU", secondsPerGigabyte, speed.CPUPerGigabyte())
		}
	}
	return nil
}
