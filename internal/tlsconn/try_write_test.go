package tlsconn

import (
	"bytes"
	"crypto/tls"
	"crypto/x509/pkix"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/testcert"
)

func TestTryWriteNeverWaitsAndWriteSendsWhatItLeft(t *testing.T) {
	identity := testcert.NewAuthority("test").Issue(pkix.Name{CommonName: "server"})
	certificate, err := tls.X509KeyPair([]byte(identity.CertificatePEM()), []byte(identity.KeyPEM()))
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer near.Close()
	far, err := listener.Accept()
	require.NoError(t, err)
	client := Client(near, &tls.Config{InsecureSkipVerify: true})
	connected := make(chan error)
	go func() { connected <- client.Handshake() }()
	server, err := Accept(t.Context(), far, &tls.Config{Certificates: []tls.Certificate{certificate}}, 1<<20)
	require.NoError(t, err)
	require.NoError(t, <-connected)

	// The client reads nothing until the socket is full.
	var want, rest []byte
	for round, sent := 0, true; sent; round++ {
		data := bytes.Repeat([]byte{byte(round)}, 30<<10)
		var n int
		n, sent = server.TryWrite(data)
		require.True(t, sent || round > 0, "an empty socket takes a small write")
		want, rest = append(want, data...), data[n:]
	}
	n, sent := server.TryWrite([]byte("overtaking"))
	require.Zero(t, n)
	require.False(t, sent)
	go func() {
		_, _ = server.Write(rest)
		_ = server.Close()
	}()
	got, err := io.ReadAll(client)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got))
}
