package nonblock

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFullSocketTakesPartOfAWriteAndWriteFinishesIt(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	far, err := listener.Accept()
	require.NoError(t, err)
	defer func() { _ = far.Close() }()

	writer := For(near)
	n, sent := writer.TryWrite([]byte("small"))
	require.True(t, sent)
	require.Equal(t, 5, n)
	large := bytes.Repeat([]byte("0123456789"), 2<<20)
	n, sent = writer.TryWrite(large)
	require.False(t, sent, "nobody reads yet")
	go func() {
		_, _ = near.Write(large[n:])
		_ = near.Close()
	}()
	received, err := io.ReadAll(far)
	require.NoError(t, err)
	require.True(t, bytes.Equal(append([]byte("small"), large...), received))
}

func TestAConnectionThatIsNoSocketTakesNothing(t *testing.T) {
	near, _ := net.Pipe()
	n, sent := For(near).TryWrite([]byte("x"))
	require.Zero(t, n)
	require.False(t, sent)
}
