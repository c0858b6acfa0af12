package journal

import "golang.org/x/sys/unix"

// yieldThread lets the other threads that are ready run first. It returns at once if there are none.
func yieldThread() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
