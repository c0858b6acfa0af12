package harness

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a process has consumed since its launch.
type Usage struct {
	CPU           time.Duration // user and system time
	CompilerCPU   time.Duration // the part of CPU that a JVM's JIT compiler threads took
	ResidentBytes int64
}

// Usage sums the usage of the running brokers.
func (c *Cluster) Usage() (Usage, error) {
	var total Usage
	for _, b := range c.Brokers() {
		if !b.Running() {
			continue
		}
		usage, err := b.Usage()
		if err != nil {
			return Usage{}, err
		}
		total.CPU += usage.CPU
		total.CompilerCPU += usage.CompilerCPU
		total.ResidentBytes += usage.ResidentBytes
	}
	return total, nil
}

// Usage reads the running broker's figures from /proc, so it works on Linux only.
func (b *Broker) Usage() (Usage, error) { return usageOf(b, b.PID()) }

func usageOf(name fmt.Stringer, pid int) (Usage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, fmt.Errorf("usage of %s: %w", name, err)
	}
	stat, statErr := proc.Stat()
	threads, threadsErr := procfs.AllThreads(proc.PID)
	if err := errors.Join(statErr, threadsErr); err != nil {
		return Usage{}, fmt.Errorf("usage of %s: %w", name, err)
	}
	usage := Usage{CPU: cpuTime(stat), ResidentBytes: int64(stat.ResidentMemory())}
	for _, thread := range threads {
		// A thread may have ended since it was listed. Names are cut to 15 bytes.
		if stat, err := thread.Stat(); err == nil && strings.HasSuffix(stat.Comm, " CompilerThre") {
			usage.CompilerCPU += cpuTime(stat)
		}
	}
	return usage, nil
}

func cpuTime(stat procfs.ProcStat) time.Duration {
	return time.Duration(stat.CPUTime() * float64(time.Second))
}
