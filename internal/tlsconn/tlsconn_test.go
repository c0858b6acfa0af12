package tlsconn

import (
	"crypto/tls"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALongHandshakeIsCutOff(t *testing.T) {
	client, server := net.Pipe()
	defer server.Close()
	const hello = 1
	record := slices.Concat([]byte{0x16, 3, 1, 0x40, 0}, []byte{hello, 0, 0xff, 0xff}, make([]byte, 16<<10-4))
	go client.Write(slices.Repeat(record, 15)) //nolint:errcheck // the server's result is what counts
	go io.Copy(io.Discard, client)             //nolint:errcheck // takes the alert
	_, err := Accept(t.Context(), server, new(tls.Config), 16<<10)
	require.ErrorIs(t, err, errLongHandshake)
}
