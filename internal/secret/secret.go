// Package secret handles the secret that the brokers of a cluster share (cluster.secret.file). It
// creates and reads the file, and derives from it the mutual TLS configuration of the cluster port.
// It also keeps a secret out of error messages when it was given in place of a file's name (path.go).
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
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/vfs"
)

// Secrets are the lines of a secret file. A broker authenticates itself with the first and accepts a
// peer that has any of them, which lets the secret be rotated one broker at a time.
type Secrets []string

// wellFormed matches a secret. It rejects typical passwords, because anyone who connects sees the
// public key that is derived from the secret, and can test guesses against it offline.
var wellFormed = regexp.MustCompile(`^[[:alnum:]+/=_-]{32,}$`)

// maxSecrets allows for the old and the new secret during a rotation.
const maxSecrets = 2

// New returns a random secret.
func New() string { return rand.Text() + rand.Text() }

// Ensure writes a new secret to a file that only its owner can read, unless the file exists. It is
// for commands that prepare a broker's settings, and so works on the machine's own file system.
func Ensure(path string) error {
	if _, err := (vfs.OS{}).Size(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := vfs.EnsureDir(vfs.OS{}, filepath.Dir(path)); err != nil {
		return err
	}
	return vfs.ReplaceFile(vfs.OS{}, path, []byte(New()+"\n"))
}

// Read loads a file with one secret on each line. Its errors never quote the file's contents.
func Read(files vfs.FS, path string) (Secrets, error) {
	return ReadAs(files, path, "cannot read the cluster's secret (--secret-file or cluster.secret.file)")
}

// ReadAs is Read for a file of the same form with another purpose. unreadable begins the error if there is no such file.
func ReadAs(files vfs.FS, path, unreadable string) (secrets Secrets, err error) {
	data, err := files.ReadAll(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", unreadable, HidePath(path, err))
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

// ErrMismatch is the error of a TLS handshake with a node that has none of the secrets.
var ErrMismatch = errors.New("it has another cluster secret")

// TLSConfig returns a configuration for both the client and the server side. A key pair is derived
// from each secret, and the handshake proves that the other side has one of the private keys. The
// names, dates and signatures in the certificates are not checked.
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
