// Package secret turns the secret that a cluster's brokers share into mutual TLS.
package secret

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/vfs"
)

// Secrets are the lines of a secret file. A broker proves that it has the first, and accepts any.
type Secrets []string

// wellFormed keeps passwords out: whoever connects sees a public key, and can test guesses against it at leisure.
var wellFormed = regexp.MustCompile(`^[[:alnum:]+/=_-]{32,}$`)

// maxSecrets is what a rotation needs.
const maxSecrets = 2

// New returns a random secret.
func New() string { return rand.Text() + rand.Text() }

// Ensure writes a new secret to a file that only its owner can read, unless the file exists.
func Ensure(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := vfs.EnsureDir(vfs.OS{}, filepath.Dir(path)); err != nil {
		return err
	}
	return vfs.ReplaceFile(vfs.OS{}, path, []byte(New()+"\n"))
}

// Read loads a file with a secret on each line. Its errors quote none.
func Read(path string) (secrets Secrets, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster's secret (--secret-file or cluster.secret.file): %w", HidePath(path, err))
	}
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\uFEFF"), "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#' || slices.Contains(secrets, line):
		case wellFormed.MatchString(line):
			secrets = append(secrets, line)
		default:
			return nil, fmt.Errorf("line %d of %s is not a secret, which is 32 or more random letters and digits in ASCII or UTF-8; "+
				"'ikada cluster secret' makes one", i+1, path)
		}
	}
	if len(secrets) == 0 || len(secrets) > maxSecrets {
		return nil, fmt.Errorf("%s has %d secrets, and must have one, or two during a rotation", path, len(secrets))
	}
	return secrets, nil
}

// ErrMismatch is a handshake with a node that has none of the secrets.
var ErrMismatch = errors.New("it has another cluster secret")

// TLSConfig serves both sides of a connection. Each secret yields a key pair, and the TLS handshake
// proves that the other side has one of the private keys. Names, dates and signatures in the
// certificates play no part.
func (s Secrets) TLSConfig() (*tls.Config, error) {
	var keys []ed25519.PrivateKey
	for _, text := range s {
		seed, err := hkdf.Key(sha256.New, []byte(text), nil, "ikada cluster port: ed25519 key", ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		keys = append(keys, ed25519.NewKeyFromSeed(seed))
	}
	blank := new(x509.Certificate)
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, keys[0].Public(), keys[0])
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: keys[0]}},
		ClientAuth:   tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			for _, key := range keys {
				if len(state.PeerCertificates) > 0 && key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
					return nil
				}
			}
			return ErrMismatch
		},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, err
}
