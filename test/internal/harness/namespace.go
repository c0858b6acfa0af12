package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// A namespace is a network namespace without a name. Only an open file keeps it alive, so the kernel removes
// it and its devices however this process ends.
type namespace struct{ handle *os.File }

func newNamespace() (*namespace, error) {
	// A Go program cannot leave its namespace as a whole, so a child makes the new one.
	maker := Command(context.Background(), "cat")
	if err := withNewNetwork(maker); err != nil {
		return nil, err
	}
	input, err := maker.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := maker.Start(); err != nil {
		return nil, fmt.Errorf("making a network namespace: %w", err)
	}
	handle, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", maker.Process.Pid))
	return &namespace{handle}, errors.Join(err, input.Close(), maker.Wait())
}

func ownNamespace() (*namespace, error) {
	handle, err := os.Open("/proc/self/ns/net")
	return &namespace{handle}, err
}

func (n *namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.handle.Fd()) }

// wrap returns the command line that runs argv in the namespace, under the same process ID.
func (n *namespace) wrap(argv ...string) []string {
	return append([]string{"nsenter", "--net=" + n.path()}, argv...)
}

func (n *namespace) run(input string, argv ...string) error {
	argv = n.wrap(argv...)
	cmd := Command(context.Background(), argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(input)
	return runToEnd(cmd)
}

// ip runs commands of the ip tool in the namespace.
func (n *namespace) ip(commands ...string) error {
	return n.run(strings.Join(commands, "\n")+"\n", ipCommand(), "-batch", "-")
}

func (n *namespace) close() error { return n.handle.Close() }
