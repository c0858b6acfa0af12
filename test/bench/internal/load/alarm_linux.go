package load

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm is a precise timer. time.Sleep wakes up to a millisecond late, which would be counted as latency,
// and a blocking system call would take a processor away from the consumers.
type alarm struct {
	fd   int
	file *os.File
}

func newAlarm() (alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return alarm{}, os.NewSyscallError("timerfd_create", err)
	}
	return alarm{fd, os.NewFile(uintptr(fd), "alarm")}, nil
}

// sleep may return early, so the caller checks the clock.
func (a alarm) sleep(d time.Duration) {
	if unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) == nil {
		var expirations [8]byte
		_, _ = a.file.Read(expirations[:])
	}
}

func (a alarm) close() { _ = a.file.Close() }
