package preflight

import (
	"errors"
	"fmt"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/secret"
)

// CheckCredentials reads the secret, the certificates and the first administrator's password, as a start would.
func CheckCredentials(settings *config.Settings) error {
	var errs []error
	node := settings.Node()
	if node.SecretFile != "" {
		_, err := secret.Read(node.SecretFile)
		errs = append(errs, err)
	}
	names := []string{config.HTTPListener}
	for _, listener := range node.Listeners {
		names = append(names, listener.Name)
	}
	for _, name := range names {
		if protection := settings.Protection(name); protection.TLS != nil {
			if _, err := protection.Stores.Fill(protection.TLS); err != nil {
				errs = append(errs, fmt.Errorf("listener %s: %w", name, err))
			}
		}
	}
	// Once a cluster has users the password is not read, and its file may be gone.
	if !IsMember(node) {
		_, _, err := settings.FirstAdministrator()
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
