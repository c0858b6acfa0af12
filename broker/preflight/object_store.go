package preflight

import (
	"crypto/x509"
	"fmt"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/internal/secret"
)

// StoreOptions reads the files that the settings of the object store name.
func StoreOptions(settings *config.Settings, machine env.Env) (options objectstore.Options, err error) {
	options = objectstore.Options{
		Env:      machine,
		Endpoint: config.RemoteEndpoint.Get(settings), Region: config.RemoteRegion.Get(settings),
		AccessKeyID: config.RemoteAccessKeyID.Get(settings), SecretAccessKey: config.RemoteSecretAccessKey.Get(settings),
	}
	if path := config.RemoteSecretAccessKeyFile.Get(settings); path != "" {
		data, err := machine.FS.ReadAll(path)
		if err != nil {
			return options, fmt.Errorf("cannot read cluster.remote.secret.access.key.file: %w", secret.HidePath(path, err))
		}
		if options.SecretAccessKey, err = config.ParsePassword(data, path); err != nil {
			return options, fmt.Errorf("%s must hold one line, the secret access key", path)
		}
	}
	if path := config.RemoteCAFile.Get(settings); path != "" {
		data, err := machine.FS.ReadAll(path)
		if err != nil {
			return options, fmt.Errorf("cannot read cluster.remote.ca.file: %w", err)
		}
		if options.Authorities = x509.NewCertPool(); !options.Authorities.AppendCertsFromPEM(data) {
			return options, fmt.Errorf("%s, which cluster.remote.ca.file names, has no certificate in PEM format", path)
		}
	}
	return options, nil
}
