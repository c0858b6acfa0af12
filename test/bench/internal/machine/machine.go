// Package machine describes, prepares and measures the computer that the benchmark runs on.
package machine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Describe describes the hardware and software on which the figures depend.
func Describe() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", fmt.Errorf("the benchmark needs Linux: %w", err)
	}
	cpus, cpuErr := os.ReadFile("/proc/cpuinfo")
	memory, memoryErr := proc.Meminfo()
	kernel, kernelErr := proc.SysctlStrings("kernel.osrelease")
	congestion, congestionErr := proc.SysctlStrings("net.ipv4.tcp_congestion_control")
	if err := errors.Join(cpuErr, memoryErr, kernelErr, congestionErr); err != nil {
		return "", err
	}
	model := runtime.GOARCH
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpus); match != nil {
		model = string(match[1])
	}
	return fmt.Sprintf("%d cores (%s), %.0f GiB, Linux %s, TCP %s, %s", runtime.NumCPU(), model,
		float64(*memory.MemTotalBytes)/(1<<30), strings.Join(kernel, " "), strings.Join(congestion, " "), runtime.Version()), nil
}

// CyclePageCache fills and frees that much page cache. A virtual machine hands
// long-free memory back to its host, and writing to such memory costs several
// times more, so without this the previous trial would decide the next one.
// Reading a file that is one hole fills the cache without touching the disk.
func CyclePageCache(dir string, bytes int64) error {
	file, err := os.CreateTemp(dir, "page-cache-")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := errors.Join(os.Remove(file.Name()), file.Truncate(bytes)); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, file)
	return err
}

// OwnCPU is the processor time that this program has used.
func OwnCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// LimitOpenFiles lowers the limit of this program, and of the brokers that it starts, and returns the limit in force.
func LimitOpenFiles(most uint64) (uint64, error) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0, err
	}
	most = min(most, limit.Max)
	return most, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: most, Max: most})
}

// Evict writes a file to the disk and drops it from the page cache.
func Evict(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(syncData(file), dropCache(file))
}
