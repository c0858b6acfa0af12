package inbuf

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func socketPair(t require.TestingT) (client, server net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	client, err = net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	server, err = listener.Accept()
	require.NoError(t, err)
	return client, server
}

func TestFramesArriveWholeHoweverTheyAreCut(t *testing.T) {
	noise := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	size := rapid.OneOf(rapid.IntRange(0, 100), rapid.IntRange(4000, 4200), rapid.IntRange(0, 1<<20))
	rapid.Check(t, func(t *rapid.T) {
		frames, cut := rapid.SliceOfN(size, 1, 12).Draw(t, "frames"), rapid.IntRange(1000, 1<<20).Draw(t, "cut")
		client, server := net.Pipe()
		if rapid.Bool().Draw(t, "socket") {
			client, server = socketPair(t)
		}
		defer func() { _ = server.Close() }()
		total := 0
		for _, n := range frames {
			total += n
		}
		go func() {
			for at := 0; at < total; at += cut {
				_, _ = client.Write(noise[at:min(at+cut, total)])
			}
			_ = client.Close()
		}()
		r := NewReader(server)
		defer r.Release()
		for _, n := range frames {
			at := int(r.Consumed())
			frame, err := r.Next(n)
			require.NoError(t, err)
			require.True(t, bytes.Equal(noise[at:at+n], frame))
		}
		_, err := r.Next(1)
		require.ErrorIs(t, err, io.EOF)
	})
}

func TestAClaimedLengthCommitsNoMemory(t *testing.T) {
	client, server := socketPair(t)
	defer func() { _ = server.Close() }()
	_, err := client.Write(make([]byte, 10_000))
	require.NoError(t, err)
	require.NoError(t, client.Close())
	r := NewReader(server)
	_, err = r.Next(100 << 20)
	require.ErrorIs(t, err, io.EOF)
	require.LessOrEqual(t, len(*r.buffer), 64<<10)
}
