package env

import (
	"net"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReservedPortRefusesConnectionsUntilItListens(t *testing.T) {
	for _, host := range []string{"127.0.0.1", ""} {
		number := "0"
		// The second round meets the closed connection of the first.
		for range 2 {
			port, err := TCP{}.Reserve(net.JoinHostPort(host, number))
			require.NoError(t, err)
			number = strconv.Itoa(port.Number())
			address := net.JoinHostPort("127.0.0.1", number)
			_, err = net.Dial("tcp", address)
			require.ErrorIs(t, err, syscall.ECONNREFUSED)
			if runtime.GOOS == "linux" {
				_, err = TCP{}.Reserve(address)
				require.ErrorIs(t, err, syscall.EADDRINUSE)
			}

			listener, err := port.Listen()
			require.NoError(t, err)
			_, err = TCP{}.Reserve(net.JoinHostPort(host, number))
			require.ErrorIs(t, err, syscall.EADDRINUSE)
			client, err := net.Dial("tcp", address)
			require.NoError(t, err)
			served, err := listener.Accept()
			require.NoError(t, err)
			require.NoError(t, served.Close())
			require.NoError(t, client.Close())
			require.NoError(t, listener.Close())
		}
	}
}
