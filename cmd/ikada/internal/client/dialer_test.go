package client

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnAddressIsPassedOverUntilItAnswers(t *testing.T) {
	// Nothing accepts from this listener yet, which is how a frozen process looks from outside.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	address := listener.Addr().String()
	c := &Client{dialer: newDialer(nil), advertised: map[string]int32{address: 7}}
	defer c.dialer.close()
	_, err = c.dialer.dial(t.Context(), "tcp", address)
	require.True(t, Silent(err), err)
	require.ErrorContains(t, c.Unreachable(), "broker 7 does not answer at "+address)

	probe, err := listener.Accept()
	require.NoError(t, err)
	defer probe.Close()
	_, err = probe.Write([]byte{0})
	require.NoError(t, err)
	require.NoError(t, c.AwaitAnswer(t.Context(), address, time.Minute))
	require.NoError(t, c.Unreachable())
	conn, err := c.dialer.dial(t.Context(), "tcp", address)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
}
