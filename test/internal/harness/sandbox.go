package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
)

// sandboxVariable is set for a process that was started in a network namespace made for it.
const sandboxVariable = "HARNESS_SANDBOX"

// errNoSandbox means that this machine or user cannot have network namespaces.
var errNoSandbox = errors.New("network faults need Linux, the ip and nsenter commands (iproute2, util-linux), " +
	"and either root or unprivileged user namespaces")

func inSandbox() bool { return os.Getenv(sandboxVariable) != "" }

// EnterSandbox runs the program again, with the same arguments, in a network namespace of its own, and exits
// as that run does. In that second run it returns nil. Call it before the program has any effect. The sandbox
// reaches no other host, so the named systems are built or downloaded first.
func EnterSandbox(systems ...System) error {
	if inSandbox() {
		return raiseLoopback()
	}
	cmd, err := sandboxCommand(context.Background(), systems, os.Args[1:]...)
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	runtime.LockOSThread() // the parent-death signal follows the thread that forked
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received) // it may have ended
		}
	}()
	_ = cmd.Wait() // the outcome is read from ProcessState
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

// sandboxCommand returns the command that runs this executable in a new network namespace.
func sandboxCommand(ctx context.Context, systems []System, args ...string) (*exec.Cmd, error) {
	probe := Command(ctx, "nsenter", "--net=/proc/self/ns/net", ipCommand(), "link", "add", "type", "veth")
	err := withNewNetwork(probe)
	if err == nil {
		err = runToEnd(probe)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoSandbox, err)
	}
	for _, system := range systems {
		if _, err := newDriver(system, Options{}); err != nil {
			return nil, err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := Command(ctx, self, args...)
	cmd.Env = append(cmd.Env, sandboxVariable+"=1")
	return cmd, withNewNetwork(cmd)
}

func raiseLoopback() error {
	return runToEnd(Command(context.Background(), ipCommand(), "link", "set", "lo", "up"))
}

// ipCommand finds ip, which is not on every user's PATH.
func ipCommand() string {
	if path, err := exec.LookPath("ip"); err == nil {
		return path
	}
	return "/sbin/ip"
}
