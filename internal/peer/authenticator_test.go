package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/vfs"
)

func authenticatorOf(t testing.TB, allowPlaintext bool, secrets ...string) Authenticator {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF# saved on Windows\r\n\r\n "+strings.Join(secrets, " \r\n")), 0o600))
	authenticator, err := NewAuthenticator(vfs.OS{}, path, allowPlaintext)
	require.NoError(t, err)
	return authenticator
}

func withAuthenticator(authenticator Authenticator) func(*Port) {
	return func(p *Port) { p.options.Authenticator = authenticator }
}

// Votes, gossip, fetches and probes are all streams, and none opens without the handshake.
func TestOnlyNodesThatShareASecretTalk(t *testing.T) {
	a, b := secret.New(), secret.New()
	for name, test := range map[string]struct {
		one, other Authenticator
		talk       bool
	}{
		"the same":             {authenticatorOf(t, false, a), authenticatorOf(t, false, a), true},
		"a second is added":    {authenticatorOf(t, false, a), authenticatorOf(t, false, a, b), true},
		"they are switched":    {authenticatorOf(t, false, a, b), authenticatorOf(t, false, b, a), true},
		"a cluster gets one":   {authenticatorOf(t, true, a), Authenticator{}, true},
		"a step is skipped":    {authenticatorOf(t, false, a), authenticatorOf(t, false, b, a), false},
		"another":              {authenticatorOf(t, false, a), authenticatorOf(t, false, b), false},
		"another, and lenient": {authenticatorOf(t, true, a), authenticatorOf(t, true, b), false},
		"none":                 {authenticatorOf(t, false, a), Authenticator{}, false},
	} {
		for _, sides := range [][2]Authenticator{{test.one, test.other}, {test.other, test.one}} {
			heard := make(chan Identity, 100)
			callee := open(t, identity("k", "b"), nil, withAuthenticator(sides[1]), func(p *Port) { p.hooks.OnHandshake = func(i Identity, _ ids.NodeID) { heard <- i } })
			caller := callerOf(t, callee, withAuthenticator(sides[0]))
			for _, stream := range []Stream{Probe, "echo"} {
				message, echo := strings.Repeat("large ", 100_000), ""
				err := caller.Call(t.Context(), "b", stream, message, &echo)
				if test.talk {
					require.NoError(t, err, name)
					require.True(t, echo == message, name)
				} else {
					require.ErrorIs(t, err, ErrSecret, name)
					require.Empty(t, heard, name)
				}
			}
			require.False(t, caller.IsDown(t.Context(), "b"), name)
		}
	}
}

func TestAMembersCertificateIsUselessWithoutItsKey(t *testing.T) {
	member, outsider := authenticatorOf(t, false, secret.New()), authenticatorOf(t, false, secret.New())
	outsider.tls.VerifyConnection = nil
	outsider.tls.Certificates = []tls.Certificate{{Certificate: member.tls.Certificates[0].Certificate, PrivateKey: outsider.tls.Certificates[0].PrivateKey}}
	require.Error(t, callerOf(t, open(t, identity("k", "b"), nil, withAuthenticator(member)), withAuthenticator(outsider)).Ping(t.Context(), "b"))
}

func TestAnUnauthenticatedCallerLearnsNothing(t *testing.T) {
	callee := open(t, identity("the-cluster", "the-node"), nil, withAuthenticator(authenticatorOf(t, false, secret.New())))
	conn, err := net.Dial("tcp", callee.Self().Address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, hello{From: identity("k", "a"), Stream: Probe}.write(conn))
	answer, err := readHello(conn)
	require.NoError(t, err)
	require.Zero(t, answer.From)
}

func TestSilentCallersDoNotKeepAMemberOut(t *testing.T) {
	callee := open(t, identity("k", "b"), nil)
	maxHandshakes := callee.options.Descriptors.Shares().Handshakes
	for range maxHandshakes + 10 {
		conn, err := net.Dial("tcp", callee.Self().Address)
		require.NoError(t, err)
		defer conn.Close()
	}
	require.NoError(t, callerOf(t, callee).Ping(t.Context(), "b"))
	require.LessOrEqual(t, callee.handshakes.Len(), maxHandshakes)
}

func TestAWeakSecretIsRefusedWithoutBeingShown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	for content, want := range map[string]string{"hunter2": "line 1 of", "\n": "has 0 secrets"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := NewAuthenticator(vfs.OS{}, path, false)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

// script is a connection that has said all that it will.
type script struct {
	net.Conn
	said io.Reader
}

func (s script) Read(into []byte) (int, error) { return s.said.Read(into) }
func (script) Write(data []byte) (int, error)  { return len(data), nil }
func (script) Close() error                    { return nil }
func (script) SetDeadline(time.Time) error     { return nil }

func FuzzHandshake(f *testing.F) {
	var plain bytes.Buffer
	require.NoError(f, hello{From: identity("k", "a"), Target: "b", Stream: Probe}.write(&plain))
	f.Add(plain.Bytes())
	f.Add([]byte{tlsHandshakeRecord, 3, 1, 0, 4, 1, 0, 0, 0})
	authenticator := authenticatorOf(f, false, secret.New())
	f.Fuzz(func(t *testing.T, said []byte) {
		_, _, err := authenticator.accept(script{said: bytes.NewReader(said)})
		require.Error(t, err)
		_, _, err = authenticator.connect(context.Background(), script{said: bytes.NewReader(said)}, hello{})
		require.Error(t, err)
		if _, call, err := (Authenticator{}).accept(script{said: bytes.NewReader(said)}); err == nil {
			var again bytes.Buffer
			require.NoError(t, call.write(&again))
			reread, err := readHello(&again)
			require.NoError(t, err)
			require.Equal(t, refusalReason(call, identity("k", "b")), refusalReason(reread, identity("k", "b")))
		}
	})
}
