package preflight

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/oauth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/keystore"
	"github.com/ikada-io/ikada/internal/secret"
)

// CheckCredentials reads the secret, the certificates, any JWKS file and the first administrator's password, as a start would.
func CheckCredentials(o Options) error {
	settings := o.Settings
	var errs []error
	node := settings.Node()
	if node.SecretFile != "" {
		_, err := secret.Read(o.Env.FS, node.SecretFile)
		errs = append(errs, err)
	}
	if path := config.RemoteKeyFile.Get(settings); path != "" {
		_, err := secret.ReadAs(o.Env.FS, path, "cannot read the backup's key (cluster.remote.key.file)")
		errs = append(errs, err)
	}
	_, err := StoreOptions(settings, o.Env)
	errs = append(errs, err)
	checked := map[*config.Tokens]bool{nil: true}
	for _, name := range settings.ProtectedPorts() {
		if tokens := settings.Protection(name).Tokens; !checked[tokens] {
			checked[tokens] = true
			if _, err := oauth.NewVerifier(tokens, o.Env, zap.NewNop()); err != nil {
				errs = append(errs, fmt.Errorf("listener %s: %w", name, err))
			}
		}
		if protection := settings.Protection(name); protection.TLS != nil {
			if _, err := keystore.NewServer(protection.Stores, protection.TLS, nil); err != nil {
				errs = append(errs, fmt.Errorf("listener %s: %w", name, err))
			}
		}
	}
	// Once a cluster has users the password is not read, and its file may be gone.
	if !isMember(o) {
		// A broker that joins a cluster with users needs no password, and Check refuses a founder without one.
		if _, _, err := settings.FirstAdministrator(); !errors.Is(err, config.ErrNoAdminPassword) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// checkFounderHasPassword refuses to found a cluster whose first administrator cannot be created.
// A broker with seeds passes, because it cannot know yet whether the cluster already has users.
func checkFounderHasPassword(settings *config.Settings) error {
	if _, _, err := settings.FirstAdministrator(); settings.Node().Seeds == nil && errors.Is(err, config.ErrNoAdminPassword) {
		return err
	}
	return nil
}
