package machine

import (
	"time"

	"github.com/prometheus/procfs"
)

// kernelThreadFlag is PF_KTHREAD in linux/sched.h.
const kernelThreadFlag = 0x00200000

// KernelCPU is the processor time that each kernel thread has used, by process ID. These threads do writeback,
// commit the file system's journal and finish disk writes on behalf of programs. A container cannot see them.
type KernelCPU map[int]time.Duration

// ReadKernelCPU returns the current figures.
func ReadKernelCPU() (KernelCPU, error) {
	all, err := procfs.AllProcs()
	used := KernelCPU{}
	for _, proc := range all {
		// A process may have ended since it was listed.
		if stat, err := proc.Stat(); err == nil && stat.Flags&kernelThreadFlag != 0 {
			used[proc.PID] = time.Duration(stat.CPUTime() * float64(time.Second))
		}
	}
	return used, err
}

// Since returns the time that the threads have used since an earlier reading.
func (k KernelCPU) Since(earlier KernelCPU) (total time.Duration) {
	for pid, used := range k {
		total += max(0, used-earlier[pid])
	}
	return total
}
