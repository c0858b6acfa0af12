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
		for _, kibibytes := range []int{16, 1024} {
			name := fmt.Sprintf("%s of %d KiB", limit.name, kibibytes)
			speed, err := limit.measure(machine.Probe{Dir: t.Dir, BlockBytes: kibibytes << 10, Bytes: t.TrialMB * 1e6, Duration: t.Duration / 4})
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			t.record(name, megabytesPerSecond, float64(speed.Bytes)/1e6/speed.Elapsed.Seconds())
			t.record(name+": CPU", secondsPerGigabyte, speed.CPU.Seconds()/(float64(speed.Bytes)/1e9))
		}
	}
	return nil
}
