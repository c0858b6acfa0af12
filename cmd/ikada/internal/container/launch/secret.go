package launch

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/config"
)

const (
	secretKey   = "cluster.secret.file"
	insecureKey = "cluster.insecure"
	// stretchRounds slows down the guessing of the passwords by someone who has the key store. Brokers of different
	// releases must derive the same secret, so neither it nor the rest of the derivation may change.
	stretchRounds = 600_000
	stretchSalt   = "ikada cluster secret "
)

func (n *node) secretAdvice() string {
	return "make a secret with 'ikada cluster secret FILE', and mount it in every broker as " + n.mountedSecret
}

// protectClusterPort decides who may use the cluster port, for which Kafka's settings have no secret. The port never
// admits anyone who could not take over a Kafka cluster with the same settings.
func (n *node) protectClusterPort() error {
	if n.given[secretKey] != "" {
		return nil
	}
	if exists(n.mountedSecret) {
		n.set(secretKey, n.mountedSecret)
		return nil
	}
	if _, err := config.Load(n.sources); !errors.Is(err, config.ErrNeedsSecret) || n.given[insecureKey] != "" {
		return nil // The start reports any error.
	}
	if _, err := config.Load(n.sourcesWith(insecureKey, "true")); err == nil && !n.asksForProtection() {
		n.set(insecureKey, "true")
		n.logf("warning: the listeners between nodes are PLAINTEXT and there are no logins, so, as with Kafka, whoever reaches "+
			"this container can read and change everything, also through the cluster port. To close that port, %s", n.secretAdvice())
		return nil
	}
	settings, err := n.preview()
	if err != nil {
		return err
	}
	return n.deriveSecret(settings)
}

// asksForProtection says whether any setting would keep a stranger from using Kafka's ports between nodes.
func (n *node) asksForProtection() bool {
	return n.protocolOf(n.controllerListener()) != plaintext || n.protocolOf(n.interBrokerListener()) != plaintext || n.given["authorizer.class.name"] != ""
}

func (n *node) deriveSecret(settings *config.Settings) error {
	if n.given["cluster.remote.url"] != "" && n.given["cluster.remote.key.file"] == "" {
		return fmt.Errorf("the backup in cluster.remote.url is encrypted with the cluster's secret, and there is none: %s", n.secretAdvice())
	}
	material, origin, err := n.sharedCredentials(settings)
	if err != nil {
		return fmt.Errorf("the brokers need a secret with which to recognize each other, and %w: %s", err, n.secretAdvice())
	}
	key, err := pbkdf2.Key(sha256.New, material, []byte(stretchSalt+n.given["cluster.id"]), stretchRounds, sha256.Size)
	if err != nil {
		return err
	}
	path := filepath.Join(n.state, "cluster.secret")
	if err := os.WriteFile(path, []byte(hex.EncodeToString(key)+"\n"), 0o600); err != nil {
		return fmt.Errorf("cannot keep the secret that is derived from %s (%w): %s", origin, err, n.secretAdvice())
	}
	n.set(secretKey, path)
	n.logf("warning: the cluster's secret is derived from %s. Whoever has that can read and change everything. "+
		"For a cluster that lasts, %s", origin, n.secretAdvice())
	n.waitHints = append(n.waitHints, fmt.Sprintf("If another broker differs in %s, the two refuse each other; then %s", origin, n.secretAdvice()))
	return nil
}

// sharedCredentials returns what the brokers have in common, and names it. That always includes a private key, at best
// that of the inter-broker listener. Passwords alone never serve: whoever connects to the cluster port could test guesses
// at them offline, and a client that knows them all would have the secret.
func (n *node) sharedCredentials(settings *config.Settings) (material, origin string, err error) {
	for _, listener := range append([]string{n.interBrokerListener()}, slices.Sorted(slices.Values(settings.ProtectedPorts()))...) {
		protection := settings.Protection(listener)
		keys, err := keyStoreBytes(protection)
		users, controllerProtocol := usersText(protection.PlainUsers), n.protocolOf(n.controllerListener())
		switch {
		case err != nil:
			return "", "", err
		case keys == "":
		case users != "":
			return keys + users, "the key store and the PLAIN users of listener " + listener, nil
		case strings.HasPrefix(controllerProtocol, "SASL"): // A key alone would not pass that login.
			return "", "", fmt.Errorf("one derived from these settings would be weaker than the controller's %s listener", controllerProtocol)
		default:
			return keys, "the key store of listener " + listener, nil
		}
	}
	return "", "", errors.New("their settings have no key store from which to derive one")
}

// keyStoreBytes includes the private key, wherever the settings put it, so the certificates that TLS shows do not reveal it.
func keyStoreBytes(p config.Protection) (string, error) {
	data, err := p.Stores.Keys.Read()
	if err != nil {
		return "", fmt.Errorf("the key store cannot be read (%w)", err)
	}
	return string(data), nil
}

func usersText(users map[string]string) (text string) {
	for _, name := range slices.Sorted(maps.Keys(users)) {
		text += fmt.Sprintf("%q=%q\n", name, users[name])
	}
	return text
}
