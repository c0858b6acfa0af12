package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// A watchdog is a process that thaws and unmounts a disk when its input ends, which it does at the latest when
// this process dies.
type watchdog struct {
	cmd   *exec.Cmd
	input io.Closer
}

// watchdogScript acts only if the device $1 is what is mounted on $2.
const watchdogScript = `read -r _
findmnt --source "$1" --mountpoint "$2" || exit 0
fsfreeze --unfreeze "$2"
umount --lazy "$2"`

func startWatchdog(device *os.File, dir string) (*watchdog, error) {
	cmd := exec.CommandContext(context.Background(), "sh", "-c", watchdogScript, "sh", device.Name(), dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that it outlives a signal to the process group
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &watchdog{cmd, input}, cmd.Start()
}

func (w *watchdog) stop() error {
	if err := errors.Join(w.input.Close(), w.cmd.Wait()); err != nil {
		return fmt.Errorf("unmounting a disk: %w", err)
	}
	return nil
}
