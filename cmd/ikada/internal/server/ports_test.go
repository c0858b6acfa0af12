package server

import (
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAFailureToBindGetsAdviceOnPorts(t *testing.T) {
	failure := func(operation string, cause syscall.Errno) error {
		return fmt.Errorf("listener A: %w", &net.OpError{Op: operation, Net: "tcp", Err: os.NewSyscallError("bind", cause)})
	}
	require.ErrorContains(t, withPortAdvice(failure("listen", syscall.EADDRINUSE)), "stop the process that has this port")
	require.ErrorContains(t, withPortAdvice(failure("listen", syscall.EADDRNOTAVAIL)), "this machine has no such address")
	for _, other := range []error{nil, os.ErrClosed, failure("dial", syscall.EADDRNOTAVAIL), failure("listen", syscall.EINVAL)} {
		require.Equal(t, other, withPortAdvice(other))
	}
}
